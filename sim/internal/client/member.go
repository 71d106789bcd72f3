package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const (
	sessionTimeout   = 6 * time.Second
	rebalanceTimeout = 5 * time.Second
	protocol         = "round-robin"
)

// passingGroupErrors send a member back to join again.
var passingGroupErrors = []*kerr.Error{kerr.RebalanceInProgress, kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.NotCoordinator,
	kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.FencedInstanceID, kerr.MemberIDRequired}

// member is a consumer in a group. Its metadata is its name, and an assignment is the names of
// partitions.
type member struct {
	*consumer
	groupName  string
	group      *check.Group
	instance   *string
	id         string
	generation int32
	// A cooperative member keeps its place in the partitions that a rebalance leaves to it.
	cooperative bool
	session     time.Duration
	// former is who the member was in its last generation but one.
	former, present identity
}

type identity struct {
	id         string
	generation int32
	// restores counts those before it. One takes a group back to an earlier generation.
	restores int
}

func newMember(a *actor) *member {
	m := &member{consumer: newConsumer(a), groupName: mix.OneOf(a.r, "readers", "readers", "readers", "others")}
	m.group, m.cooperative, m.session = a.useGroup(m.groupName), a.r.Chance(0.5), mix.OneOf(a.r, sessionTimeout, sessionTimeout, 2*sessionTimeout)
	if a.r.Chance(a.mix.Workload.Static) {
		m.instance = &a.name
	}
	return m
}

// run ends with a whole cycle, which shows that the group still works after the storm.
func (m *member) run() {
	for finished := false; !finished; {
		if !m.join() {
			m.backOff()
			continue
		}
		for stable := true; stable && !finished; {
			stopping := m.stopping
			m.poll()
			if m.quirky() {
				m.haunt()
			}
			stable = m.commit() && m.heartbeat() && !m.wander()
			finished = stable && stopping
		}
	}
	m.leave()
}

// wander is a member that leaves, dies or restarts.
func (m *member) wander() bool {
	if m.stopping || m.mix.Workload.Steady || !m.r.Chance(0.02+m.mix.Workload.Quirks/10) {
		return false
	}
	if m.r.Chance(0.5) {
		m.leave()
	}
	m.id = ""
	m.hangUp()
	m.rest(m.r.Duration(100*time.Millisecond, 2*sessionTimeout))
	return true
}

func (m *member) accepts(what string, code int16) bool {
	if code == kerr.UnknownMemberID.Code || code == kerr.FencedInstanceID.Code {
		m.id = ""
	}
	if code == kerr.StaleMemberEpoch.Code && m.groupName == balancedGroup {
		return false
	}
	return m.granted(what, code)
}

// granted is expect for the answers of the group coordinator.
func (a *actor) granted(what string, code int16) bool {
	if w := a.mix.Workload; (w.Keeper || w.Mob) && code == kerr.InvalidCommitOffsetSize.Code {
		return false // They can fill the groups' memory.
	}
	if code == kerr.GroupIDNotFound.Code && (a.history.Generation() > 0 || a.clustered()) {
		return false // The group is younger than the copy that a restore or a failover has gone on from.
	}
	return a.expect(check.Committed, what, code, passingGroupErrors...)
}

func (m *member) join() bool {
	request := &kmsg.JoinGroupRequest{Version: m.version(1, 9), Group: m.groupName, MemberID: m.id, InstanceID: m.instance, ProtocolType: "sim",
		SessionTimeoutMillis: int32(m.session.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: []byte(m.name)}}}
	if m.instance != nil {
		request.Version = 9
	}
	m.stutter(request)
	joined, _, ok := ask[*kmsg.JoinGroupResponse](m.actor, request)
	if ok && joined.ErrorCode == kerr.MemberIDRequired.Code && !m.quirky() {
		m.id = joined.MemberID
	}
	if !ok || !m.accepts("a join", joined.ErrorCode) {
		return false
	}
	m.id, m.generation = joined.MemberID, joined.Generation
	if now := (identity{m.id, m.generation, m.history.Generation()}); now != m.present {
		m.former, m.present = m.present, now
	}
	sync := &kmsg.SyncGroupRequest{Version: m.version(3, 4), Group: m.groupName, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
	if joined.LeaderID == m.id && !joined.SkipAssignment {
		sync.GroupAssignment = m.lead(joined.Members)
	}
	m.stutter(sync)
	synced, _, ok := ask[*kmsg.SyncGroupResponse](m.actor, sync)
	if !ok || !m.accepts("a sync", synced.ErrorCode) {
		return false
	}
	m.history.Assigned(m.group, m.generation, m.name, synced.MemberAssignment)
	names := strings.Fields(string(synced.MemberAssignment))
	if !m.cooperative {
		m.assign(nil)
	}
	m.assign(slices.DeleteFunc(m.partitions(), func(p *check.Partition) bool { return !slices.Contains(names, p.String()) }))
	return m.resume()
}

// lead begins each assignment with a number of its own, which tells it from any other attempt.
func (m *member) lead(members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	assignments, attempt := make([]kmsg.SyncGroupRequestGroupAssignment, len(members)), m.r.Uint32()
	for i, other := range members {
		assignments[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: other.MemberID,
			MemberAssignment: fmt.Appendf(nil, "%d %d %s", attempt, m.generation, other.ProtocolMetadata)}
	}
	for i, p := range m.partitions() {
		to := &assignments[i%len(assignments)]
		to.MemberAssignment = fmt.Appendf(to.MemberAssignment, " %s", p)
	}
	return assignments
}

func (m *member) resume() bool {
	offsets, ok := m.committed(m.groupName)
	for _, at := range m.cursors {
		if offset, found := offsets[at.Partition]; found && at.offset < 0 {
			at.offset = offset
		}
	}
	return ok
}

// committed asks for a group's offsets, and has the history check each of them.
func (a *actor) committed(group string) (map[*check.Partition]check.Offset, bool) {
	request := &kmsg.OffsetFetchRequest{Version: a.version(2, 7), Group: group, Topics: []kmsg.OffsetFetchRequestTopic{}}
	for _, p := range a.partitions() {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: p.Topic.Name, Partitions: []int32{p.Index}})
	}
	response, sent, ok := ask[*kmsg.OffsetFetchResponse](a, request)
	if !ok || !a.expect(check.Committed, "a group's offsets", response.ErrorCode, passingGroupErrors...) {
		return nil, false
	}
	offsets := map[*check.Partition]check.Offset{}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			p := a.partition(topic.Topic, answer.Partition)
			offsets[p] = answer.Offset
			a.history.Resumed(a.history.Group(group), p, answer.Offset, *answer.Metadata, sent.sentAt)
		}
	}
	return offsets, true
}

func (m *member) commit() bool {
	request := &kmsg.OffsetCommitRequest{Version: m.version(7, 9), Group: m.groupName, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
	var commits []*check.Commit
	for _, at := range m.cursors {
		if at.offset >= 0 && (at.offset != at.told || m.stopping) && !at.Topic.Doomed {
			commit := m.history.Committing(m.group, at.Partition, at.offset, 0)
			commits = append(commits, commit)
			request.Topics = append(request.Topics, committing(at.Partition, at.offset, commit.Metadata))
		}
	}
	if len(commits) == 0 {
		return true
	}
	response, _, ok := ask[*kmsg.OffsetCommitResponse](m.actor, request)
	for i := 0; ok && i < len(commits); i++ {
		answer := response.Topics[i].Partitions[0]
		if ok = !m.gone(m.partition(response.Topics[i].Topic, answer.Partition), answer.ErrorCode) && m.accepts("a commit", answer.ErrorCode); ok {
			m.history.Committed(commits[i])
			m.noteDelivery()
		}
	}
	return ok
}

// heartbeat rides through a broken connection, as a member does through a broker's restart.
func (m *member) heartbeat() bool {
	response, _, ok := ask[*kmsg.HeartbeatResponse](m.actor,
		&kmsg.HeartbeatRequest{Version: m.version(3, 4), Group: m.groupName, Generation: m.generation, MemberID: m.id, InstanceID: m.instance})
	return !ok || m.accepts("a heartbeat", response.ErrorCode)
}

func (m *member) leave() {
	ask[*kmsg.LeaveGroupResponse](m.actor, &kmsg.LeaveGroupRequest{Version: m.version(0, 5), Group: m.groupName, MemberID: m.id,
		Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}})
}
