package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

const (
	// holdMax bounds how long a heartbeat keeps the commits behind it on its connection waiting.
	holdMax = time.Second
	// After each roster a group rests a millisecond for this many bytes of it, and gathers its changes.
	rosterBytesPerRest = 8 << 10
)

var (
	markStepWaitsOnTier = cover.New("group: a consumer's step waits for the tier")
	markHeldTooLong     = cover.New("group: a heartbeat gives up waiting for the disk or the tier")
)

// version counts a group's changes since it was loaded.
type version uint64

// saver is the part of a consumer group that tells members nothing until it is safe: synced, and
// in a cluster in the tier's copy too. So whoever coordinates the group next, even after a
// failover, knows of every partition that any member has been given.
type saver struct {
	// Each of these is no later than the one before it.
	latest, written, synced, copied version
	writing, copying                bool
	// waiting is in order of arrival.
	waiting []heldBeat
}

// heldBeat is an answer that may not be safe yet.
type heldBeat struct {
	done  func(BeatReply)
	reply BeatReply
	// The reply needs one version to be safe, and what the member has said another.
	needs, said version
	// has is the member's epoch if the reply would change that, and otherwise joinEpoch.
	has Generation
	due env.Instant
}

func (k *consumer) change() version {
	k.latest++
	return k.latest
}

func (k *consumer) safe() version {
	if k.group.coordinator.mayRewind() {
		return k.copied
	}
	return k.synced
}

func (k *consumer) flush() {
	if k.writing || k.stopped || k.written == k.latest {
		return
	}
	g, written := k.group, k.latest
	k.writing, k.written = true, written
	g.write(record{kind: kindConsumers, consumers: consumerRoster{epoch: k.epoch, forced: g.forced, members: k.list}})
	g.whenSynced(func(err *kerr.Error) {
		if err != nil || k.stopped {
			return
		}
		k.synced = written
		k.answerSafe()
		g.coordinator.env.Clock.After(time.Duration(len(g.roster)/rosterBytesPerRest)*time.Millisecond, func() {
			k.writing = false
			k.flush()
		})
	})
}

func (k *consumer) copyToTier() {
	c, synced := k.group.coordinator, k.synced
	if k.copying || k.copied == synced || len(k.waiting) == 0 || !c.mayRewind() {
		return
	}
	markStepWaitsOnTier.Hit()
	k.copying = true
	c.tier.Save(func() {
		defer c.deliver()
		if k.copying = false; !k.stopped && c.isCurrent(k.group.partition.index) {
			k.copied = synced
			k.answerSafe()
		}
	})
}

func (k *consumer) hold(held heldBeat) {
	c := k.group.coordinator
	switch {
	case held.needs <= k.safe():
		k.tell(held.done, held.reply)
	case c.checkQueue() != nil:
		k.tell(held.done, k.stopgap(held))
	default:
		held.due = k.now().Add(holdMax)
		c.memory.queued += waiterBytes
		k.waiting = append(k.waiting, held)
		k.wakeBy(held.due)
		k.copyToTier()
	}
}

func (k *consumer) tell(done func(BeatReply), reply BeatReply) {
	k.startRevoking(reply.MemberID, reply.Epoch)
	answer(k.group.coordinator, done, reply)
}

func (k *consumer) answerSafe() {
	safe := k.safe()
	k.answerHeld(func(held heldBeat) (BeatReply, bool) { return held.reply, held.needs <= safe })
	k.copyToTier()
}

func (k *consumer) giveUpWaiting(now env.Instant) {
	k.answerHeld(func(held heldBeat) (BeatReply, bool) {
		if held.due > now {
			return BeatReply{}, false
		}
		return k.stopgap(held), true
	})
	if len(k.waiting) > 0 {
		k.wakeBy(k.waiting[0].due)
	}
}

// stopgap leaves a member as it is, unless it must repeat what it has said, as an error makes it do.
func (k *consumer) stopgap(held heldBeat) BeatReply {
	markHeldTooLong.Hit()
	if held.has == joinEpoch || held.said > k.safe() {
		return BeatReply{Err: kerr.CoordinatorLoadInProgress, Reason: "the change is waiting for the broker's disk or for the tier"}
	}
	return BeatReply{MemberID: held.reply.MemberID, Epoch: held.has, Interval: promptInterval}
}

func (k *consumer) answerHeld(decide func(heldBeat) (reply BeatReply, now bool)) {
	k.waiting = slices.DeleteFunc(k.waiting, func(held heldBeat) bool {
		reply, now := decide(held)
		if now {
			k.group.coordinator.memory.queued -= waiterBytes
			k.tell(held.done, reply)
		}
		return now
	})
	if len(k.waiting) == 0 {
		k.waiting = nil
	}
}
