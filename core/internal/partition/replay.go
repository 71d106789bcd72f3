package partition

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// replayed is what a run of a store's entries adds up to.
type replayed struct {
	states map[meta.Key]*state
	// table indexes the segment that was asked for.
	table *index.Table
	// missing is the offsets that were skipped or spoiled, known gaps included.
	missing []meta.Loss
	// holed means that entries are missing since the last checkpoint, or that there was none.
	holed, based bool
	// sound is when the last entry before the first such hole arrived.
	sound meta.Timestamp
}

// replay is pure. It serves both recovery and the rebuilding of an index.
func replay(items []frame.Item, indexed frame.Segment) (*replayed, error) {
	r := &replayed{states: map[meta.Key]*state{}, table: index.NewTable(0)}
	for _, item := range items {
		var err error
		switch item.Kind {
		case frame.Checkpoint:
			err = r.checkpoint(item)
		case frame.Batch:
			r.batch(item, item.Position.Segment() == indexed)
		case frame.Reservation:
			payload := wire.NewReader(item.Data)
			r.stateOf(item.Key).reservation = decodeReservation(payload)
			err = payload.Close()
		default:
			r.holed = true
		}
		if err != nil {
			return r, fmt.Errorf("the entry at %s: %w", item.Position, err)
		}
		if !r.holed {
			r.sound = item.Time
		}
	}
	return r, nil
}

func (r *replayed) checkpoint(item frame.Item) error {
	states, err := decodeCheckpoint(item.Data)
	if err != nil {
		return err
	}
	r.states, r.table, r.holed, r.based = make(map[meta.Key]*state, len(states)), index.NewTable(item.Time), false, true
	for _, s := range states {
		r.states[s.Key] = s
	}
	return nil
}

func (r *replayed) stateOf(key meta.Key) *state {
	s := r.states[key]
	if s == nil {
		s = newState(key)
		if !r.based {
			s.Time = math.MaxInt64 // Its earlier batches are unknown, and may have any time.
		}
		r.states[key] = s
	}
	return s
}

func (r *replayed) batch(item frame.Item, indexed bool) {
	s, b := r.stateOf(item.Key), batch.Batch(item.Data)
	if b.Base() < s.End {
		r.holed = true // Only a write that went astray can leave an older batch here.
		return
	}
	if b.Base() > s.End && r.based {
		r.missing = append(r.missing, damage(item.Key, s.End, b.Base(), r.sound, item.Time))
	}
	if item.Spoiled {
		r.missing = append(r.missing, damage(item.Key, b.Base(), b.End(), item.Time, item.Time))
	}
	if entry := s.add(b, item.Entry, item.Position); indexed {
		r.table.Add(item.Key, entry)
	}
}

func (r *replayed) sorted() []*state {
	return slices.SortedFunc(maps.Values(r.states), func(a, b *state) int { return a.Key.Compare(b.Key) })
}

// rebuildIndex makes the index of the one segment that items come from.
func rebuildIndex(items []frame.Item) *index.Table {
	var segment frame.Segment
	if len(items) > 0 {
		segment = items[len(items)-1].Position.Segment()
	}
	r, err := replay(items, segment)
	if err != nil {
		// Without the entries that cannot be understood, the batches can still be found.
		r, _ = replay(slices.DeleteFunc(items, func(item frame.Item) bool { return item.Kind != frame.Batch }), segment)
	}
	var totals []index.Totals
	for _, s := range r.sorted() {
		if s.End > 0 {
			totals = append(totals, s.Totals)
		}
	}
	r.table.Seal(totals, !r.based)
	return r.table
}
