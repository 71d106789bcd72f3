package setting

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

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

// Spell gives a valid value in its usual form, which is what Kafka shows and its tools can parse.
func (d Definition) Spell(value string) string {
	switch trimmed := strings.TrimSpace(value); d.Type {
	case kmsg.ConfigTypeInt, kmsg.ConfigTypeLong:
		if n, err := strconv.ParseInt(trimmed, 10, 64); err == nil {
			return strconv.FormatInt(n, 10)
		}
	case kmsg.ConfigTypeBoolean:
		if on, err := strconv.ParseBool(trimmed); err == nil {
			return strconv.FormatBool(on)
		}
	case kmsg.ConfigTypeDouble, kmsg.ConfigTypeList:
		return trimmed
	}
	return value
}

// Definitions lists the settings of a topic or a view that has been given config, sorted by name.
func Definitions(config map[string]string) []Definition {
	if strings.TrimSpace(config[meta.ViewOfSetting]) == "" {
		return definitions
	}
	return slices.DeleteFunc(slices.Clone(definitions), func(d Definition) bool { return !d.appliesToView() })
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
