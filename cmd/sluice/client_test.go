package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
)

var codecs = map[string]kgo.CompressionCodecType{
	"none": kgo.CodecNone, "gzip": kgo.CodecGzip, "snappy": kgo.CodecSnappy, "lz4": kgo.CodecLz4, "zstd": kgo.CodecZstd,
}

// requireCodec looks at the stored batches, since a client may fall back to no compression. It
// also leaves alone a batch that is too small to gain, so one batch is enough.
func (b *broker) requireCodec(topic, codec string, records int) {
	b.t.Helper()
	reader, seen := b.client(kgo.ConsumeTopics(topic)), map[kgo.CompressionCodecType]bool{}
	for records > 0 {
		for _, record := range poll(b.t, reader, records) {
			seen[kgo.CompressionCodecType(record.Attrs.CompressionType())] = true
			records--
		}
	}
	require.Contains(b.t, seen, codecs[codec], codec)
}

func TestLinesComeBackWithEveryCodecAcrossAKill(t *testing.T) {
	t.Parallel()
	b, text := startBroker(t), logLines(2000)
	for codec := range codecs {
		b.try(text, "produce", codec, "--compression", codec).succeeded(t)
	}
	b.Kill()
	b.restart()
	for codec := range codecs {
		requireSameText(t, text, b.run("consume", codec))
		b.requireCodec(codec, codec, 2000)
	}
}

func TestTopicCommands(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--auto-create-topics=false")
	require.Contains(t, b.try("", "consume", "logs").failed(t, program.Failed), "logs")

	b.run("topic", "create", "logs", "--partitions", "2", "--set", "retention.ms=3600000")
	require.Contains(t, b.try("", "topic", "create", "logs").failed(t, program.Failed), "TOPIC_ALREADY_EXISTS")
	require.Contains(t, b.try("", "topic", "create", "table", "--set", "cleanup.policy=compact").failed(t, program.Failed), "compact")
	b.run("topic", "add-partitions", "logs", "--total", "3")
	require.Regexp(t, `(?m)^logs +3\b`, b.run("topic", "list"))

	require.Regexp(t, `retention.ms +3600000`, b.run("topic", "describe", "logs"))
	b.run("topic", "alter", "logs", "--set", "max.message.bytes=2000", "--unset", "retention.ms")
	described := b.run("topic", "describe", "logs")
	require.Regexp(t, `max.message.bytes +2000\b`, described)
	require.NotRegexp(t, `retention.ms +3600000`, described)

	tooLong := "a\nb\nc\n" + strings.Repeat("x", 3000) + "\nd\n"
	require.Contains(t, b.try(tooLong, "produce", "logs", "--partition", "2").failed(t, program.Failed), "max.message.bytes")
	require.Equal(t, "a\nb\nc\n", b.run("consume", "logs"))
	b.run("topic", "trim", "logs", "--before", "2", "--partition", "2")
	require.Equal(t, "c\n", b.run("consume", "logs"))

	b.run("topic", "delete", "logs")
	require.JSONEq(t, "[]", b.run("topic", "list", "--json"))
}

func TestGroupCommands(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.try("a\nb\nc\nd\n", "produce", "logs").succeeded(t)
	require.Equal(t, "a\nb\nc\n", b.run("consume", "logs", "--group", "indexer", "--count", "3"))
	require.Regexp(t, `indexer +Empty`, b.run("group", "list"))
	require.Regexp(t, `(?m)^logs +0 +3 +4 +1\b`, b.run("group", "describe", "indexer"))

	b.Kill()
	b.restart()
	require.Equal(t, "d\n", b.run("consume", "logs", "--group", "indexer"))
	b.admin("group", "reset", "indexer", "--to", "1")
	require.Equal(t, "b\nc\nd\n", b.run("consume", "logs", "--group", "indexer"))

	b.run("group", "delete", "indexer")
	require.JSONEq(t, "[]", b.run("group", "list", "--json"))
	require.Contains(t, b.try("", "group", "describe", "indexer").failed(t, program.Failed), "indexer")
}
