package setting

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/inquiry"
)

// ignored are Kafka's settings that mean nothing here. Applications set them out of habit.
var ignored = []Definition{
	ignore("compression.gzip.level", kmsg.ConfigTypeInt, "-1"),
	ignore("compression.lz4.level", kmsg.ConfigTypeInt, "9"),
	ignore("compression.type", kmsg.ConfigTypeString, "producer"),
	ignore("compression.zstd.level", kmsg.ConfigTypeInt, "3"),
	ignore("delete.retention.ms", kmsg.ConfigTypeLong, "86400000"),
	ignore("file.delete.delay.ms", kmsg.ConfigTypeLong, "60000"),
	ignore("follower.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
	ignore("index.interval.bytes", kmsg.ConfigTypeInt, "4096"),
	ignore("leader.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
	ignore("max.compaction.lag.ms", kmsg.ConfigTypeLong, never),
	ignore("message.downconversion.enable", kmsg.ConfigTypeBoolean, "false"),
	ignore("min.cleanable.dirty.ratio", kmsg.ConfigTypeDouble, "0.5"),
	ignore("min.compaction.lag.ms", kmsg.ConfigTypeLong, "0"),
	ignore("min.insync.replicas", kmsg.ConfigTypeInt, "1"),
	ignore("preallocate", kmsg.ConfigTypeBoolean, "false"),
	ignore("remote.log.copy.disable", kmsg.ConfigTypeBoolean, "false"),
	ignore("remote.log.delete.on.disable", kmsg.ConfigTypeBoolean, "false"),
	ignore("remote.storage.enable", kmsg.ConfigTypeBoolean, "false"),
	ignore("segment.bytes", kmsg.ConfigTypeInt, "1073741824"),
	ignore("segment.index.bytes", kmsg.ConfigTypeInt, "10485760"),
	ignore("segment.jitter.ms", kmsg.ConfigTypeLong, "0"),
	ignore("segment.ms", kmsg.ConfigTypeLong, "604800000"),
	ignore("unclean.leader.election.enable", kmsg.ConfigTypeBoolean, "false"),
}

// ignore still checks the type, because Kafka's tools parse what they are shown.
func ignore(name string, kind kmsg.ConfigType, fallback string) Definition {
	return Definition{Name: name, Type: kind, Default: fallback, ignored: true, Doc: inquiry.IgnoredHelp,
		set: func(_ *Topic, value string) (err error) {
			switch value = strings.TrimSpace(value); kind {
			case kmsg.ConfigTypeInt:
				_, err = strconv.ParseInt(value, 10, 32)
			case kmsg.ConfigTypeLong:
				_, err = strconv.ParseInt(value, 10, 64)
			case kmsg.ConfigTypeDouble:
				_, err = strconv.ParseFloat(value, 64)
			case kmsg.ConfigTypeBoolean:
				_, err = strconv.ParseBool(value)
			}
			if err != nil || !utf8.ValidString(value) {
				return fmt.Errorf("%q is not a value of type %s", value, strings.ToLower(kind.String()))
			}
			return nil
		}}
}
