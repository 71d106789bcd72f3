package flow

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

const (
	// burst is how long a rate that goes unused is saved up.
	burst = 250 * time.Millisecond
	// slice is how much of a rate one reply may take, beyond its first batch.
	slice = 100 * time.Millisecond
	// waitMax keeps a wait at a rate of almost nothing from overflowing.
	waitMax = time.Hour
)

// bucket is a rate with a queue. Each taker is promised the next bytes, and its turn comes when the
// bucket has earned all that was promised before. So takers are served in order without being
// listed, and one that takes more or less than its promise moves all the later turns.
type bucket struct {
	// rate is in bytes a second.
	rate             float64
	earned, promised float64
	at               env.Instant

	// used and contended are about the time since the last tick.
	used      int64
	contended bool
}

func newBucket(rate float64, now env.Instant) *bucket {
	b := &bucket{rate: rate, at: now}
	b.earned = b.over(burst)
	return b
}

// over rounds its product, which some processors would otherwise fuse with a sum.
func (b *bucket) over(d time.Duration) float64 { return float64(b.rate * d.Seconds()) }

func (b *bucket) earn(now env.Instant) {
	b.earned, b.at = min(b.earned+b.over(now.Sub(b.at)), b.promised+b.over(burst)), now
}

func (b *bucket) setRate(rate float64, now env.Instant) {
	b.earn(now)
	b.rate = rate
}

// promise returns the taker's place in the queue.
func (b *bucket) promise(bytes int, now env.Instant) (place float64) {
	b.earn(now)
	place, b.promised = b.promised, b.promised+float64(bytes)
	return place
}

// wait is how long it is until a place is reached, if all before it take what they were promised.
func (b *bucket) wait(place float64, now env.Instant) time.Duration {
	if b.earn(now); b.earned >= place {
		return 0
	}
	b.contended = true
	return time.Duration(min((place-b.earned)/b.rate, waitMax.Seconds())*float64(time.Second)) + time.Microsecond
}

// settle ends a promise.
func (b *bucket) settle(promised, taken int, now env.Instant) {
	b.earn(now)
	b.earned += float64(promised - taken)
	b.used += int64(taken)
}

// full means that a new bucket would be no different.
func (b *bucket) full(now env.Instant) bool {
	b.earn(now)
	return b.earned >= b.promised+b.over(burst)
}
