package group

import (
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/meta"
)

// reader is a client of the consumer protocol. It takes what it is given at once, and gives up
// the rest when it is made to release.
type reader struct {
	rig     *rig
	request Beat
	// owned is what it reads, and told what it was last assigned.
	owned, told []meta.Key
	// lost has each partition that it has stopped reading.
	lost []meta.Key
}

func (r *rig) reader(name string, topics ...string) *reader {
	return &reader{rig: r, request: Beat{Caller: Caller{Group: billing, Member: Identity{ID: name}},
		From: Reader{"User:" + name, name, "10.0.0.1"}, RebalanceTimeout: rebalanceTimeout, Topics: topics}}
}

func (m *reader) full() Beat {
	beat := m.request
	beat.Owned = append([]meta.Key{}, m.owned...)
	return beat
}

// send does not let the reader see the answer.
func (m *reader) send(beat Beat) *reply[BeatReply] {
	return ask(m.rig, func(done func(BeatReply)) { m.rig.Beat(beat, done) })
}

func (m *reader) hear(beaten BeatReply) {
	switch beaten.Err {
	case nil:
		if m.request.Generation = beaten.Epoch; beaten.Assigns {
			m.told = beaten.Assigned
			m.owned = union(m.owned, slices.DeleteFunc(slices.Clone(m.told), func(key meta.Key) bool { return hasKey(m.owned, key) }))
		}
	case kerr.FencedMemberEpoch, kerr.UnknownMemberID:
		m.abandon()
	}
}

func (m *reader) beat() *kerr.Error {
	m.rig.t.Helper()
	beaten := m.send(m.full()).wait()
	m.hear(beaten)
	return beaten.Err
}

func (m *reader) release() {
	for _, key := range m.owned {
		if !hasKey(m.told, key) {
			m.lost = append(m.lost, key)
		}
	}
	m.owned = m.told
}

func (m *reader) abandon() {
	m.told, m.request.Generation = nil, joinEpoch
	m.release()
}

func (m *reader) leave(epoch Generation) {
	m.abandon()
	beat := m.request
	beat.Generation = epoch
	require.Nil(m.rig.t, m.send(beat).wait().Err)
}

// settle has the readers do as they are told for as many rounds as any rebalance takes.
func (r *rig) settle(readers ...*reader) {
	r.t.Helper()
	for range 5 {
		for _, m := range readers {
			require.Nil(r.t, m.beat())
			m.release()
		}
		r.world.RunFor(promptInterval)
	}
}

// pass lets time pass while the readers send heartbeats, and release nothing.
func (r *rig) pass(d time.Duration, readers ...*reader) {
	for ; d > 0; d -= 5 * time.Second {
		r.world.RunFor(min(d, 5*time.Second))
		for _, m := range readers {
			_ = m.beat()
		}
	}
}

func (r *rig) readerPair() (ann, bob *reader) {
	ann, bob = r.reader("ann", "orders"), r.reader("bob", "orders")
	r.settle(ann, bob)
	return ann, bob
}

func counts(readers ...*reader) (owned []int) {
	for _, m := range readers {
		owned = append(owned, len(m.owned))
	}
	return owned
}

func (r *rig) control(action meta.GroupAction) {
	r.command(meta.Command{ControlGroup: &meta.ControlGroup{Group: billing, Action: action}})
}
