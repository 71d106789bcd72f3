package partition

import (
	"errors"
	"math"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// A segment is pinned if what is still kept of it is less than this share of its size.
	pinnedShare = 8
	// A disk is under pressure when less than a tenth of it is free, counted in whole segments.
	reserveSegmentsMin, reserveSegmentsMax = 6, 64
	pinSearchesMax                         = 64
)

var (
	markPinned   = cover.New("partition: the remainder of a pinned segment goes to the tier")
	markPressure = cover.New("partition: disk pressure frees uploaded data")
	markEvicted  = cover.New("partition: a local copy is given up")
)

// pinSearch is how far a log has looked for pinned segments.
type pinSearch struct {
	// frontier is the last segment that was found pinned. The next one is the likeliest to be.
	frontier frame.Segment
	// rover goes once through all the segments whenever something has been freed.
	rover frame.Segment
	due   bool
}

// unwant lets the local copy below end go, once the tier has it.
func (p *Partition) unwant(end meta.Offset) {
	if end > p.upload.unwanted {
		p.upload.unwanted, p.log.set.evicting = end, true
	}
}

// Evict gives up the local copies that are unwanted, as far as the bucket alone has them.
func (s *Set) Evict(t *env.Task) {
	if !s.evicting || s.closed {
		return
	}
	s.evicting = false
	var marks []meta.Mark
	var logs []*log
	for _, p := range s.All() {
		end := p.evictable()
		if end > p.localStart() {
			marks, logs = append(marks, meta.Mark{Key: p.Key, Offset: end}), append(logs, p.log)
		}
		s.evicting = s.evicting || !p.Reaches(end, p.upload.unwanted)
	}
	if len(marks) == 0 {
		return
	}
	markEvicted.Hit()
	if err := s.propose(t, meta.Command{Evict: marks}); err != nil {
		s.evicting = true
	}
	for _, l := range slices.Compact(logs) {
		l.shrunk = true
		l.reclaim()
	}
}

// reclaim frees the segments that nobody needs, and then looks for those that nearly nobody does.
func (l *log) reclaim() {
	if l.reclaiming || l.closed || l.store.Err() != nil || !l.shrunk && !l.pinSearch.due && !l.pressed && !l.store.Full() {
		return
	}
	shrunk := l.shrunk
	l.shrunk, l.reclaiming = false, true
	l.set.env.Tasks.Go(func(t *env.Task) {
		var err error
		if shrunk {
			err, l.pinSearch.due = l.index.Reclaim(t, l.needs), true
		}
		if l.set.tier != nil {
			err = errors.Join(err, l.relieve(t), l.findPinned(t))
		} else {
			l.pinSearch.due = false
		}
		if err != nil && !errors.Is(err, source.ErrClosed) {
			l.shrunk = true
			l.set.env.Log.Debug("freeing segments is held up", "store", l.name, "cause", err)
		}
		l.reclaiming = false
	})
}

// needs reports whether a partition keeps any offset below end in this log.
func (l *log) needs(key meta.Key, end meta.Offset) bool {
	cluster := l.set.master.State()
	if l.stranded[key] != nil {
		return true
	}
	if placement := cluster.Partition(key); placement != nil {
		return placement.FirstKept(placement.Tier.Local) < end
	}
	return !cluster.Deleted(key.Topic)
}

func (l *log) findPinned(t *env.Task) error {
	s := &l.pinSearch
	for range pinSearchesMax {
		pinned, next, err := l.unpin(t, s.frontier)
		if err != nil {
			return err
		}
		if !pinned {
			break
		}
		s.frontier = next
	}
	pinned, next, err := l.unpin(t, s.rover)
	if s.rover, s.due = next, next != 0; pinned {
		s.frontier = next
	}
	return err
}

// unpin looks at the segment that follows after, and gives its id, or zero if there is none.
func (l *log) unpin(t *env.Task, after frame.Segment) (pinned bool, id frame.Segment, err error) {
	pinnedBytes := l.set.config.SegmentBytes / pinnedShare
	id, kept, err := l.index.Kept(t, after, pinnedBytes, l.needs)
	var bytes int64
	for _, share := range kept {
		bytes += share.Bytes
	}
	if err != nil || id == 0 || bytes >= pinnedBytes {
		return false, id, err
	}
	markPinned.Hit()
	l.unwantAll(kept)
	return true, id, nil
}

// unwantAll reports whether the bucket has all the shares already.
func (l *log) unwantAll(shares []index.Share) (secured bool) {
	secured = true
	for _, share := range shares {
		if p := l.set.opened(share.Key); p != nil && p.log == l {
			p.unwant(share.End)
			secured = secured && p.IsSecured(share.End)
		}
	}
	return secured
}

// relieve gives up the oldest segments while the disk is nearly full. That helps only with a tier
// that lies elsewhere.
func (l *log) relieve(t *env.Task) error {
	if !l.set.master.State().Catalog.Remote {
		return nil
	}
	space, err := env.Await(t, l.directory.disk.Space)
	if err != nil {
		return err
	}
	size := l.set.config.SegmentBytes
	short := min(max(space.TotalBytes/10/size, reserveSegmentsMin), reserveSegmentsMax) - space.FreeBytes/size
	l.pressed = short > 0 || l.store.Full()
	for count, id := int64(0), frame.Segment(0); l.pressed && count < max(short, 1); count++ {
		var kept []index.Share
		if id, kept, err = l.index.Kept(t, id, math.MaxInt64, l.needs); err != nil || id == 0 {
			return err
		}
		markPressure.Hit()
		if !l.unwantAll(kept) {
			l.set.tier.Uploader.Hurry()
		}
	}
	return nil
}
