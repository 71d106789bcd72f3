package client

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

// halfServed starts a broker that has a record in partition 0 of logs, and lacks the disk of partition 1.
func halfServed(t *testing.T) (brokersFlag string) {
	first, second := t.TempDir(), t.TempDir()
	whole, err := server.Start(t.Context(), testConfig(first, second))
	require.NoError(t, err)
	execute(t, program.Succeeded, "topic", "create", "logs", "-p", "2", "--brokers="+whole.Address())
	client, err := kgo.NewClient(kgo.SeedBrokers(whole.Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, err)
	require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "logs", Value: []byte("served")}).FirstErr())
	client.Close()
	require.NoError(t, whole.Stop(t.Context()))
	return "--brokers=" + startBroker(t, first).Address()
}

func TestTheServedPartitionsOfATopicCanStillBeChosen(t *testing.T) {
	brokers := halfServed(t)
	for _, from := range []string{"start", "-1", "1h"} {
		printed, _ := execute(t, program.Succeeded, "consume", "logs", "-p", "0", "--from", from, brokers)
		require.Equal(t, "served\n", printed, from)
	}
	execute(t, program.Succeeded, "topic", "trim", "logs", "-p", "0", "--before=end", brokers)
	printed, _ := execute(t, program.Succeeded, "consume", "logs", "-p", "0", brokers)
	require.Empty(t, printed)
}

func TestAPartitionThatNoBrokerServesIsNamed(t *testing.T) {
	brokers := halfServed(t)
	for _, command := range [][]string{{"consume", "logs"}, {"topic", "trim", "logs", "--before=end"}} {
		_, refusal := execute(t, program.Failed, append(command, "--timeout=1s", brokers)...)
		require.Contains(t, refusal, `no broker serves topic "logs" partition 1: see 'sluice status'`)
	}
}
