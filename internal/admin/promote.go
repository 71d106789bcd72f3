package admin

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// A source counts as stopped if it has not grown for quietPeriod. An archive gets catchUpMax to have it all.
const quietPeriod, catchUpMax, archivePoll = 2 * time.Second, 20 * time.Second, 250 * time.Millisecond

// Promotion is what has been taken over from the source.
type Promotion struct {
	Offsets []PromotedOffset `json:"group_offsets"`
	// PassedOver lists the groups that have members here, and keep their own offsets.
	PassedOver []string `json:"passed_over_groups"`
}

// PromotedOffset is one of a group's.
type PromotedOffset struct {
	Group     string `json:"group"`
	Partition int32  `json:"partition"`
	Source    int64  `json:"source_offset"`
	// Offset is the source's, unless the group is further on here.
	Offset int64 `json:"offset"`
}

// Promote makes an archive writable once it has every record of its source, and takes over the source's
// group offsets. With force it leaves behind what is written there from now on. The topic becomes
// writable last, so it can be tried again after any failure.
func (s *Session) Promote(t *env.Task, name string, force bool) (Promotion, error) {
	done := Promotion{Offsets: []PromotedOffset{}, PassedOver: []string{}}
	topic, err := s.topic(kmsg.ACLOperationAlterConfigs, name)
	if err != nil {
		return done, err
	}
	var q SourceQuestion
	if q.Brokers, q.Topic = topic.ArchiveSource(); q.Brokers == "" {
		return done, refuse(ErrImpossible, "%s is not an archive, or has been promoted already", aTopic(name))
	}
	places, ends, err := s.awaitArchive(t, name, q, force)
	if err != nil {
		return done, err
	}
	q.WithGroups = true
	source, err := s.askSource(t, q)
	if err != nil {
		return done, err
	}
	for _, group := range source.Groups {
		copied, err := s.takeOver(t, group, places)
		if errors.Is(err, ErrActive) && force {
			done.PassedOver = append(done.PassedOver, group.Name)
		} else if err != nil {
			return done, refuse(err, "the topic is still read-only: %v", err)
		}
		done.Offsets = append(done.Offsets, copied...)
	}
	if q.WithGroups = false; !force {
		if source, err = s.askSource(t, q); err != nil || !slices.Equal(source.Ends, ends) {
			return done, cmp.Or(err, stillWritten(q))
		}
	}
	return done, s.Configure(t, name, map[string]*string{meta.ArchiveSourceSetting: nil})
}

func stillWritten(q SourceQuestion) error {
	return refuse(ErrImpossible, "%s is still being written at %s: stop its producers, or force it", aTopic(q.Topic), q.Brokers)
}

func (s *Session) askSource(t *env.Task, q SourceQuestion) (SourceAnswer, error) {
	archivers := s.state().Serving(meta.ArchiverRole)
	if len(archivers) == 0 {
		return SourceAnswer{}, refuse(ErrImpossible, "no archiver is running to ask the source: start one, or if the source is gone for good, unset %s", meta.ArchiveSourceSetting)
	}
	answer, err := s.deputy.AskSource(t, archivers[0].ID, q)
	if err != nil {
		err = refuse(ErrNotBegun, "the source at %s cannot be asked (%v): if it is gone for good, unset %s", q.Brokers, err, meta.ArchiveSourceSetting)
	}
	return answer, err
}

// awaitArchive gives the archive's partitions with their ends, once it has all before the source's ends.
func (s *Session) awaitArchive(t *env.Task, name string, q SourceQuestion, force bool) (places []place, goal []int64, err error) {
	for began := s.env.Clock.Now(); s.env.Clock.Now().Sub(began) < catchUpMax; t.Sleep(s.env.Clock, archivePoll) {
		if places, err = s.placesIn(kmsg.ACLOperationDescribe, name, nil); err != nil {
			return nil, nil, err
		}
		if q.Copied, err = s.listOffsets(t, places, askEnd); err != nil {
			return nil, nil, err
		}
		source, err := s.askSource(t, q)
		if err != nil {
			return nil, nil, err
		}
		if goal == nil {
			goal = source.Ends
		}
		if !force && !slices.Equal(goal, source.Ends) {
			return nil, nil, stillWritten(q)
		}
		reached := len(places) >= len(goal)
		for i := range places {
			if places[i].end = q.Copied[i]; i >= len(goal) {
				continue
			}
			if reached = reached && q.Copied[i] >= goal[i]; q.Copied[i] > goal[i] && !force {
				return nil, nil, refuse(ErrImpossible, "partition %d ends at offset %d at the source and at %d here: it has been truncated or created anew there", i, goal[i], q.Copied[i])
			}
		}
		if (reached || !source.Lacking) && (force || s.env.Clock.Now().Sub(began) >= quietPeriod) {
			return places, goal, nil
		}
	}
	return nil, nil, refuse(ErrBehind, "%s has yet to catch up with its source: ask again later", aTopic(name))
}

// takeOver moves no offset back, and none beyond the archive's end, where it would skip a new record.
func (s *Session) takeOver(t *env.Task, group env.UpstreamGroup, places []place) (copied []PromotedOffset, err error) {
	before, err := s.committed(t, group.Name)
	if err != nil {
		return nil, err
	}
	ours := map[meta.Key]*int64{}
	for _, c := range before {
		ours[c.key] = &c.offset
	}
	var after []commit
	for _, theirs := range group.Offsets {
		if theirs.Partition < 0 || int(theirs.Partition) >= len(places) {
			continue
		}
		p := places[theirs.Partition]
		if p.offset = min(theirs.Offset, p.end); ours[p.key] == nil || *ours[p.key] < p.offset {
			after = append(after, commit{place: p, epoch: -1})
		} else {
			p.offset = *ours[p.key]
		}
		copied = append(copied, PromotedOffset{group.Name, theirs.Partition, theirs.Offset, p.offset})
	}
	if _, err := s.replace(t, group.Name, before, after, len(after) == 0); err != nil {
		return nil, err
	}
	return copied, nil
}
