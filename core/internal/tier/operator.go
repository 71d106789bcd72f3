package tier

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// Flush returns once the bucket alone has all that was acknowledged before the call: records,
// settings and group offsets. It waits out an outage.
func (tier *Tier) Flush(t *env.Task) (err error) {
	partitions := tier.partitions.All()
	ends := make([]meta.Offset, len(partitions))
	for i, p := range partitions {
		ends[i] = p.Need()
	}
	for i, p := range partitions {
		for tier.err == nil && !p.IsSecured(ends[i]) && p.Stuck() == nil {
			tier.settled.WaitUpTo(t, tier.env.Clock, time.Second)
		}
		if topic := tier.Master.State().Topic(p.Key.Topic); err == nil && topic != nil && !p.IsSecured(ends[i]) {
			err = fmt.Errorf("partition %d of %s cannot be uploaded: %w", p.Key.Index, topic.Name, cmp.Or(tier.err, p.Stuck()))
		}
	}
	for saved := meta.ErrStale; errors.Is(saved, meta.ErrStale); {
		if saved = tier.saveGroups(t, nil); !errors.Is(saved, meta.ErrStale) {
			err = cmp.Or(err, saved)
		}
	}
	return cmp.Or(tier.secure(t), err)
}

// Usage is where one topic's records are.
type Usage struct {
	Topic string
	// Local and Backlog count batches as they came. Backlog is what is due and not yet uploaded.
	Local, Backlog int64
	// Remote is what its blocks take in the bucket, and Plain what those took as they came.
	Remote, Plain int64
	// Oldest is when the first record that the tier lacks arrived, or zero.
	Oldest   meta.Timestamp
	Requests bucket.Requests
}

// Usages describes each topic. What cannot be read now is left out of the figures.
func (tier *Tier) Usages(t *env.Task) []*Usage {
	var usages []*Usage
	byID := map[meta.TopicID]*Usage{}
	for _, topic := range tier.Master.State().Topics {
		usage := &Usage{Topic: topic.Name, Requests: tier.Bucket.RequestsIn(meta.FolderOf(topic.ID))}
		for _, entry := range tier.catalog().Chain(topic.ID).Entries {
			usage.Remote, usage.Plain = usage.Remote+entry.Bytes, usage.Plain+entry.Plain
		}
		usages, byID[topic.ID] = append(usages, usage), usage
	}
	edition := tier.catalog().Edition
	for _, entry := range tier.catalog().Chain(meta.Shared).Entries {
		if tier.Bucket.Failure() != nil {
			break
		}
		if index, err := tier.reader.Index(t, meta.Shared, entry, edition); err == nil {
			for _, row := range index.Rows {
				if usage := byID[row.Key.Topic]; usage != nil {
					usage.Remote, usage.Plain = usage.Remote+row.Size, usage.Plain+row.Plain()
				}
			}
		}
	}
	for _, p := range tier.partitions.All() {
		usage := byID[p.Key.Topic]
		if size, err := p.Size(t); usage != nil && err == nil {
			usage.Local, usage.Backlog = usage.Local+size, usage.Backlog+p.Backlog(p.Placement().Tier.Totals)
		}
		if arrived, exists, _ := p.OldestNotUploaded(t); usage != nil && exists {
			usage.Oldest = min(cmp.Or(usage.Oldest, arrived), arrived)
		}
	}
	return usages
}

// Measure describes the uploads without reading anything.
func (tier *Tier) Measure() measure.Tier {
	m := measure.Tier{Fenced: tier.fenced, Interval: tier.Interval, Backlog: tier.partitions.Backlog(), Requests: tier.Bucket.Requests()}
	if err := tier.Err(); err != nil {
		m.Problem = err.Error()
	}
	return m
}

// Err is why nothing is being uploaded, or nil.
func (tier *Tier) Err() error { return cmp.Or(tier.err, tier.Bucket.Failure(), tier.refused) }

// Damaged is offsets that the tier should have and has lost.
type Damaged struct {
	Topic     string
	Partition meta.Index
	Offsets   meta.Range
}

// verifiersMax is how many partitions are verified side by side.
const verifiersMax = 8

// Verify reads every block that is still kept.
func (tier *Tier) Verify(t *env.Task) (blocks int, damaged []Damaged, err error) {
	tier.reader.Forget()
	wait.Limited(t, tier.env.Tasks, verifiersMax, tier.partitions.All(), func(t *env.Task, _ int, p *partition.Partition) {
		if err != nil || tier.err != nil {
			return
		}
		read, ranges, failure := p.Verify(t)
		blocks, err = blocks+read, cmp.Or(err, failure)
		for _, offsets := range ranges {
			if topic := tier.Master.State().Topic(p.Key.Topic); topic != nil {
				damaged = append(damaged, Damaged{topic.Name, p.Key.Index, offsets})
			}
		}
	})
	return blocks, damaged, cmp.Or(err, tier.err)
}
