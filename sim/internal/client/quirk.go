package client

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/internal/check"
)

func (m *member) quirky() bool { return !m.stopping && m.r.Chance(m.mix.Workload.Quirks) }

// stutter sometimes sends a request ahead of itself, as a client does that has timed out.
func (m *member) stutter(request kmsg.Request) {
	if m.quirky() {
		m.toss(request)
	}
}

// haunt commits as the member that this one used to be, like a process that wakes from a pause.
func (m *member) haunt() {
	if m.former.id == "" || m.former.restores != m.history.Generation() || len(m.cursors) == 0 {
		return
	}
	p := m.cursors[0].Partition
	response, _, ok := ask[*kmsg.OffsetCommitResponse](m.actor, &kmsg.OffsetCommitRequest{Version: m.version(7, 9), Group: m.groupName,
		Generation: m.former.generation, MemberID: m.former.id, InstanceID: m.instance, Topics: []kmsg.OffsetCommitRequestTopic{committing(p, 0, check.ZombieMetadata)}})
	if ok && response.Topics[0].Partitions[0].ErrorCode == 0 && m.former.restores == m.history.Generation() {
		m.history.Violate(check.Balanced, "group %s took a commit from %+v, who had been replaced by %+v", m.groupName, m.former, m.present)
	}
}

// toss sends requests on a connection of their own, and soon closes it without looking at a reply.
func (a *actor) toss(requests ...kmsg.Request) {
	if !a.route(requests[0]) {
		return
	}
	kept := a.conn
	if a.conn = nil; a.connect() {
		for _, request := range requests {
			a.send(request)
		}
		a.world.After(a.r.Duration(100*time.Millisecond, 2*time.Second), a.conn.peer.Close)
	}
	a.conn = kept
}
