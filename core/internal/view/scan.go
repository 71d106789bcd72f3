package view

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// stepsPerChunk is how many steps count as much as a chunk, however little they look at.
	stepsPerChunk = 128
	// A look at a summary, and each value that it is asked about, count as that many bytes.
	summaryCost, probeCost = 8, 2
	// yieldMax is how long a reader near the end of a partition lets those at its start go first.
	yieldMax = 500 * time.Millisecond
)

var (
	markShared   = cover.New("view: a chunk is found inflated")
	markInflated = cover.New("view: a chunk is inflated")
	markOutsize  = cover.New("view: an outsize batch is inflated alone")
	markAwaited  = cover.New("view: a reader waits for another's load")
)

// gatherer is what a scan does with its matches.
type gatherer interface {
	// prepare runs on the loop before each chunk, and reports whether there is room for a match.
	prepare() bool
	// take runs on a worker. It reports whether it took the match; if not, the scan ends before it.
	take(*chunk, *record) bool
}

// scan is one way through a partition, from at up to stop.
type scan struct {
	*Partition
	t *env.Task
	// reply is the fetch's, if there is one.
	reply    *source.Reply
	gatherer gatherer
	at, stop meta.Offset
	// cost is about how many bytes have been looked through.
	cost int
}

func (s *scan) finished() bool { return s.at >= s.stop }

// step moves the scan on. It gives false if that has to wait for the gatherer, for memory or for
// the tier; the last two rouse a fetch by themselves.
func (s *scan) step() (goOn bool, err error) {
	s.cost += s.set.chunks.chunkBytes() / stepsPerChunk
	if s.at = s.skipKnown(s.at); s.finished() {
		return true, nil
	}
	if err := s.base.CheckRead(s.at); err != nil || !s.gatherer.prepare() {
		return false, err
	}
	if s.set.chunks.at(s.base.Key, s.at) != nil {
		return s.siftCached(), nil
	}
	survey := s.survey()
	if survey.Next > s.at {
		s.advance(stretch{from: s.at, to: min(survey.Next, s.stop)})
		return true, nil
	}
	if loaded := s.set.chunks.loading[place{s.base.Key, s.at}]; loaded != nil {
		markAwaited.Hit()
		loaded.Wait(s.t)
		return true, nil
	}
	return s.load(survey)
}

// survey runs on the loop, so it wants every batch once the summaries have cost as much as a chunk.
func (s *scan) survey() partition.Survey {
	f, size := s.view.filter, s.set.chunks.chunkBytes()
	if !f.Selective() {
		return partition.Survey{Next: s.at}
	}
	costMax := s.cost + size
	return s.base.Survey(s.t, s.at, cmp.Or(s.readBytes, size), func(summary batch.Summary) bool {
		if s.cost >= costMax {
			return true
		}
		s.cost += summaryCost + probeCost*f.Probes()
		return f.MayMatch(summary)
	})
}

func (s *scan) advance(passed stretch) {
	if passed.afterMatch || passed.to > passed.from {
		s.barren.add(passed)
	}
	s.at = passed.to
}

// due orders the work of a busy broker so that readers which are further behind catch up with the
// others, and then share their chunks. One that keeps up with the producers never yields.
func (p *Partition) due(at meta.Offset) env.Instant {
	const near = 16
	now, start, end := p.set.env.Clock.Now(), p.Placement().Start, p.End()
	kept, left := p.Placement().KeptIn(start, end), p.Placement().KeptIn(max(at, start), end)
	if left <= max(kept/1024, near) {
		return now
	}
	return now.Add(time.Duration(float64(yieldMax) * float64(kept-left) / float64(kept)))
}

func (s *scan) siftCached() (goOn bool) {
	s.set.sifts.enter(s.t, s.due(s.at))
	defer s.set.sifts.leave()
	run := s.set.chunks.run(s.base.Key, s.at, s.set.chunks.strideBytes(s.base.Key, s.at)-s.cost)
	if !s.gatherer.prepare() || len(run) == 0 {
		return len(run) == 0
	}
	markShared.Hit()
	return s.sift(func() []*chunk { return run })
}

func (s *scan) load(survey partition.Survey) (goOn bool, err error) {
	chunks, key := &s.set.chunks, s.base.Key
	defer chunks.announce(s.set.env.Clock, place{key, s.at})()
	s.set.loads.enter(s.t, s.due(s.at))
	defer s.set.loads.leave()
	if chunks.at(key, s.at) != nil || s.skipKnown(s.at) != s.at {
		return true, nil
	}
	if !s.gatherer.prepare() {
		return false, nil
	}
	limit := cmp.Or(s.readBytes, chunks.chunkBytes())
	if survey.Bytes > 0 {
		limit = min(limit, survey.Bytes)
	}
	raw := s.set.partitions.NewReply(limit)
	defer raw.Release()
	raw.ReadFor(s.reply, survey.Bytes > 0)
	read, err := env.Await(s.t, func(done func(source.Records, error)) { s.base.Read(s.at, limit, raw, done) })
	if read.Bytes == 0 && s.skipKnown(s.at) != s.at {
		return true, nil // The offset has expired meanwhile, or turned out to be lost.
	}
	if read.Bytes == 0 {
		return false, err
	}
	return s.inflate(read.Parts)
}

// inflate makes a chunk of the batches, and sifts it on the same visit to a worker.
func (s *scan) inflate(batches [][]byte) (goOn bool, err error) {
	chunks, key, from, tools := &s.set.chunks, s.base.Key, s.at, s.set.takeInflater()
	defer func() { s.set.inflaters = append(s.set.inflaters, tools) }()
	stop, size := chunks.nextAfter(key, from), chunks.chunkBytes()
	var c *chunk
	made := func(one *chunk, failure error) []*chunk {
		if c, err = one, failure; err != nil {
			return nil
		}
		return []*chunk{c}
	}
	goOn = s.sift(func() []*chunk { return made(tools.inflate(key, batches, stop, size)) })
	if errors.Is(err, errOutsize) {
		markOutsize.Hit()
		s.set.outsize.enter(s.t, s.due(from))
		defer s.set.outsize.leave()
		size := chunks.partBytes()
		goOn = s.sift(func() []*chunk { return made(tools.inflatePart(key, batches[0], from, size)) })
	}
	if err != nil {
		return false, err
	}
	markInflated.Hit()
	if c.storedBytes > 0 {
		s.readBytes = max(1, min(size, size*c.storedBytes/c.plainBytes()))
	}
	chunks.add(c)
	return goOn, nil
}

// sift shows the gatherer the matches of the chunks that open gives on a worker.
func (s *scan) sift(open func() []*chunk) (goOn bool) {
	// A chunk may have been read before some of its records were entered in the ledger.
	from, stop := s.Placement().FirstKept(s.at), s.stop
	if gap, found := s.Placement().GapFrom(from); found {
		stop = min(stop, gap.First)
	}
	passed, looked, matcher, gatherer := stretch{from: s.at, to: s.at}, 0, s.view.filter, s.gatherer
	s.t.Work(s.set.env.Workers, func() {
		for _, c := range open() {
			next := max(from, passed.to)
			passed.to, goOn = max(passed.to, min(stop, c.to)), true
			looked += c.each(next, stop, matcher, func(r *record) bool {
				if goOn = gatherer.take(c, r); goOn {
					passed.from, passed.afterMatch = r.offset+1, true
				} else {
					passed.to = r.offset
				}
				return goOn
			})
			if !goOn {
				return
			}
		}
	})
	s.cost += looked
	s.advance(passed)
	return goOn
}

func (s *Set) takeInflater() *inflater {
	if last := len(s.inflaters) - 1; last >= 0 {
		taken := s.inflaters[last]
		s.inflaters = s.inflaters[:last]
		return taken
	}
	return new(inflater)
}
