package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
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

	mutex sync.Mutex
	read  strings.Builder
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

func (b *balancing) Write(lines []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.read.Write(lines)
}

// flow sends a record to each partition, and waits until the group has read all so far exactly once.
func (b *balancing) flow() {
	producer := b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for partition := range int32(6) {
		b.sent = append(b.sent, fmt.Sprint("record-", len(b.sent)))
		record := &kgo.Record{Topic: "logs", Partition: partition, Value: []byte(b.sent[len(b.sent)-1])}
		require.NoError(b.t, producer.ProduceSync(patiently(b.t), record).FirstErr())
	}
	require.EventuallyWithT(b.t, func(t *assert.CollectT) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		assert.ElementsMatch(t, b.sent, slices.DeleteFunc(strings.Split(b.read.String(), "\n"), func(line string) bool { return !strings.HasPrefix(line, "record-") }))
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
	b.broker.admin("group", "rebalance", "indexer")
	b.awaitShares(3, 3)
	b.flow()

	b.Kill()
	b.restart()
	require.JSONEq(b.t, `{"frozen": ["indexer"]}`, b.broker.admin("group", "frozen", "--json"))
	require.JSONEq(b.t, `{"frozen": []}`, b.broker.admin("group", "unfreeze", "indexer", "--json"))
	b.flow()
	b.awaitShares(3, 3)
	first()
	b.awaitShares(6)
	b.flow()
	return second
}

// spawn runs a member in a process of its own.
func (b *balancing) spawn(path string, arguments ...string) (leave func()) {
	var messages strings.Builder
	command := exec.CommandContext(b.t.Context(), path, arguments...)
	command.Stdout, command.Stderr = b, &messages
	require.NoError(b.t, command.Start())
	leave = sync.OnceFunc(func() {
		_ = command.Process.Signal(os.Interrupt) // It may have ended.
		if err := command.Wait(); b.t.Failed() {
			b.t.Logf("%s ended with %v:\n%s", path, err, &messages)
		}
	})
	b.t.Cleanup(leave)
	return leave
}

func TestFranzGoIsBalancedByTheBroker(t *testing.T) {
	t.Parallel()
	b := startBalancing(t, "9s")
	b.story(func(byPattern bool) func() {
		options := []kgo.Opt{kgo.ConsumerGroup("indexer"), kgo.ServerSideBalancer(), kgo.FetchMaxWait(50 * time.Millisecond), kgo.ConsumeTopics("logs")}
		if byPattern {
			options = append(options, kgo.ConsumeRegex(), kgo.ConsumeTopics("lo.s"))
		}
		client := b.client(options...)
		ctx, cancel := context.WithCancel(t.Context())
		var polling sync.WaitGroup
		polling.Go(func() {
			for ctx.Err() == nil {
				client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { _, _ = fmt.Fprintf(b, "%s\n", record.Value) })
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

func TestLibrdkafkaIsBalancedByTheBroker(t *testing.T) {
	python := os.Getenv("SLUICE_PYTHON")
	if python == "" {
		t.Skip("set SLUICE_PYTHON to a Python that has confluent-kafka 2.12 or later")
	}
	b := startBalancing(t, "15s")
	b.story(func(byPattern bool) func() {
		return b.spawn(python, "testdata/balanced.py", b.Brokers, "indexer", map[bool]string{false: "logs", true: "^lo.s"}[byPattern])
	})()
	b.awaitShares()
}

func TestJavaIsBalancedByTheBroker(t *testing.T) {
	if os.Getenv("SLUICE_JAVA") == "" {
		t.Skip("set SLUICE_JAVA=1 to run Apache Kafka's tools, through cmd/sluice-bench/kafka.sh")
	}
	script, err := filepath.Abs("../sluice-bench/kafka.sh")
	require.NoError(t, err)
	b := startBalancing(t, "15s")
	groups := func(arguments ...string) string {
		ended := execute(t, "", script, append([]string{"tool", "consumer-groups", "--bootstrap-server", b.Brokers}, arguments...)...)
		return ended.succeeded(t)
	}
	leave := b.story(func(byPattern bool) func() {
		arguments := []string{"tool", "console-consumer", "--bootstrap-server", b.Brokers, "--group", "indexer", "--from-beginning",
			"--command-property", "group.protocol=consumer"}
		if byPattern {
			return b.spawn(script, append(arguments, "--include", "lo.s")...)
		}
		return b.spawn(script, append(arguments, "--topic", "logs")...)
	})
	require.Regexp(t, `indexer +Consumer`, groups("--list", "--type", "consumer"))
	require.Regexp(t, `indexer .* console-consumer +6 .* logs:0,1,2,3,4,5`, groups("--describe", "--group", "indexer", "--members", "--verbose"))
	leave()
	b.awaitShares()
	require.Regexp(t, `indexer +logs +5 +4 +4 +0 `, groups("--describe", "--group", "indexer"))
	require.Contains(t, groups("--delete", "--group", "indexer"), "was successful")
}
