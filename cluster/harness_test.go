package cluster_test

import (
	"fmt"
	"log/slog"
	"slices"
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

// patience is how long a story waits for what must come, and moment how long news takes to spread.
const patience, moment = time.Minute, 50 * time.Millisecond

// story is a cluster in a simulated world.
type story struct {
	t       testing.TB
	world   *world.World
	bucket  *world.Bucket
	masters cluster.Masters
	nodes   []*node
	log     strings.Builder
}

// node is one machine. Its next start is given disk, spare if that is set, bucket and config.
type node struct {
	*cluster.Node
	story       *story
	machine     *world.Machine
	disk, spare *world.Disk
	bucket      *world.Bucket
	config      cluster.Config
	process     *world.Process
	// heard counts the frames that it has been sent.
	heard traffic
}

// newWorld has no node yet. The first that many are to be the masters.
func newWorld(t testing.TB, masters int) *story { return storyIn(t, world.New(1), masters) }

func storyIn(t testing.TB, w *world.World, masters int) *story {
	s := &story{t: t, world: w}
	t.Cleanup(s.world.Close)
	s.bucket = s.world.AddBucket("bucket", world.BucketConfig{})
	for id := range core.NodeID(masters) {
		s.masters = append(s.masters, cluster.Master{Node: id + 1, Address: fmt.Sprintf("node%d:9093", id+1)})
	}
	return s
}

// newStory starts that many nodes, each a master and a broker.
func newStory(t testing.TB, count int) *story {
	s := newWorld(t, count)
	s.startAll(s.addNodes(count, cluster.MasterRole|cluster.BrokerRole))
	return s
}

// newBrokers starts node 1 as the only master, and that many brokers after it.
func newBrokers(t testing.TB, count int) (s *story, master *node, brokers []*node) {
	s = newWorld(t, 1)
	master, brokers = s.addNode(cluster.MasterRole), s.addNodes(count, cluster.BrokerRole)
	s.startAll(s.nodes)
	return s, master, brokers
}

func (s *story) addNodes(count int, roles cluster.Roles) (added []*node) {
	for range count {
		added = append(added, s.addNode(roles))
	}
	return added
}

// startAll also gives the groups a moment to spread.
func (s *story) startAll(nodes []*node) {
	s.t.Helper()
	var outcomes []func() error
	for _, n := range nodes {
		outcomes = append(outcomes, n.launch())
	}
	for _, outcome := range outcomes {
		require.NoError(s.t, outcome())
	}
	s.pass(time.Second)
}

func (s *story) addNode(roles cluster.Roles) *node {
	name := fmt.Sprint("node", len(s.nodes)+1)
	n := &node{story: s, machine: s.world.AddMachine(name), bucket: s.bucket, config: cluster.DefaultConfig()}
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
	drivers.Network = countingNetwork{drivers.Network, &n.heard}
	var err error
	n.Node, err = cluster.NewNode(drivers, n.config)
	require.NoError(s.t, err)
	if n.bucket != nil {
		n.UseTier(cluster.Tier{Remote: n.process.Objects(n.bucket)})
	}
	disks := []env.Disk{n.process.Disk(n.disk)}
	if n.spare != nil {
		disks = append(disks, n.process.Disk(n.spare))
	}
	n.UseUpstreams(n.process.Upstreams())
	return s.begin(func(done func(error)) { n.Start(disks, done) })
}

func (n *node) start() {
	n.story.t.Helper()
	require.NoError(n.story.t, n.launch()())
}

// refusedStart returns why the node would not start.
func (n *node) refusedStart() error {
	n.story.t.Helper()
	err := n.launch()()
	require.Error(n.story.t, err)
	n.kill()
	return err
}

// restore prepares the node's disk from the bucket.
func (n *node) restore() {
	p := n.machine.Start()
	n.story.do(func(done func(error)) {
		cluster.Restore(p.Env, cluster.Restoration{Config: n.config, Tier: p.Objects(n.bucket), Disk: p.Disk(n.disk)},
			func(_ cluster.Restored, err error) { done(err) })
	})
	n.kill()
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

func (s *story) pass(d time.Duration) { s.world.RunFor(d) }

// soon is until for what is costly to look at after every event.
func (s *story) soon(holds func() bool) {
	s.t.Helper()
	for deadline := s.world.Now() + patience; !holds(); s.pass(50 * time.Millisecond) {
		require.True(s.t, s.world.Now() < deadline, "it never happened; the log has:\n%s", &s.log)
	}
}

// isolate cuts a node off from the others, but not from clients or the bucket.
func (n *node) isolate() {
	for _, other := range n.story.nodes {
		if other != n {
			n.story.world.Network().Partition(n.machine.Name(), other.machine.Name())
			n.story.world.Network().Partition(other.machine.Name(), n.machine.Name())
		}
	}
}

func (s *story) heal() { s.world.Network().Calm() }

func (n *node) id() core.NodeID { return n.config.Node }

// sees gives what one node knows of another.
func (n *node) sees(other *node) cluster.NodeStatus {
	for _, status := range n.Overview().Nodes {
		if status.ID == other.id() {
			return status
		}
	}
	return cluster.NodeStatus{}
}

func (n *node) awaitState(other *node, state string) {
	n.story.t.Helper()
	n.story.soon(func() bool { return n.sees(other).State == state })
}

// active waits until the node knows an active master.
func (n *node) active() *node {
	n.story.t.Helper()
	n.story.soon(func() bool { return n.Overview().ActiveMaster != 0 })
	return n.story.nodes[n.Overview().ActiveMaster-1]
}

func (n *node) set(other *node, state string) error {
	return n.story.begin(func(done func(error)) { n.SetState(other.id(), state, done) })()
}

func (n *node) tune(id core.NodeID, name, value string) error {
	return n.story.begin(func(done func(error)) { n.Tune(id, map[string]string{name: value}, done) })()
}

func (n *node) remove(other *node, force bool) error {
	return n.story.begin(func(done func(error)) { n.Remove(other.id(), force, done) })()
}

func (n *node) fail(failure cluster.Failure, dryRun bool) (risks []cluster.AtRisk, err error) {
	err = n.story.begin(func(done func(error)) {
		n.Fail(failure, dryRun, func(found []cluster.AtRisk, err error) { risks = found; done(err) })
	})()
	return risks, err
}

// lost gives the ledger's entries that have a cause.
func (n *node) lost(cause string) []core.Loss {
	return slices.DeleteFunc(n.Losses(), func(loss core.Loss) bool { return loss.Cause != cause })
}

type traffic struct{ messages, bytes int }

// countingNetwork counts the frames that arrive.
type countingNetwork struct {
	env.Network
	heard *traffic
}

func (c countingNetwork) Listen(address string, service env.Service, limits env.Limits) (env.Listener, error) {
	return c.Network.Listen(address, countingService{service, c.heard}, limits)
}

func (c countingNetwork) Dial(address string, service env.Service, limits env.Limits, done func(env.Conn, error)) {
	c.Network.Dial(address, countingService{service, c.heard}, limits, done)
}

type countingService struct {
	env.Service
	heard *traffic
}

func (c countingService) Admit(size int, head [env.HeadBytes]byte) (env.Admission, error) {
	c.heard.messages++
	c.heard.bytes += size
	return c.Service.Admit(size, head)
}
