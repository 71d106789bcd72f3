package trial

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/sim/world"
)

// Speed is what happened in a span of time without a fault.
type Speed struct {
	Span time.Duration
	// Offered were due in the span, and Acked were acknowledged in it.
	Offered, Acked Amount
	// P50, P99 and Worst are the latencies of the offered records, from when each was due.
	P50, P99, Worst time.Duration
	// Unanswered records had no ack when as long again had passed. That wait counts as their latency.
	Unanswered int64

	Syncs, CapSyncs int64
	// Puts went to the tier.
	Puts int64
	// StoreBytes is what the store wrote, with its headers and padding.
	StoreBytes int64
	// DriveBytes is what all the drives wrote, with mirrors and parity.
	DriveBytes int64
	// FileBytes is all that the broker wrote, and FullStripeBytes how much of it made whole stripes.
	FileBytes, FullStripeBytes int64
}

// Amount is some records and the bytes of their values.
type Amount struct{ Records, Bytes int64 }

func (a *Amount) add(batch sent) { a.Records, a.Bytes = a.Records+batch.records, a.Bytes+batch.bytes }

// Measure runs the workload without a fault, on a whole array or on one that is rebuilding.
func Measure(setup Setup, rebuilding bool) (speed Speed, err error) {
	run := setup.Option.Tier.Stretch(setup.Scenario.Run)
	b := newBench(setup, run.Seed)
	defer b.closeAndCatch(&err)
	if err := b.prepare(); err != nil {
		return Speed{}, err
	}
	if rebuilding {
		b.failMember()
		b.disk.ReplaceFailedMembers()
	}
	p := b.produce(setup.Scenario.Workload.Arrivals.FromStart(b.world.Rand("arrivals")))
	b.follow()
	b.world.RunFor(run.Warmup)
	from, before := b.world.Now(), b.counters()
	b.world.RunFor(run.Measure)
	to, due := b.world.Now(), len(p.batches)
	speed = b.counters().since(before)

	// The traffic goes on, so that the last batches wait no longer and no shorter than the others.
	b.world.RunUntil(func() bool { return p.answered >= due }, run.Measure)
	speed.time(p.batches[:due], from, to, b.world.Now())
	return speed, b.err
}

type counters struct {
	store  core.StoreStatus
	disk   world.DiskStats
	bucket world.BucketStats
}

func (b *bench) counters() counters {
	c := counters{store: b.node.Status().Directories[0].Stores[0], disk: b.disk.Stats()}
	if b.bucket != nil {
		c.bucket = b.bucket.Stats()
	}
	return c
}

func (c counters) since(before counters) Speed {
	return Speed{
		Syncs: c.store.Syncs - before.store.Syncs, CapSyncs: c.store.CapSyncs - before.store.CapSyncs,
		Puts:            c.bucket.Puts - before.bucket.Puts,
		StoreBytes:      c.store.WrittenBytes - before.store.WrittenBytes,
		DriveBytes:      c.disk.MemberBytesWritten - before.disk.MemberBytesWritten,
		FileBytes:       c.disk.BytesWritten - before.disk.BytesWritten,
		FullStripeBytes: c.disk.FullStripeBytes - before.disk.FullStripeBytes,
	}
}

type wait struct {
	latency time.Duration
	records int64
}

func (s *Speed) time(batches []sent, from, to, end time.Duration) {
	s.Span = to - from
	var waits []wait
	for _, batch := range batches {
		if batch.ackedAt > from && batch.ackedAt <= to {
			s.Acked.add(batch)
		}
		if batch.due <= from {
			continue
		}
		s.Offered.add(batch)
		waits = append(waits, wait{cmp.Or(batch.ackedAt, end) - batch.due, batch.records})
		if batch.ackedAt == 0 {
			s.Unanswered += batch.records
		}
	}
	slices.SortFunc(waits, func(a, b wait) int { return cmp.Compare(a.latency, b.latency) })
	var quicker int64
	for _, w := range waits {
		if quicker*2 < s.Offered.Records {
			s.P50 = w.latency
		}
		if quicker*100 < s.Offered.Records*99 {
			s.P99 = w.latency
		}
		s.Worst, quicker = w.latency, quicker+w.records
	}
}
