package tier

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// The janitor's periods are counted in upload intervals: a minute, five, an hour and a day by default.
const (
	sharedEvery            = 6
	firstSweep, sweepEvery = 30, 360
	splitAfter             = 8640
)

// fan is how many entries make a page, and how many small objects a merge.
const fan = 8

// brokersPerMerger is how many brokers' uploads one of them merges.
const brokersPerMerger = 16

var (
	markFolded   = cover.New("tier: entries are folded into a page")
	markUnfolded = cover.New("tier: a page is opened again for what has expired")
	markDropped  = cover.New("tier: an expired object is dropped")
)

// janitor removes and replaces entries of the catalog, on the broker with the lowest id. In a large
// cluster the next few share the merging. If two overlap for a moment, the catalog refuses the
// second change to any entry.
type janitor struct {
	*Tier
	// judged has, for each entry that was looked at, how far expiry had come then.
	judged map[meta.ObjectID]expiry
	// unmergeable has the small objects that a merge could not read. They stay as they are.
	unmergeable map[meta.ObjectID]bool
	splitAt     env.Instant
	encoder     block.Encoder
	decoder     block.Decoder
}

// expiry changes whenever a record of a chain expires.
type expiry struct {
	starts  meta.Offset
	deleted uint64
}

func (j *janitor) run(t *env.Task) {
	j.judged, j.unmergeable = map[meta.ObjectID]expiry{}, map[meta.ObjectID]bool{}
	for pass := 1; j.err == nil; pass++ {
		t.Sleep(j.env.Clock, j.Interval)
		var err error
		switch rank, mergers := j.rank(); {
		case rank == 0:
			if err = j.tidy(t, pass%sharedEvery == 0); err == nil && pass%sweepEvery == firstSweep {
				err = j.sweep(t)
			}
		case rank > 0 && rank < mergers:
			err = j.mergeSmall(t)
		}
		if err != nil && j.err == nil {
			j.env.Log.Debug("the upkeep of the tier is held up", "cause", err)
		}
	}
}

// rank gives this broker's place among those that serve, or -1, and how many of them merge.
func (j *janitor) rank() (rank, mergers int) {
	brokers := j.Master.State().Serving(meta.BrokerRole)
	return slices.IndexFunc(brokers, func(b *meta.Broker) bool { return b.ID == j.Node }), 1 + max(0, len(brokers)-1)/brokersPerMerger
}

func (j *janitor) tidy(t *env.Task, expireShared bool) (err error) {
	for _, chain := range slices.Clone(j.catalog().Chains) {
		if chain.Topic != meta.Shared || expireShared {
			err = errors.Join(err, j.expire(t, chain.Topic))
		}
		if chain.Topic == meta.Shared {
			err = errors.Join(err, j.mergeSmall(t))
		}
		if err = errors.Join(err, j.fold(t, chain.Topic)); j.err != nil || err != nil && j.Bucket.Failure() != nil {
			return err
		}
	}
	return errors.Join(err, j.collect(t))
}

func (j *janitor) rearrange(t *env.Task, r meta.Rearrange) error {
	for _, id := range r.Remove {
		delete(j.judged, id)
	}
	return j.propose(t, meta.Command{Rearrange: &r})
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
		if _, all := j.deadBytes(index, 0); all && (len(index.Rows) > 0 || j.Master.State().Deleted(chain)) {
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

// fold makes a page of entries of one height, once there are twice as many as that takes. The
// oldest stay at the top, where they will expire.
func (j *janitor) fold(t *env.Task, chain meta.TopicID) error {
	for height := int8(0); ; {
		entries := j.catalog().Chain(chain).Entries
		if len(entries) < 2*fan || !slices.ContainsFunc(entries, func(e meta.Entry) bool { return e.Height >= height }) {
			return nil
		}
		peers := slices.DeleteFunc(slices.Clone(entries), func(e meta.Entry) bool {
			return e.Height != height || chain == meta.Shared && j.isMergeable(e)
		})
		if len(peers) < 2*fan {
			height++
		} else if err := j.makePage(t, chain, peers[fan:2*fan]); err != nil {
			return err
		}
	}
}

func (j *janitor) makePage(t *env.Task, chain meta.TopicID, entries []meta.Entry) error {
	id, index := j.newID(), new(object.Index)
	page, change := meta.Entry{ID: id, Height: entries[0].Height + 1, Born: entries[0].Born}, meta.Rearrange{Chain: chain, Era: id.Era}
	for _, entry := range entries {
		child, err := j.indexToJudge(t, chain, entry)
		if err != nil {
			return err
		}
		t.Work(j.env.Workers, func() { index.Include(entry, child) })
		page.Bytes, page.Plain = page.Bytes+entry.Bytes, page.Plain+entry.Plain
		change.Remove = append(change.Remove, entry.ID)
	}
	page.Dead, _ = j.deadBytes(index, page.Height)
	var data []byte
	t.Work(j.env.Workers, func() { data = index.Append(nil, id) })
	if err := j.put(t, meta.ObjectName{Chain: chain, ID: id}, data); err != nil {
		return err
	}
	markFolded.Hit()
	j.reader.Remember(chain, id, index)
	change.Add = []meta.Entry{page}
	return j.rearrange(t, change)
}
