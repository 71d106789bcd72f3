package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
)

func TestAClientIsToldOnlyOfTheListenersItCameInBy(t *testing.T) {
	t.Parallel()
	l, c := newLock(t), planCluster(t, startRemote(t), 1)
	c.common = append(c.common, "--tls-cert", l.own.CertFile, "--tls-key", l.own.KeyFile, "--plaintext=kafka,admin")
	first, second := freeAddress(), freeAddress()
	named := "localhost" + second[len("127.0.0.1"):]
	c.start(c.plan(1, both, "--listener=outside="+first), c.plan(2, "broker", "--listener=outside="+second+"/"+named), c.plan(3, "broker"))
	inside, outside := c.nodes[1].broker, &broker{t: t, Sluice: &brokerprocess.Sluice{Brokers: first}}
	await(t, func() bool { return len(metadataOf(inside).Brokers) == 3 })
	inside.run("topic", "create", "logs", "--partitions=3")

	var seen kadm.Metadata
	await(t, func() bool {
		seen = metadataOf(outside, kgo.DialTLSConfig(l.authority.Client()))
		return len(seen.Topics["logs"].Partitions) == 3 && led(seen) == 2 && led(metadataOf(inside)) == 3
	})
	require.Len(t, seen.Brokers, 2)
	require.Equal(t, []string{first, named}, []string{addressOf(seen.Brokers[0]), addressOf(seen.Brokers[1])})
	for _, partition := range seen.Topics["logs"].Partitions {
		if partition.Leader < 0 {
			require.ErrorIs(t, partition.Err, kerr.LeaderNotAvailable)
		}
	}
	require.Equal(t, c.nodes[2].address, addressOf(metadataOf(inside).Brokers[1]))

	client := kadm.NewClient(outside.client(kgo.DialTLSConfig(l.authority.Client()), kgo.RequestRetries(0)))
	for _, found := range client.FindGroupCoordinators(patiently(t), "a", "b", "c", "d", "e", "f") {
		if found.Err == nil {
			require.Contains(t, []string{first, named}, addressOf(kadm.BrokerDetail{Host: found.Host, Port: found.Port}))
		}
	}
}

func metadataOf(b *broker, options ...kgo.Opt) kadm.Metadata {
	metadata, err := kadm.NewClient(b.client(options...)).Metadata(patiently(b.t))
	require.NoError(b.t, err)
	return metadata
}

func led(metadata kadm.Metadata) (count int) {
	for _, partition := range metadata.Topics["logs"].Partitions {
		if partition.Leader >= 0 {
			count++
		}
	}
	return count
}

func addressOf(b kadm.BrokerDetail) string { return fmt.Sprintf("%s:%d", b.Host, b.Port) }
