package check

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// The causes in the ledger that are not a store's.
const tierDamage, restore, failover, groupsRewound = "tier_damage", "restore", "failover", "groups_rewound"

func isLocal(entry core.Loss) bool { return entry.Cause != tierDamage && entry.Cause != restore }

// tier is the part of a History that is about the bucket.
type tier struct {
	remote bool
	// flushed is when the last flush that finished began, and former has that of each earlier generation.
	flushed time.Duration
	former  []time.Duration
	// restored lasts from a restore until its node first serves.
	restored bool
	drains   int
}

// Remote notes that the broker has a tier that is a second copy.
func (h *History) Remote() { h.tier.remote = true }

// IsRemote reports whether a topic may ask for the level tier.
func (h *History) IsRemote() bool { return h.tier.remote }

// Directories notes that the broker has so many data directories, each with a cap of its own.
func (h *History) Directories(count int) { h.directories = max(h.directories, count) }

// Draining notes that a directory is about to be drained, which gives topics more stores.
func (h *History) Draining() { h.tier.drains++ }

// Generation counts the restores.
func (h *History) Generation() int { return len(h.tier.former) }

// Flushing notes that a flush of the tier is about to begin. Finished is for when it has succeeded.
func (h *History) Flushing() (finished func()) {
	began, generation := h.now(), h.Generation()
	counts := make([]int, len(h.Topics))
	for i, topic := range h.Topics {
		counts[i] = len(topic.Partitions)
	}
	return func() {
		if generation != h.Generation() {
			return
		}
		h.tier.flushed = max(h.tier.flushed, began)
		for i, count := range counts {
			h.Topics[i].flushed = max(h.Topics[i].flushed, count)
		}
	}
}

// Restored notes that the next life begins from the bucket alone. Any change since the last flush
// may have been undone.
func (h *History) Restored() {
	h.Ended(MachineDown)
	if slices.Contains(h.faults, DamagedTier) {
		h.Struck(DamagedRestore)
	}
	if slices.Contains(h.faults, DamagedJournal) {
		h.tier.flushed = 0
	}
	flushed := h.tier.flushed
	h.tier.former, h.tier.restored = append(h.tier.former, flushed), true
	for _, topic := range h.Topics {
		for _, earlier := range topic.terms {
			if earlier.until >= flushed && earlier.until != forever {
				topic.terms = append(topic.terms, term{Promise: earlier.Promise, from: h.now(), until: forever, settled: true})
			}
		}
		for _, p := range topic.Partitions {
			p.starts, p.refused = slices.DeleteFunc(p.starts, func(o observed) bool { return o.at >= flushed }), nil
		}
	}
	for _, g := range h.groups {
		clear(g.attempts)
		for _, commit := range g.commits {
			if commit.ackedAt >= flushed {
				commit.ackedAt = forever
			}
		}
	}
}

// takeStock learns from a restored node's ledger which partitions it has, since each has a new entry.
func (h *History) takeStock(ledger []core.Loss) {
	for _, topic := range h.Topics {
		count := 0
		for _, entry := range ledger {
			if entry.Topic == topic.Name && entry.Cause == restore && !slices.Contains(h.ledger, entry) {
				count = max(count, int(entry.Partition)+1)
			}
		}
		if count >= len(topic.Partitions) {
			continue
		}
		promised := slices.ContainsFunc(topic.Partitions[count:], func(p *Partition) bool { return slices.ContainsFunc(p.placed, h.isOwed) })
		if !topic.Doomed && (promised || count < topic.flushed) {
			h.Violate(Tiered, "a restore has left %s with %d of its %d partitions", topic.Name, count, len(topic.Partitions))
		}
		topic.Doomed, topic.Deleted, topic.undone = true, true, true
	}
	h.ledger, h.tier.restored = nil, false
}

// isOwed reports whether a batch must outlive the array. An ack at the level tier does not wait
// for records that have been deleted or have expired, though a restore may undo that.
func (h *History) isOwed(placed *placement) bool {
	p, flushed := placed.Partition, h.tier.flushed
	if generation := h.lives[placed.life].generation; generation < h.Generation() {
		flushed = h.tier.former[generation]
	}
	mayExpire := p.Topic.Retention > 0 || p.Topic.RetentionBytes > 0 || placed.base < p.trimmed
	return placed.seenAt < flushed || placed.level == OnceTiered && !mayExpire
}

// judgeTierLoss reports whether a lost batch went with the array or in the tier, and so not in a store.
func (h *History) judgeTierLoss(placed *placement) bool {
	p, cause := placed.Partition, ""
	for _, entry := range h.entriesOf(p) {
		if entry.FirstOffset < placed.end() && placed.end()-1 <= entry.LastOffset {
			cause = entry.Cause
		}
	}
	if cause == restore && h.isOwed(placed) || cause != restore && cause != tierDamage && placed.level == OnceTiered {
		h.Violate(Tiered, "%s lost the batch at %d, which was seen at %s at the level %s, to %q", p, placed.base, placed.seenAt, placed.level, cause)
	}
	return cause == restore || cause == tierDamage || cause == failover
}

// KeptLocally checks the ledger against the bytes of a partition that are on the broker's disks
// after the last reading. Those are its latest, so they must all lie beyond any damage to the tier.
func (h *History) KeptLocally(p *Partition, bytes int64) {
	for _, entry := range h.entriesOf(p) {
		var later int64
		for _, placed := range p.placed {
			if placed.base > entry.LastOffset {
				later += int64(placed.Bytes)
			}
		}
		if p.drained && entry.Cause == tierDamage && entry.LastOffset >= p.start && bytes > later {
			h.Violate(Undamaged, "%s has %d bytes on its disk, and only %d lie beyond %+v", p, bytes, later, entry)
		}
	}
}

// ReadBack checks what the bucket alone gave of a partition, after the last reading and a flush.
func (h *History) ReadBack(p *Partition, records []kafkawire.Record) {
	expiry := world.Epoch().Add(h.now() + h.wallAhead - p.Topic.Retention).UnixMilli()
	for _, placed := range p.placed {
		for offset := max(placed.base, p.start); placed.survived && offset < placed.end(); offset++ {
			if len(records) == 0 || records[0].Offset > offset {
				expired := p.Topic.Retention > 0 && placed.millis[offset-placed.base] < expiry
				if !expired && !h.covered(p, span{offset, offset + 1}) {
					h.Violate(Archived, "the bucket lacks offset %d of %s, which a consumer has read", offset, p)
				}
				continue
			}
			got, at := records[0], offset-placed.base
			if got.Offset != offset || got.Millis != placed.millis[at] || !slices.Equal(got.Value, placed.Records[at].Value) {
				h.Violate(Intact, "the bucket has at offset %d of %s a record that differs from what a consumer has read", got.Offset, p)
				return
			}
			records = records[1:]
		}
	}
	if len(records) > 0 {
		h.Violate(Archived, "the bucket has offset %d of %s, which no consumer could read", records[0].Offset, p)
	}
}
