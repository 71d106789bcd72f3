package tier

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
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

// janitor removes and replaces entries of the catalog, on the broker with the lowest id. In a large
// cluster the next few share the merging. If two overlap for a moment, the catalog refuses the
// second change to any entry.
type janitor struct {
	*Tier
	// judged has, for each entry that was looked at, how far expiry had come then.
	judged map[meta.ObjectID]expiry
	// unmergeable has the small objects that a merge could not read. They stay as they are.
	unmergeable map[meta.ObjectID]bool
	// horizons has one for each chain in which an index has been found damaged.
	horizons map[meta.TopicID]*horizon
	splitAt  env.Instant
	encoder  block.Encoder
	decoder  block.Decoder
}

func (j *janitor) run(t *env.Task) {
	j.judged, j.unmergeable, j.horizons = map[meta.ObjectID]expiry{}, map[meta.ObjectID]bool{}, map[meta.TopicID]*horizon{}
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

// forget drops the notes on an object that has left the catalog, which another broker's merge may have done.
func (j *janitor) forget(name meta.ObjectName) {
	delete(j.judged, name.ID)
	delete(j.unmergeable, name.ID)
	if j.Master.State().Deleted(name.Chain) {
		delete(j.horizons, name.Chain)
	}
}
