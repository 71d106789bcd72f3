package check

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// Judge runs the checks that need the whole story, on the partitions that have been drained.
func (h *History) Judge() {
	var shared []*placement
	for _, topic := range h.Topics {
		var lost []*placement
		for _, p := range topic.Partitions {
			if p.drained {
				lost = append(lost, h.judgeLosses(p)...)
				h.judgeLedger(p)
				h.judgeOrder(p)
				h.judgeRetention(p)
			}
		}
		if topic.Stores > 0 {
			h.judgeCap(lost, topic.widestCap(), topic.Stores*(1+h.tier.drains))
		} else {
			shared = append(shared, lost...)
		}
	}
	h.judgeCap(shared, h.cap, h.directories)
	h.judgeRefusals()
	for _, view := range h.Views {
		h.judgeView(view)
	}
	if h.cluster != nil {
		h.judgeCluster()
	}
	for _, name := range slices.Sorted(maps.Keys(h.groups)) {
		for _, r := range h.groups[name].rewound {
			if r.partition.drained && !h.covered(r.partition, span{max(r.first, r.partition.start), r.end}) {
				h.Violate(Reported, "group %s committed %d on %s and resumed at %d, with no gap between", name, r.end, r.partition, r.first)
			}
		}
	}
}

func (h *History) entriesOf(p *Partition) (entries []core.Loss) {
	for _, entry := range h.ledger {
		if entry.Topic == p.Topic.Name && entry.Partition == p.Index {
			entries = append(entries, entry)
		}
	}
	return entries
}

// covered reports whether the ledger has each of the offsets.
func (h *History) covered(p *Partition, offsets span) bool {
	for next := offsets.first; next < offsets.end; {
		at := slices.IndexFunc(h.ledger, func(entry core.Loss) bool {
			return entry.FirstOffset <= next && next <= entry.LastOffset && entry.Partition == p.Index && entry.Topic == p.Topic.Name
		})
		if at < 0 {
			return false
		}
		next = h.ledger[at].LastOffset + 1
	}
	return true
}

// judgeLosses returns what clients knew of, the last reading did not find, and a store has lost.
func (h *History) judgeLosses(p *Partition) (lost []*placement) {
	for _, placed := range p.placed {
		if placed.survived || placed.end() <= p.start && !h.covered(p, span{placed.base, placed.end()}) {
			continue
		}
		h.Lost += int64(len(placed.Records))
		p.skipped = append(p.skipped, span{placed.base, placed.end()})
		if h.judgeTierLoss(placed) {
			continue
		}
		lost = append(lost, placed)
		switch ending := h.lives[placed.life].ending; {
		case placed.level >= OnceSynced:
			h.Violate(Synced, "%s lost the batch at %d, which was synced", p, placed.base)
		case ending <= Stopped:
			h.Violate(Written, "%s lost the batch at %d without a crash", p, placed.base)
		case ending == Killed && placed.level == OnceWritten:
			h.Violate(Written, "%s lost the batch at %d, which was written, when only the process was killed", p, placed.base)
		}
	}
	for _, offsets := range p.skipped {
		if offsets.first = max(offsets.first, p.start); !h.covered(p, offsets) {
			h.Violate(Reported, "%s lacks offsets %d to %d, which are not all in the ledger", p, offsets.first, offsets.end-1)
		}
	}
	for _, offset := range p.refused {
		if offset >= p.start {
			h.Violate(Reported, "%s refused offset %d as out of range, though it starts at %d", p, offset, p.start)
		}
	}
	return lost
}

func (h *History) judgeLedger(p *Partition) {
	syncedOnly := !slices.ContainsFunc(p.sent, func(b *Batch) bool {
		level, _ := p.Topic.weakest(b.Acks, b.sentAt, b.settledAt)
		return level < OnceSynced
	})
	for _, entry := range h.entriesOf(p) {
		switch {
		case entry.Cause == tierDamage:
			h.Violate(Archived, "the ledger has %+v", entry)
		case entry.Cause == failover && h.cluster != nil:
			h.judgeFailover(p, entry)
		case entry.Cause == restore && h.Generation() > 0:
		case entry.Cause != "unclean_stop" || syncedOnly:
			h.Violate(Undamaged, "the ledger has %+v (only synced traffic: %t)", entry, syncedOnly)
		}
		var records int64
		for _, placed := range p.placed {
			if placed.end() <= entry.FirstOffset || placed.base > entry.LastOffset {
				continue
			}
			records += min(placed.end(), entry.LastOffset+1) - max(placed.base, entry.FirstOffset)
			if world.Epoch().Add(placed.seenAt).Before(entry.From) || world.Epoch().Add(placed.sentAt).After(entry.To.Add(time.Millisecond)) {
				h.Violate(Dated, "the batch at %d was sent at %s and seen at %s, outside %+v", placed.base, placed.sentAt, placed.seenAt, entry)
			}
		}
		if records > entry.RecordsMax {
			h.Violate(Capped, "%d records were lost within %+v", records, entry)
		}
	}
}

// JudgeReadable checks the records of the last reading against the ledger as it was before that began.
// An entry that is made later may lie over a record that was read and has since rotted.
func (h *History) JudgeReadable(p *Partition, before []core.Loss) {
	for _, entry := range before {
		for _, placed := range p.placed {
			if entry.Topic == p.Topic.Name && entry.Partition == p.Index && placed.survived && placed.end() > entry.FirstOffset && placed.base <= entry.LastOffset {
				h.Violate(Unreadable, "the batch at %d can be read, and lies within %+v", placed.base, entry)
			}
		}
	}
}

// judgeOrder leaves out what was lost, which a producer that had no ack rightly sends again.
func (h *History) judgeOrder(p *Partition) {
	latest := map[*Stream]*placement{}
	for _, placed := range p.placed {
		if !placed.survived {
			continue
		}
		if slices.ContainsFunc(placed.places, func(other *placement) bool { return other != placed && other.survived }) {
			h.Violate(Ordered, "%s holds batch %d twice, once at %d", p, placed.id, placed.base)
		}
		if before := latest[placed.Stream]; placed.Stream != nil && before != nil && before.id > placed.id {
			h.Violate(Ordered, "%s holds producer %d's batch %d at %d, after batch %d", p, placed.Stream.Producer, placed.id, placed.base, before.id)
		}
		latest[placed.Stream] = placed
	}
}

func (h *History) judgeRetention(p *Partition) {
	// later is at least the bytes that were stored after the batch in hand.
	var later int64
	for _, b := range p.sent {
		later += int64(b.Bytes * max(1, len(b.places)))
	}
	for _, placed := range p.placed {
		if placed.end() > p.start {
			break
		}
		later -= int64(placed.Bytes)
		newest := world.Epoch().Add(placed.sentAt - h.wallBehind).UnixMilli()
		if !p.Topic.AppendTime && placed.Records[0].Millis >= 0 {
			newest = slices.MaxFunc(placed.Records, byTime).Millis
		}
		expired := p.Topic.Retention > 0 && newest < world.Epoch().Add(h.now()+h.wallAhead-p.Topic.Retention).UnixMilli()
		crowdedOut := p.Topic.RetentionBytes > 0 && later >= p.Topic.RetentionBytes
		if placed.base >= p.trimmed && !expired && !crowdedOut && !h.covered(p, span{placed.base, placed.end()}) {
			h.Violate(Retained, "%s starts at %d, and nothing allows it to drop the batch at %d", p, p.start, placed.base)
		}
	}
}

func byTime(a, b kafkawire.Record) int { return cmp.Compare(a.Millis, b.Millis) }
