package index

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
)

// Reclaim frees each segment in which no partition needs a batch. Needs reports whether a
// partition keeps any offset below end, and never changes its mind once it has said no.
func (x *Index) Reclaim(t *env.Task, needs func(key meta.Key, end meta.Offset) bool) (err error) {
	for after := frame.Segment(0); !x.closed; {
		candidates := x.between(after, x.store.Checkpointed())
		if len(candidates) == 0 {
			break
		}
		s := candidates[0]
		after = s.id
		if s.pinEnd > 0 && needs(s.pin, s.pinEnd) {
			continue
		}
		v := x.view(t, s)
		if !v.repin(needs) && v.err == nil && !x.closed {
			x.sealed = slices.DeleteFunc(x.sealed, func(other *segment) bool { return other == s })
			s.invalidate()
			s.table = nil
			v.err = x.store.Free(t, s.id)
		}
		err = errors.Join(err, v.err)
	}
	return err
}

// repin finds the next partition that needs the segment. Those before the last pin never will.
func (v *view) repin(needs func(meta.Key, meta.Offset) bool) bool {
	s := v.segment
	for i := v.search(s.pin); i < v.rows && v.err == nil; i++ {
		if r := v.row(i); r.count > 0 && needs(r.Key, r.End) {
			s.pin, s.pinEnd = r.Key, r.End
			return true
		}
	}
	return false
}

// Share is one partition's part of a segment.
type Share struct {
	Key   meta.Key
	End   meta.Offset
	Bytes int64
}

// Kept gives the first segment beyond after that could be freed, or zero, and the shares of the
// partitions that still need it. It looks no further once they come to enoughBytes.
func (x *Index) Kept(t *env.Task, after frame.Segment, enoughBytes int64, needs func(meta.Key, meta.Offset) bool) (frame.Segment, []Share, error) {
	candidates := x.between(after, x.store.Checkpointed())
	if len(candidates) == 0 || x.closed {
		return 0, nil, nil
	}
	var kept []Share
	id, v := candidates[0].id, x.view(t, candidates[0])
	for i := 0; i < v.rows && v.err == nil && enoughBytes > 0; i++ {
		if r := v.row(i); r.count > 0 && needs(r.Key, r.End) {
			kept = append(kept, Share{r.Key, r.End, r.Bytes - v.entry(&r, 0).Before})
			enoughBytes -= kept[len(kept)-1].Bytes
		}
	}
	return id, kept, v.err
}
