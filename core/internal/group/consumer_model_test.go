package group

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/meta"
)

// owner is a reader as the model knows it: by what it has been told, and until when that holds.
type owner struct {
	*reader
	until time.Duration
	// pending is the one request whose answer it still waits for.
	pending *reply[BeatReply]
	sentAt  time.Duration
}

// consumerModel lets anything happen to the requests, the answers and the coordinator.
type consumerModel struct {
	*rig
	owners []*owner
	// sent has the heartbeats of which a copy may yet arrive.
	sent  []Beat
	lives int
}

func (m *consumerModel) pick(t *rapid.T) *owner { return rapid.SampledFrom(m.owners).Draw(t, "member") }

func (m *consumerModel) send(o *owner) {
	m.sent = append(m.sent, o.full())
	o.pending, o.sentAt = o.send(o.full()), m.world.Now()
}

func (m *consumerModel) receive(o *owner) {
	if o.pending == nil || !o.pending.arrived {
		return
	}
	if o.hear(o.pending.value); o.pending.value.Err == nil {
		o.until = o.sentAt + DefaultSession
	}
	o.pending = nil
}

func (m *consumerModel) exchange(o *owner) {
	m.send(o)
	m.world.RunFor(2 * planDelay)
	m.receive(o)
}

// replace ends a client's process, with a farewell or without, and starts another.
func (m *consumerModel) replace(o *owner, farewell Generation) {
	if o.abandon(); farewell < 0 {
		beat := o.request
		beat.Generation = farewell
		m.sent = append(m.sent, beat)
		o.send(beat)
	}
	m.lives++
	o.request.Member.ID, o.pending = o.request.From.ClientID+string(rune('A'+m.lives)), nil
}

func (m *consumerModel) actions() map[string]func(*rapid.T) {
	subscriptions := [][]string{{"orders"}, {"clicks"}, {"clicks", "orders"}}
	return map[string]func(*rapid.T){
		"":          func(*rapid.T) { m.check() },
		"send":      func(t *rapid.T) { m.send(m.pick(t)) },
		"receive":   func(t *rapid.T) { m.receive(m.pick(t)) },
		"exchange":  func(t *rapid.T) { m.exchange(m.pick(t)) },
		"release":   func(t *rapid.T) { m.pick(t).release() },
		"subscribe": func(t *rapid.T) { m.pick(t).request.Topics = rapid.SampledFrom(subscriptions).Draw(t, "topics") },
		"replace":   func(t *rapid.T) { m.replace(m.pick(t), Generation(rapid.IntRange(-2, 0).Draw(t, "farewell"))) },
		"everyone": func(*rapid.T) {
			for _, o := range m.owners {
				m.exchange(o)
				m.check()
			}
		},
		"late copy": func(t *rapid.T) {
			if len(m.sent) > 0 {
				m.Beat(rapid.SampledFrom(m.sent).Draw(t, "request"), func(BeatReply) {})
			}
		},
		"wait": func(t *rapid.T) {
			m.world.RunFor(rapid.SampledFrom([]time.Duration{time.Millisecond, holdMax, DefaultSession / 2}).Draw(t, "time"))
		},
		"stall": func(*rapid.T) {
			if m.disk.held = !m.disk.held; !m.disk.held {
				m.disk.release()
			}
		},
		"restart": func(t *rapid.T) {
			if rapid.Bool().Draw(t, "compact") {
				m.compact()
			}
			m.restart()
		},
		"control": func(t *rapid.T) {
			m.control(rapid.SampledFrom([]meta.GroupAction{meta.FreezeGroup, meta.UnfreezeGroup, meta.RebalanceGroup}).Draw(t, "action"))
		},
	}
}

func (m *consumerModel) check() {
	owners := map[meta.Key]string{}
	for _, o := range m.owners {
		for _, key := range o.owned {
			if m.world.Now() < o.until {
				require.Empty(m.t, owners[key], "%s is not the only owner of %v", o.request.Member.ID, key)
				owners[key] = o.request.Member.ID
			}
		}
	}
}

// calm outlasts the sessions of those that have gone.
func (m *consumerModel) calm() {
	m.disk.release()
	m.control(meta.UnfreezeGroup)
	var readers []*reader
	for round := range 20 {
		for _, o := range m.owners {
			o.request.Topics, o.request.RebalanceTimeout = []string{"clicks", "orders"}, rebalanceTimeout
			m.exchange(o)
			m.check()
			if o.release(); round == 0 {
				readers = append(readers, o.reader)
			}
		}
		m.world.RunFor(DefaultSession / 10)
	}
	require.Equal(m.t, []int{2, 3, 3}, slices.Sorted(slices.Values(counts(readers...))))
	m.requireState(Stable, len(readers))
	require.Zero(m.t, m.memory.queued)
}

func TestNoPartitionHasTwoOwnersAndInTheEndEachHasOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &consumerModel{rig: newRig(t)}
		for _, name := range []string{"ann", "bob", "cat"} {
			o := &owner{reader: m.reader(name, "orders")}
			o.request.RebalanceTimeout = rapid.SampledFrom([]time.Duration{holdMax / 2, rebalanceTimeout}).Draw(t, "rebalance timeout")
			o.request.Member.Instance = rapid.SampledFrom([]string{"", name}).Draw(t, "instance")
			m.owners = append(m.owners, o)
		}
		t.Repeat(m.actions())
		m.calm()
	})
}
