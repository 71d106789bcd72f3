// Package flush decides when a store writes its buffer and when it syncs.
//
// A policy can cost speed but cannot break a promise. Whatever it says, the store writes
// when its buffer is full, and writes and syncs at the exposure cap, at half the cap's age,
// and for any ack or offset reservation that waits for a sync.
package flush

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// Policy is asked after every batch of arrivals, after every write and sync, and when its
// timer ends. Each store has a Policy of its own, which may keep state. It must be
// deterministic: no clock, goroutine or randomness of its own.
type Policy interface {
	Decide(Status) Decision
}

// Status is what a store knows when it asks.
type Status struct {
	Now env.Instant
	// Buffered has arrived, and no write of it has begun.
	Buffered Load
	// Unsynced has arrived, and no sync that covers it has begun. It includes Buffered.
	Unsynced Load
	// Exposed has been acknowledged or shown and is not synced: a power cut now would lose it.
	Exposed Load
	// Arrived counts all that has arrived since the store opened, when its Since was taken.
	Arrived Load
	// Cap is the bound on Exposed that is in force, tightened if the array is degraded.
	Cap Cap
	// Awaited means that an ack is waiting for something in Buffered to be written.
	Awaited bool
	// Writing and Syncing mean that one is in flight. There is never more than one of each.
	Writing, Syncing bool
	// WriteLatency and SyncLatency are moving averages, zero until the first has completed.
	WriteLatency, SyncLatency time.Duration
	// BufferBytes is the size of Buffered at which the store writes on its own.
	BufferBytes int64
	Array       env.Array
}

// Load is an amount of data.
type Load struct {
	Records int64
	Bytes   int64
	// Since is when the oldest of it arrived. It means nothing if Bytes is zero.
	Since env.Instant
}

// Age is how long the oldest of the load has been there, or zero if there is none.
func (l Load) Age(now env.Instant) time.Duration {
	if l.Bytes == 0 {
		return 0
	}
	return now.Sub(l.Since)
}

// Decision is what a policy wants now.
type Decision struct {
	// Write asks that Buffered be written, if no write is in flight.
	Write bool
	// Align, a multiple of env.BlockBytes, makes writes end at a multiple of it within the
	// segment file. What lies beyond stays in the buffer until more arrives, Align is dropped
	// or the store needs it written.
	Align int64
	// Sync asks that all that has arrived be written and then synced. The store sees that
	// through, so there is no need to ask again. With Align, it covers what has been written.
	Sync bool
	// Wake, if positive, has the policy asked again after that long at the latest.
	Wake time.Duration
}
