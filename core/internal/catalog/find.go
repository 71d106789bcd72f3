package catalog

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markPage = cover.New("catalog: a search goes down into a page")

// Bound selects the blocks that reach past Offset, reach past the partition's first Bytes bytes,
// and have a timestamp of at least Time.
type Bound struct {
	Offset meta.Offset
	Bytes  int64
	Time   meta.Timestamp
}

// From is the bound that asks only for an offset.
func From(offset meta.Offset) Bound { return Bound{Offset: offset, Time: math.MinInt64} }

// ReachedBy never turns false again as a partition grows.
func (b Bound) ReachedBy(t meta.Totals) bool {
	return t.End > b.Offset && t.Bytes > b.Bytes && t.Time >= b.Time
}

// Location is a block and the object that holds it.
type Location struct {
	object.Row
	Object  meta.ObjectName
	edition uint64
	// PassedOver means that the search could not see from Unseen on, for damage that is not yet in
	// the ledger. It is set whether or not a block was found.
	PassedOver bool
	Unseen     meta.Offset
}

// Find gives the first block of a partition within bound. It passes over objects whose index is
// damaged, so the block may begin after an offset that the tier should have.
func (r *Reader) Find(t *env.Task, key meta.Key, bound Bound) (at Location, found bool, err error) {
	for {
		placement := r.state.Partition(key)
		if placement == nil || !bound.ReachedBy(placement.Tier.Totals) {
			return at, false, nil
		}
		catalog := &r.state.Catalog
		s := search{reader: r, t: t, key: key, bound: bound, edition: catalog.Edition, seen: bound.Offset}
		end := placement.Tier.End
		own, shared := catalog.Chain(key.Topic).Entries, catalog.Chain(meta.Shared).Entries
		err = nil
		for _, patch := range slices.Backward(catalog.Chain(key.Topic).Patches) {
			if err == nil {
				err = s.among(key.Topic, []meta.Entry{patch})
			}
		}
		if err == nil {
			err = s.among(key.Topic, own)
		}
		if err == nil {
			err = s.among(meta.Shared, shared)
		}
		if err == nil {
			err = s.amongLaterPages()
		}
		if s.found {
			end = s.best.From.End
		}
		if unseen := placement.FirstKept(s.seen); err == nil && !s.exact && !at.PassedOver && unseen < end {
			at.PassedOver, at.Unseen = true, unseen
		}
		switch {
		case errors.Is(err, ErrMoved):
		case err != nil || !s.found:
			return at, false, err
		case s.best.Time >= bound.Time:
			s.best.PassedOver, s.best.Unseen = at.PassedOver, at.Unseen
			return s.best, true, nil
		default:
			// The totals owe their time to an earlier record, so try the next block.
			bound.Offset = s.best.To.End
		}
	}
}

type search struct {
	reader  *Reader
	t       *env.Task
	key     meta.Key
	bound   Bound
	edition uint64

	best Location
	// exact means that best is where the totals reach the bound, so that none can come before it.
	found, exact bool
	laterPages   []laterPage
	// seen is the end of the last block that is known to fall short of the bound.
	seen meta.Offset
}

// laterPage begins beyond the bound, so it matters only if no block is exact. Looking into each
// as it is met would read most of the indexes under it.
type laterPage struct {
	chain   meta.TopicID
	from    meta.Offset
	entries []meta.Entry
}

func (s *search) amongLaterPages() error {
	for !s.exact && len(s.laterPages) > 0 {
		slices.SortStableFunc(s.laterPages, func(a, b laterPage) int { return cmp.Compare(a.from, b.from) })
		page := s.laterPages[0]
		if s.laterPages = s.laterPages[1:]; s.found && page.from >= s.best.From.End {
			break
		}
		if err := s.among(page.chain, page.entries); err != nil {
			return err
		}
	}
	return nil
}

// among bisects, since entries are mostly in order of offset. A merge can add older blocks behind
// newer ones, so what it rules out is only put off.
func (s *search) among(chain meta.TopicID, entries []meta.Entry) error {
	likely := slices.Clone(entries)
	var unlikely []meta.Entry
	for !s.exact && len(likely)+len(unlikely) > 0 {
		if len(likely) == 0 {
			likely, unlikely = unlikely, nil
		}
		middle := len(likely) / 2
		earlier, later, err := s.probe(chain, likely[middle])
		switch {
		case err != nil:
			return err
		case earlier:
			likely, unlikely = likely[:middle], append(unlikely, likely[middle+1:]...)
		case later:
			likely, unlikely = likely[middle+1:], append(unlikely, likely[:middle]...)
		default:
			likely = slices.Delete(likely, middle, middle+1)
		}
	}
	return nil
}

// probe looks into one entry, and says on which side of it the block should be, if it can.
func (s *search) probe(chain meta.TopicID, entry meta.Entry) (earlier, later bool, err error) {
	index, err := s.reader.Index(s.t, chain, entry, s.edition)
	if errors.Is(err, ErrDamaged) {
		return false, false, nil
	}
	if err != nil {
		return false, false, err
	}
	rows := index.Of(s.key)
	at := sort.Search(len(rows), func(i int) bool { return s.bound.ReachedBy(rows[i].To) })
	if at > 0 {
		s.seen = max(s.seen, rows[at-1].To.End)
	}
	if at == len(rows) {
		return false, len(rows) > 0, nil
	}
	row := rows[at]
	earlier = s.bound.ReachedBy(row.From)
	switch {
	case s.found && row.From.End >= s.best.From.End:
	case entry.Height > 0 && earlier:
		s.laterPages = append(s.laterPages, laterPage{chain, row.From.End, index.Entries})
	case entry.Height > 0:
		markPage.Hit()
		err = s.among(chain, index.Entries)
	default:
		s.best, s.found, s.exact = Location{Row: row, Object: meta.ObjectName{Chain: chain, ID: entry.ID}, edition: s.edition}, true, !earlier
	}
	return earlier, false, err
}
