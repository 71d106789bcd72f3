package check

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// cluster is the part of a History that only a run with several nodes has.
type cluster struct {
	// unrecovered has each node's latest life, after those that no start has recovered from.
	unrecovered map[string][]Life
	flushes     []flushed
	// undone describes a commit that was acknowledged and then undone, if any was.
	undone string
	missed []missed
}

// missed is a record of a source that its archive lacks.
type missed struct {
	partition *Partition
	offset    Offset
}

type flushed struct{ began, ended time.Duration }

// Clustered comes before all else in the history of a cluster.
func (h *History) Clustered() {
	h.cluster = &cluster{unrecovered: map[string][]Life{}}
	h.Remote()
}

// LifeOn is Life for one of the machines.
func (h *History) LifeOn(node string) Life {
	if h.cluster == nil {
		return h.Life()
	}
	lives := h.cluster.unrecovered[node]
	return lives[len(lives)-1]
}

// Launched notes that a node has a new process, which may serve before it says that it is ready.
func (h *History) Launched(node string) {
	h.cluster.unrecovered[node] = append(h.cluster.unrecovered[node], Life(len(h.lives)))
	h.lives = append(h.lives, life{})
}

// Recovered notes that a node's process has opened all of its stores.
func (h *History) Recovered(node string) { h.cluster.unrecovered[node] = []Life{h.LifeOn(node)} }

// ReopeningOn is Reopening for one of the nodes.
func (h *History) ReopeningOn(node string) { h.lives[h.LifeOn(node)].reopenings++ }

// EndedOn is Ended for one of the nodes.
func (h *History) EndedOn(node string, how Ending) {
	for _, number := range h.cluster.unrecovered[node] {
		h.lives[number].end(how, h.now())
	}
}

// LedgerCopy takes one node's ledger, which may lag behind the others.
func (h *History) LedgerCopy(ledger []core.Loss) {
	if ledger = h.unmarked(ledger); len(ledger) > len(h.ledger) || !slices.Equal(ledger, h.ledger[:len(ledger)]) {
		h.Ledger(ledger)
	}
}

// FlushedAll notes that a flush of every broker has just succeeded.
func (h *History) FlushedAll(began time.Duration) {
	h.cluster.flushes = append(h.cluster.flushes, flushed{began, h.now()})
}

func (h *History) judgeFailover(p *Partition, entry core.Loss) {
	tiered := func(t term) bool { return t.Durability == OnceTiered }
	if first := slices.IndexFunc(p.Topic.terms, tiered); first > 0 {
		h.Struck(Hastened) // An owner that was cut off before the change does not know that it needs a lease.
	} else if first < 0 && !p.Topic.FailsOver {
		h.Violate(Waited, "%s was to wait for its disk, and the ledger has %+v", p, entry)
	}
	earliest := entry.To.Sub(world.Epoch()) - h.wallAhead
	for _, placed := range p.placed {
		if placed.end() <= max(entry.FirstOffset, p.start) || placed.base > entry.LastOffset {
			continue
		}
		h.Violate(Moved, "%s lost the batch at %d to %+v", p, placed.base, entry)
		if slices.ContainsFunc(h.cluster.flushes, func(f flushed) bool { return placed.seenAt < f.began && f.ended < earliest }) {
			h.Violate(Tiered, "%s lost the batch at %d, which was seen before a flush, to %+v", p, placed.base, entry)
		}
	}
}

// Missed notes that an archive lacks a record, which is right only if its source has deleted that.
func (h *History) Missed(p *Partition, offset Offset) {
	h.cluster.missed = append(h.cluster.missed, missed{p, offset})
}

func (h *History) judgeCluster() {
	for _, m := range h.cluster.missed {
		if m.offset >= m.partition.trimmed || !h.covered(m.partition, span{m.offset, m.offset + 1}) {
			h.Violate(Copied, "%s lacks offset %d, which its source still has or the ledger does not", m.partition, m.offset)
		}
	}
	if h.cluster.undone == "" {
		return
	}
	h.Violate(Moved, "%s", h.cluster.undone)
	if !slices.ContainsFunc(h.ledger, func(entry core.Loss) bool { return entry.Cause == groupsRewound }) {
		h.Violate(Committed, "%s, and the ledger has no rewind", h.cluster.undone)
	}
}

// Stranded checks a record that a node has set aside for salvage.
func (h *History) Stranded(topic string, record core.Record) {
	at := slices.IndexFunc(h.Topics, func(t *Topic) bool { return t.Name == topic })
	if at < 0 || int(record.Partition) >= len(h.Topics[at].Partitions) {
		h.Violate(Intact, "a stranded record is of %s/%d, to which nothing was sent", topic, record.Partition)
		return
	}
	p := h.Topics[at].Partitions[record.Partition]
	b, first, _ := h.identify(p, []kafkawire.Record{AsRead(record)})
	for _, placed := range p.placed {
		if b != nil && placed.base <= record.Offset && record.Offset < placed.end() && (placed.Batch != b || placed.base != record.Offset-Offset(first)) {
			h.Violate(Unique, "%s has batch %d at %d, and batch %d is stranded there", p, placed.id, record.Offset, b.id)
		}
	}
}
