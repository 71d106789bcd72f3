package check

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/core/flush"
)

// Level is how safe a record has been promised to be.
type Level int

// The levels. ByAcks leaves the choice to the producer.
const (
	ByAcks Level = iota
	InMemory
	OnceWritten
	OnceSynced
	OnceTiered
)

func (l Level) String() string { return [...]string{"acks", "memory", "written", "synced", "tier"}[l] }

// Promise is those of a topic's settings that can change while it is in use.
type Promise struct {
	Durability, Visibility Level
	// Cap applies if the topic has stores of its own.
	Cap flush.Cap
}

// Topic is what the clients know of one topic. No name is used twice in a run.
type Topic struct {
	Name   string
	Stores int
	// RetentionBytes and Retention are zero for no limit.
	RetentionBytes int64
	Retention      time.Duration
	AppendTime     bool
	// FailsOver means that it was created with failover=auto or failover.after.
	FailsOver bool
	// Partitions is empty until the topic's creation is acknowledged.
	Partitions []*Partition
	// Doomed means that a deletion has been sent, and Deleted that it was acknowledged.
	Doomed, Deleted bool

	terms []term
	// lagging means that an owner may hold to a promise for any time after it has been replaced.
	lagging bool
	// flushed is how many partitions it had before the last flush of the tier. Undone means that a
	// restore has taken some, whose offsets then mean nothing.
	flushed int
	undone  bool
}

// term is a time during which a promise may have been in force.
type term struct {
	Promise
	from, until time.Duration
	// settled means that the request that made it cannot still be on its way.
	settled bool
}

const forever = time.Duration(math.MaxInt64)

// Propose notes that a request to give the topic this promise is about to be sent. The client
// calls confirm if the first try is acknowledged. Otherwise it may take effect at any later time.
func (h *History) Propose(topic *Topic, promise Promise) (confirm func()) {
	topic.terms = append(topic.terms, term{Promise: promise, from: h.now(), until: forever, settled: len(topic.terms) == 0})
	at := len(topic.terms) - 1
	topic.lagging = h.cluster != nil
	return func() {
		topic.terms[at].settled = true
		for i := range topic.terms[:at] {
			if earlier := &topic.terms[i]; earlier.settled {
				earlier.until = min(earlier.until, h.now())
			}
		}
	}
}

// weakest gives the least that can have been promised of a batch sent at from and seen at until.
func (t *Topic) weakest(acks int16, from, until time.Duration) (acknowledged, shown Level) {
	acknowledged, shown = OnceTiered, OnceTiered
	for _, term := range t.terms {
		if term.from > until || term.until < from && !t.lagging {
			continue
		}
		level := term.Durability
		if level == ByAcks && acks == -1 {
			level = OnceSynced
		} else if level == ByAcks {
			level = OnceWritten
		}
		acknowledged, shown = min(acknowledged, level), min(shown, term.Visibility)
	}
	return acknowledged, max(acknowledged, shown)
}

// Described checks the levels that a request sent at asked gave for a topic.
func (h *History) Described(topic *Topic, durability, visibility string, asked time.Duration) {
	if !slices.ContainsFunc(topic.terms, func(t term) bool {
		return t.until >= asked && t.Durability.String() == durability && t.Visibility.String() == visibility
	}) {
		h.Violate(Metadata, "%s has durability %q and visibility %q, which had been replaced or were never set", topic.Name, durability, visibility)
	}
}

func (t *Topic) widestCap() (widest flush.Cap) {
	for _, term := range t.terms {
		widest = flush.Cap{Records: max(widest.Records, term.Cap.Records), Bytes: max(widest.Bytes, term.Cap.Bytes), Age: max(widest.Age, term.Cap.Age)}
	}
	return widest
}

// Grow notes that the topic has been acknowledged to have so many partitions.
func (t *Topic) Grow(count int) {
	for len(t.Partitions) < count {
		t.Partitions = append(t.Partitions, &Partition{Topic: t, Index: int32(len(t.Partitions))})
	}
}

// Offset is a record's place in its partition.
type Offset = int64

// Partition is what the clients know of one partition.
type Partition struct {
	Topic *Topic
	Index int32

	// placed has each batch that has been acknowledged or read, in order of offset.
	placed []*placement
	sent   []*Batch
	// skipped has the offsets that a consumer was taken past, and refused those out of range.
	skipped []span
	refused []Offset
	// trimmed is the furthest that anyone has asked to delete records.
	trimmed Offset
	epochs  []observed
	starts  []observed

	// drained means that the last reading is complete. It began at start.
	drained bool
	start   Offset
}

type span struct{ first, end Offset }

func (p *Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic.Name, p.Index) }

// Trimming notes that a request to delete the records before offset is about to be sent.
func (p *Partition) Trimming(offset Offset) { p.trimmed = max(p.trimmed, offset) }

// observed is a number that never goes down, and when a client had been told of it.
type observed struct {
	value int64
	at    time.Duration
}

// Epoch notes a partition's leader epoch, from the reply to a request sent at asked.
func (h *History) Epoch(p *Partition, epoch int32, asked time.Duration) {
	if earlier, fell := observe(&p.epochs, int64(epoch), asked, h.now()); fell {
		h.Violate(Unique, "the leader epoch of %s fell from %d to %d", p, earlier, epoch)
	}
}

// Start notes a partition's first offset, from the reply to a request sent at asked.
func (h *History) Start(p *Partition, start Offset, asked time.Duration) {
	if earlier, fell := observe(&p.starts, start, asked, h.now()); fell {
		h.Violate(Metadata, "the start of %s fell from %d to %d", p, earlier, start)
	}
}

func observe(rises *[]observed, value int64, asked, now time.Duration) (earlier int64, fell bool) {
	if len(*rises) == 0 || value > (*rises)[len(*rises)-1].value {
		*rises = append(*rises, observed{value, now})
	}
	for i := len(*rises) - 1; i >= 0 && (*rises)[i].value > value; i-- {
		if (*rises)[i].at < asked {
			return (*rises)[i].value, true
		}
	}
	return 0, false
}
