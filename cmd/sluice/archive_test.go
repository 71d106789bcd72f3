package main

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
)

func promotedArchiveGoesOnWhereItsGroupWas(t *testing.T) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(loadPartitions, "orders"))
	require.NoError(t, err)
	t.Cleanup(fake.Close)
	source := &broker{t: t, Sluice: &brokerprocess.Sluice{Brokers: fake.ListenAddrs()[0]}}
	source.try(logLines(900), "produce", "orders", "--partition", "0", "--key", "web-1", "--header", "env=prod").succeeded(t)
	source.run("consume", "orders", "--group", "billing", "-n", "123")

	c := startCluster(t, both, "broker")
	b := c.nodes[1].broker
	require.Contains(t, b.try("", "topic", "archive", "absent", "--source", source.Brokers, "--admin", b.Admin).failed(t, program.Failed), `no topic "absent"`)
	created := b.try("", "topic", "archive", "orders", "--source", source.Brokers, "--admin", b.Admin)
	require.Contains(t, created.succeeded(t), "4 partitions")
	require.Contains(t, created.messages, "No archiver is running")
	require.Regexp(t, `retention.ms +-1 `, b.run("topic", "describe", "orders"))
	c.start(c.plan(3, "archiver", "--tier-interval=200ms"))

	promote := func() outcome { return execute(t, "", binary(t), "topic", "promote", "orders", "--admin", b.Admin) }
	writing := startPacedLoad(source, "orders", pacePause)
	writing.awaitMore(20)
	refused := promote()
	require.Equal(t, program.Failed, refused.status)
	require.Contains(t, refused.messages, "still being written")
	require.Equal(t, program.Failed, b.try("early\n", "produce", "orders").status)
	writing.finish()

	// The marker after a transaction leaves the archive's end below the source's, where a group has committed.
	transactional := source.client(kgo.TransactionalID("last"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, transactional.BeginTransaction())
	require.NoError(t, transactional.ProduceSync(patiently(t), &kgo.Record{Topic: "orders", Partition: 1, Value: []byte("last")}).FirstErr())
	require.NoError(t, transactional.EndTransaction(context.Background(), kgo.TryCommit))
	operator := kadm.NewClient(source.client())
	ends, err := operator.ListEndOffsets(patiently(t), "orders")
	require.NoError(t, err)
	require.NoError(t, operator.CommitAllOffsets(patiently(t), "audit", ends.Offsets()))

	require.Regexp(t, `(?m)^billing +0 +123 +123$`, promote().succeeded(t))
	requireSameText(t, sorted(source.run("consume", "orders", "--json")), sorted(b.run("consume", "orders", "--json")))
	b.try("new\n", "produce", "orders", "--partition", "1").succeeded(t)
	require.Contains(t, promote().messages, "promoted before")
	require.Equal(t, "new\n", b.run("consume", "orders", "--group", "audit"))
	rest := sorted(source.run("consume", "orders", "--group", "billing") + "new\n")
	require.False(t, strings.Contains(rest, logLines(1)))
	requireSameText(t, rest, sorted(b.run("consume", "orders", "--group", "billing")))
}
