package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/meta"
)

// watch keeps what a watcher was last able to learn of the readers of "billing".
func (r *rig) watch() *[]Reader {
	seen := new([]Reader)
	r.WatchReaders(func(id string) { *seen = r.Readers(id) })
	return seen
}

// bar closes the gate to a topic, and reports a change as the master would.
func (r *rig) bar(barred string) {
	r.UseGate(func(_, topic string) bool { return topic != barred })
	r.topicChanged(meta.Shared)
}

func TestAMemberStandsForItsGroupFromTheStartOfItsJoin(t *testing.T) {
	r := newRig(t)
	seen, ann := r.watch(), r.client("ann")
	ann.request.Principal = "User:ann"
	want := []Reader{{"User:ann", "ann", "10.0.0.1"}}
	joined := ann.join()
	require.Equal(t, want, *seen)
	joined.wait()
	r.afterEachKindOfRestart(func() { require.Equal(t, want, r.Readers(billing)) })

	seen = r.watch()
	*seen = want
	ann.leave()
	require.Empty(t, *seen)
}

func TestAReaderThatOnlyCommitsIsRememberedForAWhile(t *testing.T) {
	r := newRig(t)
	seen, flink := r.watch(), Reader{"User:flink", "job-7", "10.0.0.9"}
	r.store(outsider(billing), r.at("orders", 2, 1))
	require.Empty(t, *seen, "an operator is no reader")
	before := r.memory.state
	for range 2 {
		r.Commit(Commit{Caller: outsider(billing), From: flink, Offsets: []Offset{r.at("orders", 2, 5)}}, func(*kerr.Error) {})
		r.world.RunFor(committerMemory - time.Minute)
		require.Equal(t, []Reader{flink}, *seen)
	}
	require.Equal(t, []meta.Key{r.key("orders", 2)}, r.describe(billing).Committers[0].Partitions)
	r.world.RunFor(2 * time.Minute)
	require.Empty(t, *seen)
	require.Equal(t, before, r.memory.state)
}

func TestAClassicMemberIsDescribedWithItsPartitions(t *testing.T) {
	r := newRig(t)
	ann := r.client("ann")
	r.joinAll(ann)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{3, 1, 99}}}}
	ann.syncWith(map[string][]byte{ann.id(): assignment.AppendTo(nil)}).wait()
	require.Equal(t, []meta.Key{r.key("orders", 1), r.key("orders", 3)}, r.describe(billing).Members[0].Partitions)
}

func TestTheGateStopsAClassicMemberThatAlreadyReads(t *testing.T) {
	r := newRig(t)
	ann, _ := r.pair()
	r.bar("clicks")
	require.Nil(t, ann.heartbeat())
	r.bar("orders")
	requireCode(t, kerr.UnknownMemberID, ann.heartbeat())
	requireCode(t, kerr.GroupAuthorizationFailed, r.client("ann").join().wait().Err)
}
