// Package env is everything that the deterministic core may ask of the world.
//
// The core runs on one logical thread, the loop. It calls these interfaces only from the
// loop, and no call blocks. A driver reports the outcome by running the given function on
// the loop, exactly once, and never before the call that submitted the work has returned.
//
// Production and simulation differ only in the drivers behind these interfaces.
package env

import (
	"log/slog"
	"time"
)

// Env holds the drivers that a node has one of. Disks and object stores are passed apart.
type Env struct {
	Clock   Clock
	Rand    Rand
	Workers Workers
	Network Network
	Tasks   *Tasks
	Log     *slog.Logger
}

// Instant is a reading of a monotonic clock. It means nothing outside one process.
type Instant time.Duration

// Add returns the instant d later.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }

// Clock tells the time and runs timers.
type Clock interface {
	// Now never goes back. Use it for every duration.
	Now() Instant
	// Wall is the calendar time. It may step in either direction.
	Wall() time.Time
	// After runs fire on the loop once d has passed. With d <= 0 it runs after the events
	// that the loop has already taken, in the order of the calls, which lets the core act
	// once on a whole batch of events.
	After(d time.Duration, fire func()) Timer
}

// Timer is a pending call from a Clock.
type Timer interface {
	// Stop guarantees that the call does not happen later. It may be called at any time.
	Stop()
}

// Rand is the core's only source of randomness. It is a math/rand/v2 Source.
type Rand interface {
	Uint64() uint64
}

// Workers runs functions that cost CPU away from the loop.
type Workers interface {
	// Run calls work on any thread and then done on the loop. Until then the loop must leave
	// alone whatever work writes, and must not change what it reads.
	Run(work, done func())
}
