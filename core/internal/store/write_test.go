package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func deciding(decision always) func(*Config) { return func(c *Config) { c.Policy = decision } }

func capped(t *testing.T, text string) func(*Config) {
	limit, err := flush.NoCap().With(text)
	require.NoError(t, err)
	return func(c *Config) { c.Cap = limit }
}

func TestAckWaitsForItsOwnSync(t *testing.T) {
	r := started(t, deciding(always{Write: true, Sync: true}))
	r.disk.HoldSyncs()
	early := r.write("early")
	late := r.write("late") // written while the first sync is in flight
	r.disk.ReleaseOneSync()
	r.settle()
	require.True(t, early.Reached(setting.Synced))
	require.True(t, late.Reached(setting.Written))
	require.False(t, late.Reached(setting.Synced))

	r.machine.CutPower(world.LoseUnsynced)
	r.disk.ReleaseSyncs()
	require.Equal(t, "checkpoint early", r.restart())
}

func TestEntriesThatArriveTogetherShareAWriteAndASync(t *testing.T) {
	r := started(t)
	before := r.store.Stats()
	for range 100 {
		ticket, _ := r.append("entry")
		r.store.Await(ticket, setting.Synced)
	}
	r.settle()
	require.Equal(t, before.Writes+1, r.store.Stats().Writes)
	require.Equal(t, before.Syncs+1, r.store.Stats().Syncs)
}

func TestAcksWaitAtTheCapUntilASync(t *testing.T) {
	for _, limit := range []string{"records=20", "bytes=2000"} {
		t.Run(limit, func(t *testing.T) {
			r := started(t, capped(t, limit))
			r.disk.HoldSyncs()
			require.True(t, r.store.Expose(r.write("first"), 10, 1000))
			require.True(t, r.store.Expose(r.write("second"), 10, 1000))
			third := r.write("third")
			require.False(t, r.store.Expose(third, 1, 1))

			r.disk.ReleaseSyncs()
			r.settle()
			require.True(t, third.Reached(setting.Synced))
			require.Zero(t, r.store.Stats().Exposed)
			require.Positive(t, r.store.Stats().CapSyncs)
		})
	}
}

func TestAcksWaitOnceExposureIsTooOld(t *testing.T) {
	r := started(t, capped(t, "age=1s"))
	r.disk.HoldSyncs()
	require.True(t, r.store.Expose(r.write("first"), 1, 5))
	r.world.RunFor(900 * time.Millisecond)
	require.True(t, r.store.Expose(r.write("in-time"), 1, 5))
	require.False(t, r.store.Expose(r.write("too-late"), 1, 5))
}

func TestBatchLargerThanTheCapIsAcknowledgedOnceSynced(t *testing.T) {
	r := started(t, capped(t, "records=10"), deciding(always{}))
	ticket, _ := r.append("large")
	require.False(t, r.store.Expose(ticket, 11, 5))
	r.settle()
	require.True(t, ticket.Reached(setting.Synced))
	require.True(t, r.store.Expose(ticket, 11, 5))
	require.Zero(t, r.store.Stats().Exposed)
}

func TestPolicyThatDoesNothingCannotBreakTheBound(t *testing.T) {
	for _, idle := range []always{{}, {Align: units.GiB}} {
		r := started(t, capped(t, "age=1s"), deciding(idle))
		ticket, _ := r.append("entry")
		require.True(t, r.store.Expose(ticket, 1, 5))
		r.world.RunFor(499 * time.Millisecond)
		require.False(t, ticket.Reached(setting.Written))
		r.settle()
		r.machine.CutPower(world.LoseUnsynced)
		require.Equal(t, "checkpoint entry", r.restart())
	}
}

func TestPolicyCannotKeepAnAckWaitingForEver(t *testing.T) {
	r := started(t, deciding(always{}))
	ticket, _ := r.append("entry")
	r.store.Await(ticket, setting.Written)
	r.world.RunFor(awaitedAgeMax + moment)
	require.True(t, ticket.Reached(setting.Written))
	require.False(t, ticket.Reached(setting.Synced))
}

func TestSyncWithinOverridesThePolicy(t *testing.T) {
	r := started(t, deciding(always{}))
	r.store.SyncWithin(moment + moment/2)
	ticket := r.write("entry")
	require.False(t, ticket.Reached(setting.Written))
	r.settle()
	require.True(t, ticket.Reached(setting.Synced))
}

func TestDegradedArrayTightensTheCap(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{RAID: world.RAID{Level: env.RAID1, Members: 2}})
	capped(t, "records=100")(&r.config)
	r.restart()
	r.disk.HoldSyncs()
	require.True(t, r.store.Expose(r.write("whole"), 24, 5))
	r.disk.FailMember(0)
	require.True(t, r.store.Expose(r.write("quarter"), 1, 5))
	require.False(t, r.store.Expose(r.write("more"), 1, 5))
}

func TestAlignedWritesHoldBackAPartialStripeUntilItIsNeeded(t *testing.T) {
	const stripe = 4 * block
	r := started(t, deciding(always{Write: true, Align: stripe}))
	inside := r.write(padded("inside", block))
	require.False(t, inside.Reached(setting.Written))
	across := r.write(padded("across", 3*block))
	require.True(t, inside.Reached(setting.Written))
	require.False(t, across.Reached(setting.Written))
	require.EqualValues(t, stripe, r.store.Stats().WrittenBytes)

	r.store.Await(across, setting.Synced)
	r.settle()
	require.Equal(t, across.end().Offset(), r.store.Stats().WrittenBytes, "no block is written twice")
	r.machine.CutPower(world.LoseUnsynced)
	require.Equal(t, "checkpoint inside across", r.restart())
}

func TestAlignedWritesEndOnTheArraysStripesWhereverTheFileBegins(t *testing.T) {
	const stripe = 4 * block
	r := newRig(t, 1, world.DiskConfig{RAID: world.RAID{Level: env.RAID5, Members: 5, ChunkBytes: block, Scattered: true}})
	r.config.Policy = always{Write: true, Align: stripe}
	r.restart()
	shift := r.store.file.StripeOffset()
	require.NotZero(t, shift)
	for range 3 {
		r.write(padded("more", 3*block))
	}
	require.Greater(t, r.store.issued.Offset(), int64(stripe))
	require.Zero(t, (r.store.issued.Offset()+shift)%stripe)
}

func TestFullBuffersPushBack(t *testing.T) {
	r := started(t, deciding(always{}))
	r.disk.HoldWrites()
	r.write(padded("writing", 8*block))
	r.write(padded("filled", 8*block))
	require.ErrorIs(t, r.store.Admit(8), ErrBusy)
	r.disk.ReleaseWrites()
	r.settle()
	require.NoError(t, r.store.Admit(8))
}

func TestFailedWriteOrSyncFencesForGood(t *testing.T) {
	for _, fault := range []world.DiskFault{world.FailedWrite, world.FailedSync} {
		t.Run(fault.String(), func(t *testing.T) {
			r := started(t)
			r.sync("safe")
			r.disk.Inject(fault, world.Target{})
			doomed, _ := r.append("doomed")
			require.ErrorIs(t, r.run(r.store.Drain), world.ErrIO)

			before := r.disk.Stats()
			r.store.Await(doomed, setting.Synced)
			r.world.RunFor(time.Minute)
			require.False(t, doomed.Reached(setting.Synced))
			require.False(t, r.store.Expose(doomed, 1, 1))
			require.ErrorIs(t, r.store.Admit(8), ErrFenced)
			require.ErrorIs(t, r.run(r.store.Close), ErrFenced)
			require.Equal(t, before, r.disk.Stats(), "nothing is tried again")

			r.machine.CutPower(world.LoseUnsynced)
			require.Equal(t, "checkpoint safe", r.restart())
		})
	}
}

func TestTailCacheServesRecentEntriesWithinItsLimit(t *testing.T) {
	r := newRig(t, 1, world.DiskConfig{})
	r.cacheBytes = 16 * block
	r.restart()
	cached := func(start frame.Position, size int) ([]byte, *Chunk) {
		return r.store.Cached(start.Add(frame.HeaderBytes+frame.EntryHeaderBytes), size)
	}
	first := r.sync("first")
	pinned, chunk := cached(first, len("first"))
	require.True(t, chunk.Pin())
	for i := range 50 {
		word := fmt.Sprint("entry", i)
		data, _ := cached(r.sync(word), len(word))
		require.Equal(t, word, string(data))
		require.LessOrEqual(t, r.config.Cache.Held(), r.cacheBytes)
	}
	gone, _ := cached(first, len("first"))
	require.Nil(t, gone)
	require.Equal(t, "first", string(pinned))
	chunk.Release()
}

// The simulated disk's own copying is part of what this measures.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{256, 16 * units.KiB} {
		b.Run(units.Bytes(size).String(), func(b *testing.B) {
			r := newRig(b, 1, world.DiskConfig{})
			r.config.Ring, r.config.SegmentBytes, r.config.BufferBytes, r.cacheBytes = true, 16*units.MiB, units.MiB, 8*units.MiB
			r.restart()
			payload := make([]byte, size)
			admitted := func() bool { return r.store.Admit(frame.EntryBytes(size)) == nil }
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				if !admitted() {
					require.True(b, r.world.RunUntil(admitted, time.Minute))
				}
				r.store.Append(frame.Entry{Kind: frame.Batch}, payload, 1)
			}
		})
	}
}
