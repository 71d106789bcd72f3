package cluster_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/health"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

func outcomeOf[T any](s *story, operation func(done func(T, error))) (value T) {
	s.t.Helper()
	s.do(func(done func(error)) { operation(func(found T, err error) { value = found; done(err) }) })
	return value
}

func (n *node) health() health.Status { return outcomeOf(n.story, n.Health) }

// finds waits until the status has a finding, and gives it with the commands that it suggests.
func (n *node) finds(code string, severity health.Severity) (found health.Finding, commands []string) {
	n.story.t.Helper()
	n.story.soon(func() bool {
		status := n.health()
		at := slices.IndexFunc(status.Findings, func(f health.Finding) bool { return f.Code == code && f.Severity == severity })
		if at >= 0 {
			found = status.Findings[at]
			require.True(n.story.t, severity == health.Notice || status.Health == severity || status.Health == health.Critical)
		}
		return at >= 0
	})
	for _, next := range found.Next {
		if next.Command != "" {
			commands = append(commands, next.Command)
		}
	}
	return found, commands
}

func (n *node) awaitHealth() {
	n.story.t.Helper()
	n.story.soon(func() bool { return n.health().Health == health.OK })
}

// produceUnsynced asks for an ack at the level written.
func (n *node) produceUnsynced(to place, value string) {
	n.story.t.Helper()
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Millis: world.Epoch().Add(n.story.world.Now()).UnixMilli(), Value: []byte(value)}}}
	_, err := n.send(&kmsg.ProduceRequest{Version: 12, Acks: 1, Topics: []kmsg.ProduceRequestTopic{
		{Topic: to.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: to.index, Records: batch.Encode()}}}}}).receipt()
	require.NoError(n.story.t, err)
}

func TestTheStatusLeadsFromADeadBrokerBackToHealth(t *testing.T) {
	s, master, _ := newBrokers(t, 2)
	s.nodes[1].create(orders.topic, 1)
	owner := master.owner(orders)
	owner.produce(orders, "one")
	require.Equal(t, health.Status{Health: health.OK, Cluster: master.Overview().Cluster, Node: 1, ActiveMaster: 1, Brokers: 2, BrokersServing: 2,
		Topics: 1, Partitions: 1, RemoteTier: true, Findings: []health.Finding{}}, func() health.Status { s.pass(3 * time.Second); return master.health() }())

	owner.kill()
	master.finds("node_silent", health.Warning)
	offline, commands := master.finds("node_offline", health.Critical)
	require.Contains(t, offline.Risk, "1 partition can be neither read nor written")
	require.Contains(t, commands, fmt.Sprint("sluice broker fail ", owner.id()))
	require.Equal(t, 1, master.health().Unserved)

	_, err := master.fail(cluster.Failure{Node: owner.id()}, false)
	require.NoError(t, err)
	_, commands = master.finds("node_lost", health.Warning)
	require.Equal(t, []string{fmt.Sprintf("sluice broker remove %d --force", owner.id())}, commands)
	require.NoError(t, master.remove(owner, true))
	losses, commands := master.finds("losses", health.Warning)
	last := master.Losses()[len(master.Losses())-1].ID
	require.Contains(t, losses.Risk, "reached orders between")
	require.Contains(t, commands, fmt.Sprint("sluice losses --acknowledge --through ", last))

	before := master.Losses()
	require.Equal(t, cluster.Acknowledgement{Acknowledged: len(before)}, outcomeOf(s, func(done func(cluster.Acknowledgement, error)) { master.Acknowledge(nil, last, done) }))
	master.kill()
	master.start()
	master.awaitHealth()
	for i := range before {
		before[i].Acknowledged = true
	}
	require.Equal(t, before, master.Losses())
}

func TestAnAcknowledgementTakesOnlyEntriesThatExist(t *testing.T) {
	s := newStory(t, 1)
	n := s.nodes[0]
	n.create(orders.topic, 3)
	for index := range int32(3) {
		n.produceUnsynced(place{orders.topic, index}, "exposed")
	}
	n.kill()
	n.start()
	acknowledge := func(through int64, ids ...int64) (result cluster.Acknowledgement, err error) {
		err = s.begin(func(done func(error)) {
			n.Acknowledge(ids, through, func(a cluster.Acknowledgement, err error) { result = a; done(err) })
		})()
		return result, err
	}
	for _, wrong := range [][]int64{{4}, {-1}, {0, 1, 4}, {0, 0}} {
		_, err := acknowledge(wrong[0], wrong[1:]...)
		require.ErrorIs(t, err, cluster.ErrUnknownLoss)
	}
	require.Equal(t, 3, n.health().UnacknowledgedLosses)
	for _, fresh := range []int{2, 0} {
		result, err := acknowledge(1, 3)
		require.NoError(t, err)
		require.Equal(t, cluster.Acknowledgement{Acknowledged: fresh, Unacknowledged: 1}, result)
	}
	require.False(t, n.Losses()[1].Acknowledged)
}

func TestTheStatusTellsOfAnotherBrokersDisks(t *testing.T) {
	s := newWorld(t, 1)
	master, brokers := s.addNode(cluster.MasterRole), s.addNodes(2, cluster.BrokerRole)
	for _, b := range brokers {
		b.disk = b.machine.AddDisk("/srv/my disk", world.DiskConfig{RAID: world.RAID{Level: env.RAID1, Members: 2}})
	}
	s.startAll(s.nodes)
	brokers[0].create(orders.topic, 1)
	owner := master.owner(orders)

	owner.produceUnsynced(orders, "reserves")
	owner.disk.HoldSyncs("data-*")
	owner.produceUnsynced(orders, "exposed")
	master.finds("sync_overdue", health.Critical)
	require.Positive(t, master.health().AtRisk.ExposedRecords)
	owner.disk.ReleaseSyncs()
	master.awaitHealth()

	owner.disk.FailMember(0)
	degraded, commands := master.finds("array_degraded", health.Warning)
	require.Equal(t, owner.id(), degraded.Node)
	require.Contains(t, commands, fmt.Sprint("sluice broker drain ", owner.id()))
	owner.disk.ReplaceFailedMembers()
	degraded, _ = master.finds("array_degraded", health.Warning)
	require.Contains(t, degraded.Problem, "is being rebuilt")

	owner.disk.Inject(world.FailedSync, world.Target{File: "data-*"})
	require.Error(t, owner.offer(orders, "refused"))
	_, commands = master.finds("directory_fenced", health.Critical)
	require.Equal(t, fmt.Sprintf("sluice directory release '%s' --broker %d", owner.disk.Name(), owner.id()), commands[0])
}

// stoppedWithTwoDisks is a single node with a partition on each disk.
func stoppedWithTwoDisks(t *testing.T) (*story, *node) {
	s := newWorld(t, 1)
	n := s.addNode(cluster.MasterRole | cluster.BrokerRole)
	n.spare = n.machine.AddDisk("spare", world.DiskConfig{})
	s.startAll(s.nodes)
	n.create(orders.topic, 2)
	n.stop()
	return s, n
}

func TestTheStatusAsksForANewDiskBeforeAnEmptyDirectoryIsUsed(t *testing.T) {
	_, n := stoppedWithTwoDisks(t)
	n.spare.Reformat()
	n.start()
	finding, _ := n.finds("directory_absent", health.Critical)
	require.Contains(t, finding.Next[1].Why, "with a new one mounted there")
}

func TestTheStatusTellsOfAFullDiskAndOfOneThatIsMissing(t *testing.T) {
	s, n := stoppedWithTwoDisks(t)
	spare := n.spare
	n.spare = nil
	n.start()
	_, commands := n.finds("directory_absent", health.Critical)
	require.Contains(t, commands, "sluice broker fail 1 --directory "+spare.Name())

	n.stop()
	n.spare = spare
	n.start()
	n.awaitHealth()
	s.bucket.SetRate(world.FailedRequest, 1)
	n.disk.SetCapacity(n.disk.UsedBytes())
	spare.SetCapacity(spare.UsedBytes())
	for n.offer(orders, string(make([]byte, 30_000))) == nil {
		require.Less(t, s.world.Now(), time.Hour)
	}
	n.finds("directory_full", health.Critical)
}

func TestTheUploadLagIsTheAgeOfTheOldestRecordEvenAfterARestart(t *testing.T) {
	s := newStory(t, 1)
	n := s.nodes[0]
	n.create(orders.topic, 1)
	n.produce(orders, "uploaded long ago")
	s.pass(10 * time.Minute)
	require.Zero(t, n.health().AtRisk)

	s.bucket.SetRate(world.FailedRequest, 1)
	n.produce(orders, "first")
	began := s.world.Now()
	s.pass(time.Minute)
	n.produce(orders, "second")
	n.finds("tier_failing", health.Warning)
	require.InDelta(t, (s.world.Now() - began).Seconds(), n.health().AtRisk.UploadLagSeconds, 2.1)
	n.stop()
	n.start()
	s.pass(3 * time.Second)
	require.InDelta(t, (s.world.Now() - began).Seconds(), n.health().AtRisk.UploadLagSeconds, 0.1)

	s.bucket.Calm()
	s.soon(func() bool { return n.health().AtRisk == health.AtRisk{} })
	n.awaitHealth()
}

func TestTheStatusIsCriticalOnceTheBucketHasBeenRestoredElsewhere(t *testing.T) {
	s := newStory(t, 1)
	old, successor := s.nodes[0], s.addNode(cluster.MasterRole|cluster.BrokerRole)
	old.create(orders.topic, 1)
	s.do(old.FlushTier)
	process, config := successor.machine.Start(), successor.config
	config.Node, config.Masters, config.ClusterListen = 1, nil, ""
	outcomeOf(s, func(done func(cluster.Restored, error)) {
		cluster.Restore(process.Env, cluster.Restoration{Config: config, Tier: process.Objects(s.bucket), Disk: process.Disk(successor.disk)}, done)
	})
	_ = old.offer(orders, "finds out at its next upload")
	old.finds("tier_fenced", health.Critical)
}

func TestTheStatusLeadsFromThreeMastersDownToOne(t *testing.T) {
	s := newStory(t, 3)
	n, second, third := s.nodes[0], s.nodes[1], s.nodes[2]
	third.stop()
	require.NoError(t, n.remove(third, false))
	require.Len(t, n.voters(), 2, "the vote is gone once the removal has returned")
	n.finds("two_masters", health.Notice)

	require.NoError(t, n.set(second, "draining"))
	_, commands := n.finds("broker_drained", health.Notice)
	require.Equal(t, []string{"sluice master remove 2", "sluice broker remove 2"}, commands[:2])
	s.do(func(done func(error)) { n.RemoveMaster(second.id(), done) })
	second.stop()
	require.NoError(t, n.remove(second, false))
	require.Empty(t, n.health().Findings)
}

func TestAPartitionThatNoDirectoryCanTakeIsCritical(t *testing.T) {
	_, master, b := newBrokers(t, 1)
	b[0].create("orders", 2)
	b[0].kill()
	_, err := master.fail(cluster.Failure{Node: b[0].id()}, false)
	require.NoError(t, err)
	found, _ := master.finds("no_owner", health.Critical)
	require.Contains(t, found.Problem, "2 partitions")
}

func TestTheStatusNeedsNoMaster(t *testing.T) {
	s := newStory(t, 3)
	n := s.nodes[0]
	require.NoError(t, n.set(s.nodes[1], "read-only"))
	n.finds("broker_restricted", health.Warning)
	require.NoError(t, n.set(s.nodes[1], "draining"))
	n.finds("broker_drained", health.Notice)
	n.awaitHealth()
	s.nodes[1].kill()
	n.finds("no_spare_master", health.Warning)
	s.nodes[2].kill()
	n.finds("no_master", health.Critical)
}
