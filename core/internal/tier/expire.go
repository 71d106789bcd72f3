package tier

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var (
	markUnfolded = cover.New("tier: a page is opened again for what has expired")
	markDropped  = cover.New("tier: an expired object is dropped")
)

// expiry changes whenever a record of a chain expires.
type expiry struct {
	starts  meta.Offset
	deleted uint64
}

func (j *janitor) expiryOf(chain meta.TopicID) (e expiry) {
	state := j.Master.State()
	topics := state.Topics
	if chain == meta.Shared {
		e.deleted = state.TopicsCreated - uint64(len(topics))
	} else if topics = []*meta.Topic{state.Topic(chain)}; topics[0] == nil {
		return expiry{deleted: 1}
	}
	for _, topic := range topics {
		for _, placement := range topic.Partitions {
			e.starts += placement.Start
		}
	}
	return e
}

// expire drops the objects of which nothing is kept, opens the pages that hold some, and rewrites
// the shared objects of which half has expired.
func (j *janitor) expire(t *env.Task, chain meta.TopicID) error {
	now := j.expiryOf(chain)
	for again := now != (expiry{}); again; {
		again = false
		var dead []meta.ObjectID
		for _, entry := range j.catalog().Chain(chain).Entries {
			if j.judged[entry.ID] == now {
				continue
			}
			index, err := j.indexToJudge(t, chain, entry)
			if err != nil {
				return err
			}
			bytes, all := j.deadBytes(index, entry.Height)
			switch damaged := len(index.Rows) == 0 && !j.Master.State().Deleted(chain); {
			case damaged && j.isOutlived(chain, entry.ID):
				dead = append(dead, entry.ID) // What a page listed is left to the sweep.
				continue
			case damaged || entry.Height == 0 && !all && (chain != meta.Shared || j.isSmall(entry) || 2*bytes < entry.Bytes):
			case entry.Height == 0 && all:
				markDropped.Hit()
				dead = append(dead, entry.ID)
				continue
			case entry.Height == 0:
				err = j.merge(t, []meta.Entry{entry}, false)
			case all || bytes-entry.Dead > entry.Bytes/fan:
				markUnfolded.Hit()
				ids := []meta.ObjectID{entry.ID}
				again, err = true, j.rearrange(t, meta.Rearrange{Chain: chain, Era: j.catalog().Era, Remove: ids, Add: index.Entries, Discard: ids})
			}
			if err != nil {
				return err
			}
			if j.catalog().Chain(chain).Has(entry.ID) {
				j.judged[entry.ID] = now
			}
		}
		patches, err := j.deadPatches(t, chain)
		if err != nil {
			return err
		}
		if discard := slices.Concat(dead, patches, j.Master.State().SpentDictionaries(j.catalog().Chain(chain))); len(discard) > 0 {
			if err := j.rearrange(t, meta.Rearrange{Chain: chain, Era: j.catalog().Era, Remove: dead, Discard: discard}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *janitor) deadPatches(t *env.Task, chain meta.TopicID) (dead []meta.ObjectID, err error) {
	for _, patch := range j.catalog().Chain(chain).Patches {
		index, err := j.indexToJudge(t, chain, patch)
		if err != nil {
			return nil, err
		}
		if _, all := j.deadBytes(index, 0); all && (len(index.Rows) > 0 || j.Master.State().Deleted(chain) || j.isOutlived(chain, patch.ID)) {
			dead = append(dead, patch.ID)
		}
	}
	return dead, nil
}

// indexToJudge gives an empty index for a damaged object, and for one that needs no look.
func (j *janitor) indexToJudge(t *env.Task, chain meta.TopicID, entry meta.Entry) (*object.Index, error) {
	if entry.Height == 0 && chain != meta.Shared && j.Master.State().Deleted(chain) {
		return new(object.Index), nil
	}
	index, err := j.reader.Index(t, chain, entry, j.catalog().Edition)
	if errors.Is(err, catalog.ErrDamaged) {
		return new(object.Index), nil
	}
	return index, err
}

// deadBytes counts whole blocks. For a page it estimates, from how far the starts have come.
func (j *janitor) deadBytes(index *object.Index, height int8) (bytes int64, all bool) {
	all = true
	for _, row := range index.Rows {
		if j.isDead(row) {
			bytes += row.Size
			continue
		}
		all = false
		if placement := j.Master.State().Partition(row.Key); height > 0 && placement != nil && placement.Start > row.From.End {
			gone, kept := float64(placement.Start-row.From.End), float64(placement.KeptIn(placement.Start, row.To.End))
			bytes += int64(float64(row.Size) * gone / (gone + kept))
		}
	}
	return bytes, all
}

func (j *janitor) isDead(row object.Row) bool {
	if placement := j.Master.State().Partition(row.Key); placement != nil {
		return row.To.End <= placement.Start
	}
	return j.Master.State().Deleted(row.Key.Topic)
}
