// Package measure holds what a node counts, and the short history of it from which charts are drawn.
//
// Counts are plain integers that only the loop changes. Whoever reads them elsewhere is given a copy.
package measure

import (
	"slices"
	"time"
)

const us, ms = time.Microsecond, time.Millisecond

// Bounds has the longest duration of each bucket of a Histogram but the last, which has no limit.
var Bounds = [...]time.Duration{
	20 * us, 50 * us, 100 * us, 200 * us, 300 * us, 500 * us,
	1 * ms, 2 * ms, 3 * ms, 5 * ms, 10 * ms, 20 * ms, 30 * ms, 50 * ms, 100 * ms, 200 * ms, 300 * ms, 500 * ms,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
}

// Histogram counts durations. Those of different nodes can be added up, which quantiles cannot.
type Histogram struct {
	Counts [len(Bounds) + 1]int64
	// Seconds is their sum. In nanoseconds, a busy broker's would overflow within months.
	Seconds float64
}

// Observe counts one duration.
func (h *Histogram) Observe(d time.Duration) {
	bucket, _ := slices.BinarySearch(Bounds[:], d)
	h.Counts[bucket]++
	h.Seconds += d.Seconds()
}

// Count is how many durations there are.
func (h *Histogram) Count() (count int64) {
	for _, in := range h.Counts {
		count += in
	}
	return count
}

// Quantile takes the durations in a bucket to be evenly spread. It is zero if there are none.
func (h *Histogram) Quantile(q float64) time.Duration {
	rank, lower := q*float64(h.Count()), time.Duration(0)
	if rank == 0 {
		return 0
	}
	for i, upper := range Bounds {
		in := float64(h.Counts[i])
		if rank <= in {
			return lower + time.Duration(float64(upper-lower)*rank/in)
		}
		rank, lower = rank-in, upper
	}
	return lower
}

func (h *Histogram) add(other *Histogram, sign int64) {
	for i, in := range other.Counts {
		h.Counts[i] += sign * in
	}
	h.Seconds += float64(sign) * other.Seconds
}
