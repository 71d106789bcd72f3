package network

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
)

func TestASizeClassFitsClosely(t *testing.T) {
	previous, previousBytes := classFor(1)
	for previousBytes <= math.MaxInt32 {
		class, bytes := classFor(previousBytes + 1)
		require.Equal(t, previous+1, class)
		require.LessOrEqual(t, bytes-previousBytes, bytes/5)
		same, sameBytes := classFor(bytes)
		require.Equal(t, [2]int{int(class), bytes}, [2]int{int(same), sameBytes})
		previous, previousBytes = class, bytes
	}
	require.EqualValues(t, classCount-1, previous)
}

// holder plays a connection's reader and the core.
type holder struct {
	conn    conn
	frames  []*frame
	waiting bool
}

func (h *holder) keep(f *frame) {
	if f != nil {
		f.prepare(&h.conn)
		h.frames = append(h.frames, f)
	}
}

func (h *holder) settle() {
	h.waiting = false
	h.keep(h.conn.endpoint.budget.settle(&h.conn.account))
}

func TestTheBudgetKeepsItsLimitsAndNeverDeadlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := env.Limits{MemoryBytes: 10_000, AllowanceBytes: rapid.IntRange(0, 700).Draw(t, "allowance"), Unreleased: 4}
		b, holders := &budget{limits: limits}, make([]*holder, 4)
		for i := range holders {
			holders[i] = &holder{conn: conn{endpoint: &endpoint{budget: b}}}
		}
		pick := func(t *rapid.T) *holder { return holders[rapid.IntRange(0, len(holders)-1).Draw(t, "holder")] }
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(t *rapid.T) {
				if h := pick(t); !h.waiting {
					cost := rapid.IntRange(env.HeadBytes, limits.MemoryBytes).Draw(t, "cost")
					f := b.claim(&h.conn.account, cost-rapid.IntRange(0, cost-env.HeadBytes).Draw(t, "overhead"), cost)
					h.keep(f)
					h.waiting = f == nil
				}
			},
			"release": func(t *rapid.T) {
				if h := pick(t); len(h.frames) > 0 {
					i := rapid.IntRange(0, len(h.frames)-1).Draw(t, "frame")
					h.frames[i].release()
					h.frames = slices.Delete(h.frames, i, i+1)
				}
			},
			"give up": func(t *rapid.T) { pick(t).settle() },
			"":        func(t *rapid.T) { checkBudget(t, b, holders) },
		})
	})
}

func checkBudget(t *rapid.T, b *budget, holders []*holder) {
	bufferBytes, frames, waiters := b.pool.bytes, 0, 0
	for _, h := range holders {
		if h.conn.account.granted.Load() != nil {
			h.settle()
		}
		var shared, sharedBytes, allowanceBytes int
		for _, f := range h.frames {
			require.Len(t, f.buffer, f.price.bufferBytes)
			if f.shared {
				shared, sharedBytes = shared+1, sharedBytes+len(f.buffer)
			} else {
				allowanceBytes += len(f.buffer)
			}
		}
		require.LessOrEqual(t, len(h.frames), b.limits.Unreleased)
		require.LessOrEqual(t, allowanceBytes, b.limits.AllowanceBytes)
		require.True(t, shared <= 1 || sharedBytes <= b.limits.MemoryBytes/4)
		bufferBytes, frames = bufferBytes+sharedBytes, frames+len(h.frames)
		if h.waiting {
			waiters++
		}
	}
	require.LessOrEqual(t, bufferBytes, b.limits.MemoryBytes, "buffers in use and idle")
	require.True(t, frames > 0 || waiters == 0, "a claim waits although nothing is held")
	require.Equal(t, b.queue.Len() > 0, b.contended.Load())
}

func TestAReleasedBufferIsUsedAgain(t *testing.T) {
	b := &budget{limits: roomy}
	c := &conn{endpoint: &endpoint{budget: b}}
	require.Zero(t, testing.AllocsPerRun(100, func() {
		for _, size := range []int{10, 1_000_000} {
			f := b.claim(&c.account, size, size)
			f.prepare(c)
			f.release()
		}
	}))
}
