package rig

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/flush"
)

// Cut is the count after one power cut.
type Cut struct {
	// Acknowledged counts the acks since the previous cut.
	Acknowledged int64 `json:"acknowledged"`
	// Lost counts the records that were acknowledged, at any time, and that this cut made
	// unreadable at their offset.
	Lost int64 `json:"lost"`
	// OverCap means that Lost is more than the cap allows, in records, bytes or age.
	OverCap bool `json:"over_cap"`
	// Unreported counts those of Lost that no ledger entry accounts for.
	Unreported int64 `json:"unreported"`
	// Misreported counts the readable records that lie within a ledger entry.
	Misreported int64 `json:"misreported"`
	// Reused counts the acks that gave an offset which an earlier ack had given.
	Reused int64 `json:"reused"`
	// Garbled counts the records read back that were never sent.
	Garbled int64 `json:"garbled"`
	// Failure is why the broker did not serve the topic after the cut, if it did not. All of
	// Acknowledged then counts as Lost.
	Failure string `json:"failure,omitempty"`
}

// Kept reports whether the cut broke none of Sluice's promises.
func (c Cut) Kept() bool {
	return !c.OverCap && c.Unreported+c.Misreported+c.Reused+c.Garbled == 0 && c.Failure == ""
}

type place struct {
	partition int32
	offset    int64
}

// receipt is an ack as the producer saw it.
type receipt struct {
	number             number
	sent, acknowledged time.Time
}

// findings is what a restarted broker gave back.
type findings struct {
	records map[place]number
	ledger  []core.Loss
}

// books holds all that the producer was told on one data directory. It takes nothing from the
// broker's files or counters.
type books struct {
	mutex sync.Mutex
	sent  number
	// given is every offset that an ack has named.
	given map[place]bool
	open  period
}

// period is what happened between two cuts.
type period struct {
	// owed is the acknowledged records that no earlier cut has lost.
	owed                 map[place]receipt
	acknowledged, reused int64
}

func newBooks() *books {
	return &books{given: map[place]bool{}, open: period{owed: map[place]receipt{}}}
}

func (b *books) next() number {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.sent++
	return b.sent
}

func (b *books) acknowledge(at place, r receipt) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.given[at] {
		b.open.reused++
	}
	b.given[at], b.open.owed[at] = true, r
	b.open.acknowledged++
}

// close ends the period at a cut.
func (b *books) close() period {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	closed := b.open
	b.open = period{owed: map[place]receipt{}}
	return closed
}

// settle counts what a period's cut lost. The records that survived are owed in the next one.
func (b *books) settle(closed period, found findings, limit flush.Cap, recordBytes int64) Cut {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	// The acks since the restart show whether this cut made the broker forget its offsets.
	cut := Cut{Acknowledged: closed.acknowledged, Reused: closed.reused + b.open.reused}
	b.open.reused = 0

	var lost []receipt
	claimed := make([]int64, len(found.ledger))
	for at, r := range closed.owed {
		if found.records[at] == r.number {
			b.open.owed[at] = r
			continue
		}
		lost = append(lost, r)
		if entry := found.entryOver(at); entry >= 0 && claimed[entry] < found.ledger[entry].RecordsMax {
			claimed[entry]++
		} else {
			cut.Unreported++
		}
	}
	cut.Lost = int64(len(lost))
	cut.OverCap = cut.Lost > limit.Records || cut.Lost*recordBytes > limit.Bytes || ackSpan(lost) > limit.Age

	for at, n := range found.records {
		if n == 0 || n > b.sent {
			cut.Garbled++
		}
		if found.entryOver(at) >= 0 {
			cut.Misreported++
		}
	}
	return cut
}

func (f findings) entryOver(at place) int {
	return slices.IndexFunc(f.ledger, func(entry core.Loss) bool {
		return entry.Topic == topic && entry.Partition == at.partition && entry.FirstOffset <= at.offset && at.offset <= entry.LastOffset
	})
}

// ackSpan is the least time that can have passed between the broker's first and last ack of
// the records. A slow producer can only shorten it.
func ackSpan(records []receipt) time.Duration {
	if len(records) == 0 {
		return 0
	}
	first := slices.MinFunc(records, func(a, b receipt) int { return a.acknowledged.Compare(b.acknowledged) })
	last := slices.MaxFunc(records, func(a, b receipt) int { return a.sent.Compare(b.sent) })
	return last.sent.Sub(first.acknowledged)
}
