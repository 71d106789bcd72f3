package store

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/inspection"
)

// Inspect reads every segment of a store, of whichever cluster, and writes nothing. It shows visit
// each sound batch, newest segment first. Where the log ends is decided as at a start.
func Inspect(t *env.Task, e env.Env, disk env.Disk, name string, ring bool, visit func(frame.Item)) (inspection.Store, error) {
	s := &Store{env: e, files: &files{disk: disk}, config: Config{Env: e, Disk: disk, Name: name, Ring: ring, Cache: NewCache(4 * scanWindowBytes)}}
	defer s.files.closeAll()
	defer s.closeSegments()
	report := inspection.Store{Name: name, Damage: []inspection.Damage{}}
	known, err := s.readIdentity(t)
	if err != nil {
		return report, err
	}
	s.config.Cluster = known.cluster
	found, err := s.recover(t)
	for _, segment := range s.list {
		report.Segments, report.Bytes = report.Segments+1, report.Bytes+segment.bytes
	}
	if err != nil {
		return report, err
	}
	take := func(items []frame.Item) {
		for _, item := range items {
			switch {
			case item.IsHole() || item.Spoiled:
				damage := inspection.Damage{File: s.fileName(item.Position.Segment(), logSuffix), Offset: item.Position.Offset()}
				if item.Size != unknownBytes {
					damage.Bytes = int64(item.Size)
				}
				report.Damage = append(report.Damage, damage)
			case item.Kind == frame.Batch:
				visit(item)
			}
		}
	}
	if take(found.Items); len(found.Items) > 0 && !ring {
		err = s.inspectSealed(t, found.Items[0].Position.Segment(), take)
	}
	slices.SortFunc(report.Damage, func(a, b inspection.Damage) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Offset, b.Offset))
	})
	return report, err
}

// inspectSealed reads the segments before the one that recovery begins in. Each is told where it
// ends by the first frame of the next, so damage to its last frames shows too.
func (s *Store) inspectSealed(t *env.Task, recovered frame.Segment, take func([]frame.Item)) error {
	var end frame.Position
	for _, segment := range slices.Backward(s.list) {
		if segment.id > recovered {
			continue
		}
		seen, err := s.scanSegment(t, segment)
		if err != nil {
			return err
		}
		frames, start := seen.live(), frame.At(segment.id, 0)
		switch {
		case segment.id == recovered:
		case len(frames) == 0:
			take([]frame.Item{frame.Hole(start, unknownBytes)})
		default:
			if end.Segment() != segment.id {
				end = frames[len(frames)-1].End()
			}
			items, _ := follow(slices.DeleteFunc(slices.Clone(frames), func(f scanned) bool { return f.Position >= end }), start, end)
			take(items)
		}
		if end = 0; len(frames) > 0 && frames[0].Position == start {
			end = frames[0].Synced
		}
	}
	return nil
}
