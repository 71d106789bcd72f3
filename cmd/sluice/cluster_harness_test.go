package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/core"
)

// Ports that must be known beforehand, or outlast a process, lie below those that the system hands out.
var (
	firstPort  = flag.Int("first-port", 20_000+rand.IntN(100)*100, "the nodes of clusters listen above this port")
	portsTaken atomic.Int32
)

func freeAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", *firstPort+int(portsTaken.Add(1)))
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			return address
		}
	}
}

// testCluster is real processes around one bucket. They are killed when the test ends.
type testCluster struct {
	t       testing.TB
	remote  remote
	masters []string
	nodes   map[core.NodeID]*node
	// common is the flags of every node.
	common []string
}

type node struct {
	*broker
	id      core.NodeID
	address string
}

// planCluster starts nothing. The masters are nodes 1 and up.
func planCluster(t testing.TB, r remote, masters int) *testCluster {
	c := &testCluster{t: t, remote: r, nodes: map[core.NodeID]*node{}, common: r.flags()}
	for id := range masters {
		c.masters = append(c.masters, fmt.Sprintf("%d@%s", id+1, freeAddress()))
	}
	return c
}

// startCluster starts a node with each set of roles, numbered from 1. The masters come first.
func startCluster(t testing.TB, roles ...string) *testCluster {
	t.Helper()
	return startClusterOn(t, startRemote(t), nil, roles...)
}

func startClusterOn(t testing.TB, r remote, flags []string, roles ...string) *testCluster {
	t.Helper()
	c := planCluster(t, r, strings.Count(strings.Join(roles, " "), "master"))
	c.common = append(c.common, flags...)
	var nodes []*node
	for at, roles := range roles {
		nodes = append(nodes, c.plan(core.NodeID(at+1), roles))
	}
	c.start(nodes...)
	return c
}

func (c *testCluster) plan(id core.NodeID, roles string, flags ...string) *node {
	own := []string{fmt.Sprint("--node-id=", id), "--roles=" + roles, "--masters=" + strings.Join(c.masters, ",")}
	if int(id) > len(c.masters) {
		own = append(own, "--cluster-listen="+freeAddress())
	}
	n := &node{&broker{t: c.t, directory: filepath.Join(c.t.TempDir(), "data"), flags: slices.Concat(c.common, own, flags)}, id, freeAddress()}
	c.t.Cleanup(func() {
		if n.Sluice == nil {
			return
		}
		if n.Kill(); c.t.Failed() {
			c.t.Logf("node %d since its last start:\n%s", id, n.Output())
		}
	})
	c.nodes[id] = n
	return n
}

// start starts nodes together, since each may wait for the others.
func (c *testCluster) start(nodes ...*node) {
	c.t.Helper()
	var starting sync.WaitGroup
	path, failures, ctx := binary(c.t), make([]error, len(nodes)), patiently(c.t)
	for at, n := range nodes {
		starting.Go(func() {
			var started *brokerprocess.Sluice
			if started, failures[at] = brokerprocess.StartSluice(ctx, path, n.directory, n.address, n.flags...); started != nil {
				n.Sluice = started
			}
		})
	}
	starting.Wait()
	for _, err := range failures {
		require.NoError(c.t, err)
	}
}

// attempt runs a node that is to be refused, and gives the last line of what it says.
func (n *node) attempt(flags ...string) string {
	n.t.Helper()
	ended := execute(n.t, "", binary(n.t), slices.Concat([]string{"serve", "--data-dir", n.directory, "--listen", brokerprocess.AnyPort,
		"--admin", brokerprocess.AnyPort, "--log-level=error"}, n.flags, flags)...)
	require.NotZero(n.t, ended.status)
	return ended.failed(n.t, ended.status)
}

func (n *node) destroy() {
	n.Kill()
	require.NoError(n.t, os.RemoveAll(n.directory))
}

// tryAdmin is admin for a command that may fail.
func (b *broker) tryAdmin(arguments ...string) outcome {
	b.t.Helper()
	return execute(b.t, "", binary(b.t), append(arguments, "--admin", b.Admin)...)
}

// persist repeats an admin command until it succeeds.
func (b *broker) persist(arguments ...string) {
	b.t.Helper()
	await(b.t, func() bool { return b.tryAdmin(arguments...).status == 0 })
}

func (b *broker) overview() cluster.Overview {
	b.t.Helper()
	return decode[cluster.Overview](b.t, b.admin("broker", "list", "--json"))
}

func (b *broker) statusOf(n *node) cluster.NodeStatus {
	b.t.Helper()
	nodes := b.overview().Nodes
	at := slices.IndexFunc(nodes, func(status cluster.NodeStatus) bool { return status.ID == n.id })
	require.NotEqual(b.t, -1, at, "node %d is not known", n.id)
	return nodes[at]
}

func (b *broker) losses(topics ...string) []core.Loss {
	b.t.Helper()
	return decode[[]core.Loss](b.t, b.admin(append([]string{"losses", "--json"}, topics...)...))
}

// partitionOn finds one that a node owns.
func (b *broker) partitionOn(n *node, topic string) int32 {
	b.t.Helper()
	topics, err := kadm.NewClient(b.client()).ListTopics(patiently(b.t), topic)
	require.NoError(b.t, err)
	partitions := topics[topic].Partitions.Sorted()
	at := slices.IndexFunc(partitions, func(p kadm.PartitionDetail) bool { return p.Leader == int32(n.id) })
	require.NotEqual(b.t, -1, at, "node %d has no partition of %s", n.id, topic)
	return partitions[at].Partition
}

func await(t testing.TB, reached func() bool) {
	t.Helper()
	for ctx := patiently(t); !reached(); time.Sleep(100 * time.Millisecond) {
		require.NoError(t, ctx.Err())
	}
}

const pacePause = 25 * time.Millisecond

// traffic is a load on a new topic, and a member of a group that reads and commits each record.
// An error of the producer fails the test, and those of the group are counted.
type traffic struct {
	*load
	// read counts the records of each partition that have been committed.
	read     [loadPartitions]atomic.Int64
	failures atomic.Int64
}

func startTraffic(b *broker, topic string, settings ...string) *traffic {
	b.run(append([]string{"topic", "create", topic, "-p", fmt.Sprint(loadPartitions)}, settings...)...)
	tr := &traffic{load: startPacedLoad(b, topic, pacePause)}
	member := b.client(kgo.ConsumeTopics(topic), kgo.ConsumerGroup(topic+"-readers"), kgo.DisableAutoCommit(), kgo.FetchMaxWait(200*time.Millisecond))
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx := b.t.Context(); ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			tr.take(ctx, member)
		}
	})
	b.t.Cleanup(reading.Wait)
	tr.awaitMore()
	return tr
}

func (tr *traffic) take(ctx context.Context, member *kgo.Client) {
	fetches := member.PollFetches(ctx)
	err := fetches.Err()
	if err == nil {
		err = member.CommitUncommittedOffsets(ctx)
	}
	if err != nil && ctx.Err() == nil && tr.failures.Add(1) == 1 {
		tr.t.Log("the group's first error:", err)
	}
	fetches.EachRecord(func(r *kgo.Record) {
		// A group that is rewound reads records again. None may be skipped.
		next := &tr.read[r.Partition]
		if want := string(numbered(int(next.Load()))); assert.LessOrEqual(tr.t, string(r.Value), want) && string(r.Value) == want {
			next.Add(1)
		}
	})
}

// awaitMore returns when every partition has taken records since the call, and the group has read those.
func (tr *traffic) awaitMore() {
	tr.t.Helper()
	goal := tr.sent.Load()/loadPartitions + 5
	await(tr.t, func() bool {
		for at := range tr.read {
			if tr.read[at].Load() < goal {
				return false
			}
		}
		return true
	})
}

// requireIntact ends the load, and checks that each record is stored once, where it was acknowledged.
func (tr *traffic) requireIntact(b *broker) {
	tr.t.Helper()
	tr.awaitMore()
	tr.finish()
	tr.requireAllStored(b)
}
