package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
)

// balancing is a broker with the topic "logs" of six partitions, and what the group "indexer" has read of it.
type balancing struct {
	*broker
	admin *kadm.Client
	sent  []string
	// members gives what each has read.
	members []func() string
}

// transcript is text that one goroutine writes while another reads it.
type transcript struct {
	mutex   sync.Mutex
	written strings.Builder
}

func (s *transcript) Write(text []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.written.Write(text)
}

func (s *transcript) text() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.written.String()
}

// joiner starts a member, which subscribes by name or by a regular expression. It returns what
// makes the member commit and leave.
type joiner func(byPattern bool) (leave func())

func startBalancing(t *testing.T, session string) *balancing {
	b := &balancing{broker: startBroker(t, "--group-session-timeout", session)}
	b.run("topic", "create", "logs", "--partitions", "6")
	b.admin = kadm.NewClient(b.client())
	return b
}

var flowed = regexp.MustCompile(`record-\d+`)

// flow sends a record to each partition, and waits until the group has read all so far exactly once.
func (b *balancing) flow() {
	producer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(6) {
		b.sent = append(b.sent, fmt.Sprint("record-", len(b.sent)))
		record := &kgo.Record{Topic: "logs", Partition: partition, Value: []byte(b.sent[len(b.sent)-1])}
		require.NoError(b.t, producer.ProduceSync(patiently(b.t), record).FirstErr())
	}
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		var got []string
		for _, member := range b.members {
			got = append(got, flowed.FindAllString(member(), -1)...)
		}
		assert.ElementsMatch(t, b.sent, got)
	}, patience, 10*time.Millisecond)
}

// awaitShares waits until the group is at rest, and its members own so many partitions each.
func (b *balancing) awaitShares(want ...int) {
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		described, err := b.admin.DescribeConsumerGroups(b.t.Context(), "indexer")
		require.NoError(t, err)
		var shares []int
		for _, member := range described["indexer"].Members {
			shares = append(shares, len(member.Assignment["logs"]))
			// Java's console consumer matches a pattern itself, and may join before it has.
			assert.True(t, len(member.SubscribedTopics) > 0 || member.SubscribedTopicRegex != nil, "a member has yet to subscribe")
		}
		assert.ElementsMatch(t, want, shares)
		assert.Contains(t, []string{"Stable", "Empty"}, described["indexer"].State)
	}, patience, 10*time.Millisecond)
}

// story ends with one member, which has every partition.
func (b *balancing) story(join joiner) (leave func()) {
	first := join(false)
	b.awaitShares(6)
	b.flow()
	require.Contains(b.t, b.broker.admin("group", "freeze", "indexer"), "indexer")
	second := join(true)
	b.awaitShares(6, 0)
	require.Regexp(b.t, `indexer +asked to rebalance`, b.broker.admin("group", "rebalance", "indexer"))
	b.awaitShares(3, 3)
	b.flow()

	b.Kill()
	b.restart()
	require.JSONEq(b.t, `{"frozen_groups": ["indexer"]}`, b.broker.admin("group", "frozen", "--json"))
	require.JSONEq(b.t, `{"frozen_groups": []}`, b.broker.admin("group", "unfreeze", "indexer", "--json"))
	b.flow()
	b.awaitShares(3, 3)
	first()
	b.awaitShares(6)
	b.flow()
	return second
}

func TestFranzGoIsBalancedByTheBroker(t *testing.T) {
	t.Parallel()
	b := startBalancing(t, "9s")
	b.story(func(byPattern bool) func() {
		options := []kgo.Opt{kgo.ConsumerGroup("indexer"), kgo.ServerSideBalancer(), kgo.FetchMaxWait(50 * time.Millisecond), kgo.ConsumeTopics("logs")}
		if byPattern {
			options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics("lo.s"))
		}
		client, got := b.client(options...), new(transcript)
		b.members = append(b.members, got.text)
		ctx, cancel := context.WithCancel(t.Context())
		var polling sync.WaitGroup
		polling.Go(func() {
			for ctx.Err() == nil {
				client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { _, _ = fmt.Fprintf(got, "%s\n", record.Value) })
			}
		})
		return func() {
			cancel()
			polling.Wait()
			client.Close()
		}
	})()
	b.awaitShares()
	refused := execute(t, "", binary(t), "group", "freeze", strings.Repeat("x", 2000), "--admin", b.Admin)
	require.Contains(t, refused.failed(t, program.Failed), "1024 bytes")
}
