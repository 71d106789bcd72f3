//go:build clients

package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStockToolsOfKafkaManageATopic(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.tool("topics", "--create", "--topic", "logs", "--partitions", "1", "--replication-factor", "3")
	b.tool("configs", "--alter", "--topic", "logs", "--add-config", "durability=synced")
	require.Regexp(t, `PartitionCount: 1\s+ReplicationFactor: 1\s+Configs: .*durability=synced`, b.tool("topics", "--describe", "--topic", "logs"))

	require.Contains(t, b.tool("producer-perf-test", "--topic", "logs", "--num-records", "1000", "--record-size", "100", "--throughput", "-1"), "1000 records sent")
	cut := saved(t, `{"version": 1, "partitions": [{"topic": "logs", "partition": 0, "offset": 400}]}`)
	require.Contains(t, b.tool("delete-records", "--offset-json-file", cut), "low_watermark: 400")
	require.Equal(t, "logs:0:400\n", b.tool("get-offsets", "--topic", "logs", "--time", "earliest"))
	require.Contains(t, b.tool("consumer-perf-test", "--topic", "logs", "--num-records", "600", "--timeout", "120000"), ", 600, ")

	b.tool("topics", "--delete", "--topic", "logs")
	require.JSONEq(t, "[]", b.run("topic", "list", "--json"))
}

func TestStockKcatSendsEveryCodecAndItsGroupReadsThemBack(t *testing.T) {
	t.Parallel()
	b, text := startBroker(t), logLines(2000)
	for codec := range codecs {
		execute(t, text, "kcat", "-b", b.Brokers, "-P", "-t", codec, "-z", codec, "-X", "enable.idempotence=true").succeeded(t)
		b.requireCodec(codec, codec, 2000)
		read := execute(t, "", "kcat", "-b", b.Brokers, "-X", "auto.offset.reset=earliest", "-X", "fetch.wait.max.ms=10", "-e", "-G", codec, codec)
		requireSameText(t, text, read.succeeded(t))
		require.Empty(t, b.run("consume", codec, "--group", codec), "kcat's commit is the group's")
	}
	refused := execute(t, text, "kcat", "-b", b.Brokers, "-P", "-t", "none", "-m", "60", "-X", "transactional.id=ledger")
	require.Contains(t, refused.messages, "Sluice does not support transactions")
}
