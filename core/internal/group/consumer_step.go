package group

import (
	"slices"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markRevoked      = cover.New("group: a consumer gives up partitions")
	markGrantWaiting = cover.New("group: a partition waits for its last owner")
)

// step takes a member that has its latest epoch towards its target: first it gives up what it
// must, and then it gets what is free.
//
// Unlike in Kafka, the request to revoke has an epoch of its own. So a report of what the member
// owns counts only if it was made after that request, and not if it merely arrives after it. And
// a member whose partitions stay as they are keeps its epoch, and costs a rebalance nothing.
func (k *consumer) step(m *subscriber, owned []meta.Key) {
	if m.settled() {
		return
	}
	released := len(m.revoking) > 0
	if released && !k.takeBack(m, owned) {
		return
	}
	if k.revoke(m) || k.grant(m) || released {
		k.advance(m)
	}
}

// takeBack reports whether the member has given up all that it was asked to.
func (k *consumer) takeBack(m *subscriber, owned []meta.Key) bool {
	reported := owned != nil && !slices.ContainsFunc(owned, func(key meta.Key) bool { return hasKey(m.revoking, key) })
	if rejoined := m.previous == joinEpoch; !reported && !rejoined {
		return false
	}
	markRevoked.Hit()
	k.release(m.revoking)
	m.revoking, m.revokeBy, m.said = nil, 0, k.change()
	return true
}

// revoke does not wait for the partitions of a deleted topic once they are in nobody's target,
// since a client that never learnt the topic's name may never report on them.
func (k *consumer) revoke(m *subscriber) (changed bool) {
	c := k.group.coordinator
	planned := !k.planning && k.revision == c.revision
	var kept, deleted []meta.Key
	for _, key := range m.assigned {
		switch {
		case hasKey(m.target, key):
			kept = append(kept, key)
		case planned && c.master.State().Deleted(key.Topic):
			deleted = append(deleted, key)
		default:
			m.revoking = append(m.revoking, key)
		}
	}
	k.release(deleted)
	changed, m.assigned = len(kept) < len(m.assigned), kept
	return changed
}

// grant gives nothing from a target that was made for another subscription: a client would read it.
func (k *consumer) grant(m *subscriber) (changed bool) {
	if m.subscribed > k.planned {
		return false
	}
	var free []meta.Key
	for _, key := range m.target {
		if !k.held[key] {
			k.held[key], free = true, append(free, key)
		}
	}
	if m.assigned = union(m.assigned, free); len(m.assigned) < len(m.target) {
		markGrantWaiting.Hit()
	}
	return len(free) > 0
}

// advance gives a member the epoch that goes with what it now holds.
func (k *consumer) advance(m *subscriber) {
	k.epoch = k.epoch.next()
	m.previous, m.epoch, m.stepped = m.epoch, k.epoch, k.change()
}

// startRevoking is due when a member is told its epoch, since it cannot be late before that.
func (k *consumer) startRevoking(id string, told Generation) {
	if m := k.byID[id]; m != nil && m.epoch == told && len(m.revoking) > 0 && m.revokeBy == 0 && !m.fenced {
		m.revokeBy = k.now().Add(m.rebalanceTimeout)
		k.wakeBy(m.revokeBy)
	}
}

// union takes lists that have nothing in common, and leaves them as they are.
func union(a, b []meta.Key) []meta.Key {
	if len(b) == 0 {
		return a
	}
	both := slices.Concat(a, b)
	slices.SortFunc(both, meta.Key.Compare)
	return both
}
