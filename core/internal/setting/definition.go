package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	valueBytesMax = 4096
	storesMax     = 16
	// batchBytesLimit bounds max.message.bytes, so that a batch always fits in a segment.
	batchBytesLimit = 32 * units.MiB
	never           = "9223372036854775807"
)

// Definition describes one setting.
type Definition struct {
	Name    string
	Type    kmsg.ConfigType
	Default string
	Doc     string
	// Fixed settings are given when the topic is created and cannot change.
	Fixed   bool
	ignored bool
	set     func(topic *Topic, value string) error
}

// Definitions lists the settings of a topic or a view that has been given config, sorted by name.
func Definitions(config map[string]string) []Definition {
	if strings.TrimSpace(config[meta.ViewOfSetting]) == "" {
		return definitions
	}
	return slices.DeleteFunc(slices.Clone(definitions), func(d Definition) bool { return !d.AppliesToView() })
}

// Lookup finds a setting by name.
func Lookup(name string) (Definition, bool) {
	at, found := slices.BinarySearchFunc(definitions, name, func(d Definition, name string) int { return strings.Compare(d.Name, name) })
	if !found {
		return Definition{}, false
	}
	return definitions[at], true
}

var definitions = slices.SortedFunc(slices.Values(slices.Concat(effective, ignored)),
	func(a, b Definition) int { return strings.Compare(a.Name, b.Name) })

var defaults = func() (topic Topic) {
	for _, definition := range definitions {
		assert.NoError(definition.set(&topic, definition.Default), "a default is valid")
	}
	return topic
}()

var effective = []Definition{
	{Name: "retention.ms", Type: kmsg.ConfigTypeLong, Default: "604800000",
		Doc: "How long records are kept, by their timestamps. -1 keeps them for ever.",
		set: number(Unlimited, math.MaxInt64, func(t *Topic, n int64) { t.Retention.Millis = n })},
	{Name: "retention.bytes", Type: kmsg.ConfigTypeLong, Default: "-1",
		Doc: "How many bytes each partition keeps. -1 sets no limit.",
		set: number(math.MinInt64, math.MaxInt64, func(t *Topic, n int64) { t.Retention.Bytes = max(n, Unlimited) })},
	{Name: "local.retention.ms", Type: kmsg.ConfigTypeLong, Default: "-2",
		Doc: "How long records stay on the broker's disk before only the tier has them. -2 and -1 keep them while there is room.",
		set: number(-2, math.MaxInt64, func(t *Topic, n int64) { t.Local.Millis = max(n, Unlimited) })},
	{Name: "local.retention.bytes", Type: kmsg.ConfigTypeLong, Default: "-2",
		Doc: "How many bytes of each partition stay on the broker's disk. -2 and -1 keep them while there is room.",
		set: number(-2, math.MaxInt64, func(t *Topic, n int64) { t.Local.Bytes = max(n, Unlimited) })},
	{Name: "max.message.bytes", Type: kmsg.ConfigTypeInt, Default: "1048588",
		Doc: "The largest batch of records that is accepted, as it is sent. No batch may exceed 32 MiB.",
		set: number(0, math.MaxInt32, func(t *Topic, n int64) { t.BatchBytesMax = min(n, batchBytesLimit) })},
	{Name: "message.timestamp.type", Type: kmsg.ConfigTypeString, Default: "CreateTime",
		Doc: "Whether records keep the producer's time (CreateTime) or get the broker's (LogAppendTime).",
		set: choice([]string{"CreateTime", "LogAppendTime"}, func(t *Topic, at int) { t.AppendTime = at == 1 })},
	{Name: "message.timestamp.before.max.ms", Type: kmsg.ConfigTypeLong, Default: never,
		Doc: "How far a producer's timestamp may lie before the broker's clock.",
		set: number(0, math.MaxInt64, func(t *Topic, n int64) { t.TimestampBeforeMillis = n })},
	{Name: "message.timestamp.after.max.ms", Type: kmsg.ConfigTypeLong, Default: "3600000",
		Doc: "How far a producer's timestamp may lie after the broker's clock.",
		set: number(0, math.MaxInt64, func(t *Topic, n int64) { t.TimestampAfterMillis = n })},
	{Name: "flush.messages", Type: kmsg.ConfigTypeLong, Default: never,
		Doc: "Sync after this many records of a partition, before the ack of the one that reaches the count.",
		set: number(1, math.MaxInt64, func(t *Topic, n int64) { t.FlushRecords = n })},
	{Name: "flush.ms", Type: kmsg.ConfigTypeLong, Default: never,
		Doc: "Begin a sync at most this long after a record arrives.",
		set: number(0, math.MaxInt64, func(t *Topic, n int64) { t.FlushMillis = n })},
	{Name: "cleanup.policy", Type: kmsg.ConfigTypeList, Default: "delete",
		Doc: "Only delete: Sluice does not compact.", set: cleanupPolicy},
	{Name: "durability", Type: kmsg.ConfigTypeString, Default: "acks",
		Doc: "When a record is acknowledged: memory, written, synced, tier, or acks (synced for acks=all, otherwise written).",
		set: choice([]string{"acks", "memory", "written", "synced", "tier"}, func(t *Topic, at int) { t.Durability = Level(at) })},
	{Name: "visibility", Type: kmsg.ConfigTypeString, Default: "memory",
		Doc: "The level that a record must have reached, beside that of its ack, before consumers see it.",
		set: choice([]string{"memory", "written", "synced", "tier"}, func(t *Topic, at int) { t.Visibility = Memory + Level(at) })},
	{Name: "failover", Type: kmsg.ConfigTypeString, Default: "wait",
		Doc: "Whether a partition waits for a disk that is gone (wait), or reopens elsewhere without what the tier lacks (auto).",
		set: choice([]string{"wait", "auto"}, func(t *Topic, at int) { t.Reopens = t.Reopens || at == 1 })},
	{Name: "failover.after", Type: kmsg.ConfigTypeString, Default: "-1",
		Doc: "How long a partition waits for its disk before it reopens elsewhere, as in 10m or in milliseconds. -1 waits for ever.",
		set: failoverAfter},
	{Name: meta.ArchiveSourceSetting, Type: kmsg.ConfigTypeString, Fixed: true,
		Doc: "Brokers of another cluster, as HOST:PORT joined by commas, of whose topic this is a read-only copy.", set: archiveSource},
	{Name: meta.ArchiveTopicSetting, Type: kmsg.ConfigTypeString, Fixed: true,
		Doc: "The name of that topic, if it is not the same as this one's.",
		set: func(t *Topic, value string) error { t.ArchiveTopic = strings.TrimSpace(value); return nil }},
	{Name: meta.ViewOfSetting, Type: kmsg.ConfigTypeString, Fixed: true,
		Doc: "The topic of which this one is a read-only view.",
		set: func(t *Topic, value string) error { t.ViewOf = strings.TrimSpace(value); return nil }},
	{Name: meta.ViewFilterSetting, Type: kmsg.ConfigTypeString, Fixed: true,
		Doc: "The condition on key and headers that a view's records meet.",
		set: func(t *Topic, value string) error { t.ViewFilter = value; return nil }},
	{Name: "stores", Type: kmsg.ConfigTypeInt, Default: "0", Fixed: true,
		Doc: "How many stores the topic has of its own. With 0 it shares those of the data directories.",
		set: number(0, storesMax, func(t *Topic, n int64) { t.Stores = int(n) })},
	{Name: "flush.policy", Type: kmsg.ConfigTypeString,
		Doc: "The flush policy of the topic's own stores, written as for --flush. Empty means the broker's.",
		set: func(t *Topic, value string) error { t.Policy = strings.TrimSpace(value); return nil }},
	{Name: "buffer.bytes", Type: kmsg.ConfigTypeString, Default: "0",
		Doc: "The size of each of the two buffers of the topic's own stores. 0 means the broker's.", set: bufferBytes},
	{Name: "max.exposed", Type: kmsg.ConfigTypeString,
		Doc: "The exposure cap of each of the topic's own stores, written as for --max-exposed. Empty means the broker's.",
		set: exposureCap},
}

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
	return Definition{Name: name, Type: kind, Default: fallback, ignored: true, Doc: "Ignored: accepted for compatibility with Kafka.",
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

func number(least, most int64, assign func(*Topic, int64)) func(*Topic, string) error {
	return func(topic *Topic, value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		switch {
		case err != nil:
			return fmt.Errorf("%q is not a whole number", value)
		case n < least:
			return fmt.Errorf("%d is too low: the least is %d", n, least)
		case n > most:
			return fmt.Errorf("%d is too high: the most is %d", n, most)
		}
		assign(topic, n)
		return nil
	}
}

func choice(names []string, assign func(*Topic, int)) func(*Topic, string) error {
	return func(topic *Topic, value string) error {
		at := slices.Index(names, strings.TrimSpace(value))
		if at < 0 {
			return fmt.Errorf("%q is not one of %s", value, strings.Join(names, ", "))
		}
		assign(topic, at)
		return nil
	}
}

func cleanupPolicy(_ *Topic, value string) error {
	if strings.Contains(value, "compact") {
		return errors.New("compaction is not supported by Sluice: use delete")
	}
	if strings.TrimSpace(value) != "delete" {
		return fmt.Errorf("%q is not a cleanup policy: use delete", value)
	}
	return nil
}

func failoverAfter(topic *Topic, value string) error {
	after, err := meta.ParsePatience(strings.TrimSpace(value))
	topic.Reopens = topic.Reopens || err == nil && after < meta.Forever
	return err
}

func archiveSource(topic *Topic, value string) error {
	value = strings.TrimSpace(value)
	for address := range strings.SplitSeq(value, ",") {
		colon := strings.LastIndexByte(address, ':')
		if _, err := strconv.ParseUint(address[colon+1:], 10, 16); value != "" && (colon < 1 || err != nil || strings.ContainsAny(address, "/@ ")) {
			return fmt.Errorf("%.80q is not a broker's address: write HOST:PORT", address)
		}
	}
	topic.Archived = value != ""
	return nil
}

func bufferBytes(topic *Topic, value string) error {
	const least, most = 16 * units.KiB, 64 * units.MiB
	size, err := units.ParseBytes(value)
	if err != nil {
		return err
	}
	if size != 0 && (size < least || size > most) {
		return fmt.Errorf("%s is not between %s and %s", size, units.Bytes(least), units.Bytes(most))
	}
	topic.BufferBytes = int64(size)
	return nil
}

func exposureCap(topic *Topic, value string) error {
	value = strings.TrimSpace(value)
	if _, err := flush.DefaultCap().With(value); err != nil {
		return err
	}
	topic.Cap = value
	return nil
}
