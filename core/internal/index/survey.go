package index

import (
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
)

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

// FirstFrom is the offset of a partition's first batch that lies at or beyond a position, if that
// is in the active segment. Otherwise it gives fallback.
func (x *Index) FirstFrom(key meta.Key, position frame.Position, fallback meta.Offset) meta.Offset {
	entries := x.active.from(key, From(0))
	at := sort.Search(len(entries), func(i int) bool { return entries[i].Position >= position })
	if at == len(entries) || position.Segment() != x.store.Active() {
		return fallback
	}
	return entries[at].Base
}
