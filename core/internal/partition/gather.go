package partition

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// Each partition offers choiceFactor times its share of the reply, and the oldest batches are
	// taken. So one that is behind the others is read up to that much faster than they are.
	choiceFactor = 2
	// gatheredMax bounds the batches that are looked up for one reply.
	gatheredMax = 4 * batchesPerReadMax
)

var (
	markGathered  = cover.New("partition: several partitions share a read from the disk")
	markLeftAlone = cover.New("partition: a shared read fails, and a partition reads alone")
)

// gathering is the reads of one reply that memory could not serve at once. Partitions lie mixed in
// their log, so reading each by itself would cost a seek for every batch. A gathering reads the
// oldest of what they want in the order of the log, which also keeps them close to each other.
//
// It handles only the plain case. Whatever is amiss is left to a read of that partition alone.
type gathering struct {
	log   *log
	reply *source.Reply
	reads []read
}

// read is a call of Read that has to wait.
type read struct {
	order
	offset meta.Offset
	done   func(source.Records, error)
}

// gather waits for the other reads of the same reply, which are made in one go.
func (l *log) gather(reply *source.Reply, r read) {
	if p := r.partition; p.passedOver {
		// It takes its room and its memory before the others can.
		p.passedOver = false
		r.beginAlone(reply)
		return
	}
	if l.gathering == nil || !l.gathering.reply.Same(reply) {
		g := &gathering{log: l, reply: reply}
		l.gathering = g
		l.set.env.Clock.After(0, func() {
			if l.gathering == g {
				l.gathering = nil
			}
			l.set.env.Tasks.Go(g.run)
		})
	}
	l.gathering.reads = append(l.gathering.reads, r)
}

func (g *gathering) run(t *env.Task) {
	wanting := g.locate(t)
	if len(wanting) == 0 {
		return
	}
	count := 0
	for _, r := range wanting {
		count += len(r.entries)
	}
	items := make([]item, 0, count)
	for _, r := range wanting {
		items = r.items(items)
	}
	// The first has waited longest, and is served wherever it stands.
	slices.SortFunc(items[len(wanting[0].entries):], func(a, b item) int { return cmp.Compare(a.position, b.position) })
	if len(wanting) > 1 {
		markGathered.Hit()
	}
	newHaul(g.log.store, g.reply, items, len(wanting)).run(t, g.log.set.env.Workers)
	for _, r := range wanting {
		switch records := r.records(); {
		case records.Bytes > 0 || r.count == 0:
			g.settle(r, records)
		default:
			markLeftAlone.Hit()
			g.reply.Unclaim(r.bytes)
			r.partition.passedOver = true // The haul may hold all the memory that there is.
			r.beginAlone(g.reply)
		}
	}
}

// locate gives the reads that need the disk, with their entries, and settles the others.
func (g *gathering) locate(t *env.Task) (wanting []*read) {
	room, _ := g.reply.Room(units.GiB)
	bytesLeft, batchesLeft, failing := choiceFactor*max(room, 1), gatheredMax, false
	for at := range g.reads {
		r, readsLeft := &g.reads[at], len(g.reads)-at
		p := r.partition
		from, err := p.readable(r.offset)
		if err != nil || failing || from >= p.visible || p.onlyInTier(from) {
			r.beginAlone(g.reply)
			continue
		}
		if room, first := g.reply.Room(r.limit); bytesLeft <= 0 || batchesLeft <= 0 || room <= 0 && !first {
			g.settle(r, source.Records{})
			continue
		}
		pick := p.newPick(from, p.visible, r.limit, g.reply)
		pick.enoughBytes, pick.enoughBatches = max(1, bytesLeft/readsLeft), min(pick.enoughBatches, max(1, batchesLeft/readsLeft))
		entries, next, err := p.locate(t, from, &pick)
		if failing = err != nil; failing || next.Base > from || p.lagsFor(g.reply, next) {
			r.beginAlone(g.reply)
			continue
		}
		r.entries = fitting(entries, r.limit, g.reply)
		if records, cached := p.fromCache(r.entries, g.reply); cached {
			g.settle(r, records)
			continue
		}
		wanting = append(wanting, r)
		bytesLeft, batchesLeft = bytesLeft-pick.bytes, batchesLeft-pick.count
	}
	return wanting
}

// settle notes if the first read gets nothing: those that memory serves would go on taking its room.
func (g *gathering) settle(r *read, records source.Records) {
	if records.Bytes == 0 {
		records.More, r.partition.passedOver = true, r == &g.reads[0]
	}
	r.done(records, nil)
}

func (r *read) beginAlone(reply *source.Reply) {
	p, offset, limit, done := r.partition, r.offset, r.limit, r.done
	p.log.set.env.Tasks.Go(func(t *env.Task) {
		_, records, err := p.readLocal(t, offset, p.visible, limit, reply, true)
		if errors.Is(err, errCold) {
			var from meta.Offset
			if from, err = p.readable(offset); err == nil {
				records, err = p.readCold(from, limit, reply)
			}
		}
		done(records, err)
	})
}
