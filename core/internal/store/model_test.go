package store

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/sim/world"
)

// model is the list of words that a store was given. A checkpoint holds all those before it.
type model struct {
	*rig
	log   []modelled
	named int
}

type modelled struct {
	word    string
	segment frame.Segment
	ticket  *Ticket
}

func TestStoreKeepsAPrefixThatHoldsAllItPromised(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{rig: newRig(t, rapid.Uint64().Draw(t, "seed"), world.DiskConfig{Buffered: rapid.Bool().Draw(t, "buffered")})}
		m.checkpoint = func() string { return padded(m.wordsIf(func(modelled) bool { return true }), 3*sector) }
		m.cacheBytes = rapid.SampledFrom([]int64{8 * block, 256 * block}).Draw(t, "cache")
		m.config.SegmentBytes, m.config.Ring = 16*block, rapid.Bool().Draw(t, "ring")
		m.config.Policy = rapid.SampledFrom([]always{{Write: true}, {}, {Sync: true}, {Write: true, Sync: true, Align: 3 * block}}).Draw(t, "policy")
		m.recover(t)
		t.Repeat(map[string]func(*rapid.T){"append": m.add, "append more": m.add, "await": m.await, "run": m.pass,
			"roll": m.tryRoll, "free": m.freeOne, "fail": m.fail, "crash": m.crash})
		m.crash(t)
		for _, id := range m.store.Sealed() {
			require.Equal(t, m.wordsIf(func(e modelled) bool { return e.segment <= id }), m.rescan(id), "segment %d", id)
		}
	})
}

func (m *model) wordsIf(chosen func(modelled) bool) string {
	var all []string
	for _, entry := range m.log {
		if chosen(entry) {
			all = append(all, entry.word)
		}
	}
	return strings.Join(all, " ")
}

func (m *model) add(t *rapid.T) {
	for _, size := range rapid.SliceOfN(rapid.SampledFrom([]int{8, 700, block - atPayload, 3 * block, 17 * block}), 1, 3).Draw(t, "sizes") {
		if err := m.store.Admit(frame.EntryBytes(size)); err != nil {
			require.True(t, errors.Is(err, ErrBusy) || errors.Is(err, ErrFenced), err)
			return
		}
		m.named++
		word := fmt.Sprint(m.named)
		ticket, at := m.store.Append(frame.Entry{Kind: frame.Record}, []byte(padded(word, size)), 1)
		m.log = append(m.log, modelled{word, at.Segment(), ticket})
	}
	m.pass(t)
}

func (m *model) await(t *rapid.T) {
	if len(m.log) == 0 {
		t.Skip()
	}
	ticket, level := m.log[len(m.log)-1].ticket, rapid.SampledFrom([]setting.Level{setting.Written, setting.Synced}).Draw(t, "level")
	m.store.Await(ticket, level)
	require.True(t, m.world.RunUntil(func() bool { return ticket.Reached(level) || m.store.Err() != nil }, 2*awaitedAgeMax))
}

func (m *model) pass(t *rapid.T) {
	until := m.world.Events() + rapid.Uint64Range(0, 12).Draw(t, "events")
	m.world.RunUntil(func() bool { return m.world.Events() >= until }, 2*time.Second)
}

func (m *model) tryRoll(*rapid.T) { _ = m.store.Roll() }

func (m *model) freeOne(t *rapid.T) {
	ids := slices.DeleteFunc(m.store.Sealed(), func(id frame.Segment) bool { return id >= m.store.Checkpointed() })
	if len(ids) == 0 || m.store.Err() != nil {
		t.Skip()
	}
	m.free(rapid.SampledFrom(ids).Draw(t, "segment"))
}

func (m *model) fail(t *rapid.T) {
	m.disk.Inject(rapid.SampledFrom([]world.DiskFault{world.FailedWrite, world.FailedSync}).Draw(t, "fault"), world.Target{})
}

func (m *model) crash(t *rapid.T) {
	m.disk.Calm()
	m.machine.Crash(m.drawCrash(t))
	m.recover(t)
}

func (m *model) drawCrash(t *rapid.T) world.CrashKind {
	m.disk.SetOutcome(rapid.SampledFrom([]world.Outcome{world.KeepSomeSectors, world.GarbleSectors, world.TearWrites,
		world.LoseUnsynced, world.KeepUnsynced}).Draw(t, "outcome"))
	return rapid.SampledFrom([]world.CrashKind{world.PowerLoss, world.KernelPanic, world.ProcessKill}).Draw(t, "crash")
}

// recover lets some attempts be cut short. Whatever one has shown, all later ones must show.
func (m *model) recover(t *rapid.T) {
	for _, events := range rapid.SliceOfN(rapid.Uint64Range(1, 40), 0, 2).Draw(t, "interruptions") {
		kind, struck := m.drawCrash(t), false
		m.world.AfterEvents(events, func() { m.machine.Crash(kind); struck = true })
		m.attempt(t)
		for !struck {
			m.world.After(0, func() {})
			m.settle()
		}
	}
	m.attempt(t)
}

func (m *model) attempt(t *rapid.T) {
	found, err := m.open()
	if !m.process.Alive() {
		return
	}
	require.NoError(t, err)
	got := strings.Fields(words(found.Items))
	require.LessOrEqual(t, len(got), len(m.log), got)
	for i, entry := range m.log {
		if i >= len(got) {
			require.False(t, entry.ticket.Reached(setting.Synced), "%s is lost from %v", entry.word, got)
			continue
		}
		require.Equal(t, entry.word, got[i], got)
		m.log[i].ticket = nil
	}
	m.log = m.log[:len(got)]
	require.NoError(t, m.start())
}
