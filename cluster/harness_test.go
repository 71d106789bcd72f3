package cluster_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

const patience = time.Minute

// story is a cluster in a simulated world.
type story struct {
	t       testing.TB
	world   *world.World
	bucket  *world.Bucket
	masters cluster.Masters
	nodes   []*node
	log     strings.Builder
}

// node is one machine. Its next start is given disk and config.
type node struct {
	*cluster.Node
	story   *story
	machine *world.Machine
	disk    *world.Disk
	config  cluster.Config
	process *world.Process
}

// newStory starts that many nodes, each a master and a broker.
func newStory(t testing.TB, count int) *story {
	s := &story{t: t, world: world.New(1)}
	t.Cleanup(s.world.Close)
	s.bucket = s.world.AddBucket("bucket", world.BucketConfig{})
	for id := range core.NodeID(count) {
		s.masters = append(s.masters, cluster.Master{Node: id + 1, Address: fmt.Sprintf("node%d:9093", id+1)})
	}
	var outcomes []func() error
	for range count {
		outcomes = append(outcomes, s.addNode(cluster.MasterRole|cluster.BrokerRole).launch())
	}
	for _, outcome := range outcomes {
		require.NoError(t, outcome())
	}
	return s
}

func (s *story) addNode(roles cluster.Roles) *node {
	name := fmt.Sprint("node", len(s.nodes)+1)
	n := &node{story: s, machine: s.world.AddMachine(name), config: cluster.DefaultConfig()}
	c := &n.config
	c.Node, c.Roles, c.Masters, c.Listen, c.ClusterListen = core.NodeID(len(s.nodes)+1), roles, s.masters, name+":9092", name+":9093"
	c.MemoryBytes, c.BufferBytes, c.SegmentBytes, c.JournalBytes = 16*units.MiB, 64*units.KiB, 256*units.KiB, 128*units.KiB
	c.TierInterval = time.Second
	n.replaceDisk()
	s.nodes = append(s.nodes, n)
	return n
}

func (n *node) replaceDisk() {
	n.disk = n.machine.AddDisk(fmt.Sprint("disk of ", n.story.world.Now()), world.DiskConfig{})
}

// launch begins a start, and gives a way to wait for its outcome.
func (n *node) launch() (outcome func() error) {
	s := n.story
	n.process = n.machine.Start()
	drivers := n.process.Env
	drivers.Log = slog.New(slog.NewTextHandler(&s.log, nil)).With("node", n.config.Node)
	var err error
	n.Node, err = cluster.NewNode(drivers, n.config)
	require.NoError(s.t, err)
	n.UseTier(cluster.Tier{Remote: n.process.Objects(s.bucket)})
	n.UseUpstreams(n.process.Upstreams())
	return s.begin(func(done func(error)) { n.Start([]env.Disk{n.process.Disk(n.disk)}, done) })
}

func (n *node) start() {
	n.story.t.Helper()
	require.NoError(n.story.t, n.launch()())
}

func (n *node) kill() { n.machine.Crash(world.ProcessKill) }

func (n *node) stop() {
	n.story.t.Helper()
	n.story.do(func(done func(error)) { n.Stop(func() { done(nil) }) })
	n.kill()
}

func (s *story) begin(operation func(done func(error))) (outcome func() error) {
	var ended bool
	var err error
	operation(func(result error) { ended, err = true, result })
	return func() error {
		s.t.Helper()
		s.until(func() bool { return ended })
		return err
	}
}

func (s *story) do(operation func(done func(error))) {
	s.t.Helper()
	require.NoError(s.t, s.begin(operation)())
}

func (s *story) until(holds func() bool) {
	s.t.Helper()
	require.True(s.t, s.world.RunUntil(holds, patience), "it never happened; the log has:\n%s", &s.log)
}
