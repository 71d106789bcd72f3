package master

import (
	"encoding/binary"
	"time"

	"go.etcd.io/raft/v3"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// Lease is how long after sending a heartbeat that was answered a broker takes writes for
	// partitions that could reopen elsewhere. It outlasts two elections.
	Lease = 4 * time.Second
	// deadAfter waits a lease out, on a clock that may run faster than the broker's.
	deadAfter = Lease + 500*time.Millisecond
	// staleLeader is how long a leader goes on granting leases after it was last sure to lead.
	staleLeader = time.Second
	pollPeriod  = 3 * tickPeriod
)

// leases is the part of a leader that knows when a lease is safe to grant.
//
// Raft deposes a leader by counting ticks, so one that wakes from a pause believes for a while that
// it still leads, and finds old answers waiting. So it polls the others, and trusts their answer
// only as of the time that it asked. No later leader can have begun before that.
type leases struct {
	polled, sureUntil env.Instant
	// doubts counts the findings that a node is offline which are still on their way through the log.
	doubts map[meta.NodeID]int
}

func (l *leader) poll() {
	l.polled = l.env.Clock.Now()
	l.raft.ReadIndex(binary.BigEndian.AppendUint64(nil, uint64(l.polled)))
}

func (l *leader) confirm(polls []raft.ReadState) {
	for _, poll := range polls {
		if len(poll.RequestCtx) == 8 {
			l.sureUntil = max(l.sureUntil, env.Instant(binary.BigEndian.Uint64(poll.RequestCtx)).Add(staleLeader))
		}
	}
}

func (l *leader) mayLease(node *meta.Broker) bool {
	return node.Alive() && l.doubts[node.ID] == 0 && (l.IsAlone() || l.env.Clock.Now() < l.sureUntil)
}

// lastHeard is the latest that any leader can have granted the node a lease.
func (l *leader) lastHeard(node *meta.Broker) env.Instant {
	before := l.since.Add(staleLeader)
	if f := l.byProcess[node.Proposer]; f != nil {
		return max(before, f.heard)
	}
	return before
}
