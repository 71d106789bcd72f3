package partition

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// sighting is a partition's end at the last look. It dates the backlog without reading an index.
type sighting struct {
	end meta.Offset
	at  meta.Timestamp
	// since is a time before which nothing that the tier lacks had arrived.
	since meta.Timestamp
}

// TakePeak adds up the highest exposure of each store since the last call.
func (s *Set) TakePeak() (peak measure.Exposure) {
	for _, l := range s.logs {
		peak.Add(l.store.TakePeak())
	}
	return peak
}

// Backlog is what the tier lacks. The age is too high by at most the time between two calls, or
// while an upload is slow, by the time since the last record that it has.
func (s *Set) Backlog() (backlog measure.Backlog) {
	now, remote := s.wall(), s.master.State().Catalog.Remote
	var undated []*Partition
	for _, p := range s.All() {
		tiered, seen := &p.placement.Tier, &p.upload.seen
		bytes := p.Backlog(tiered.Totals)
		switch {
		case seen.at == 0:
			if seen.since = now; remote && bytes > 0 {
				undated = append(undated, p)
			}
		case p.Reaches(tiered.End, seen.end):
			seen.since = seen.at
		}
		seen.end, seen.at = p.state.End, now
		if backlog.Bytes += bytes; remote && bytes > 0 {
			backlog.Age = max(backlog.Age, time.Duration(now-max(seen.since, tiered.Arrived))*time.Millisecond)
		}
	}
	if len(undated) > 0 {
		s.env.Tasks.Go(func(t *env.Task) { dateBacklogs(t, undated) })
	}
	return backlog
}

// dateBacklogs is for partitions that were opened with one, so that a restart does not hide its age.
func dateBacklogs(t *env.Task, partitions []*Partition) {
	for _, p := range partitions {
		if p.closed || !p.log.serving {
			continue
		}
		if arrived, exists, _ := p.OldestNotUploaded(t); exists { // The upload meets any error too, and reports it.
			p.upload.seen.since = arrived
		}
	}
}
