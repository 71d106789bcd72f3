package admin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/internal/meta"
)

// Reset says where a group is to read next.
type Reset struct {
	Group string
	To    mark.Position
	// Topics is empty for all that the group has committed to, and Partitions for all of each.
	Topics     []string
	Partitions []int32
	DryRun     bool
}

// commit is one of a group's offsets.
type commit struct {
	place
	epoch    int32
	metadata *string
}

// Reset moves all of the offsets or none. The group must have no members, unless it is a dry run.
func (s *Session) Reset(t *env.Task, r Reset) ([]Move, error) {
	before, err := s.committed(t, r.Group)
	if err != nil {
		return nil, err
	}
	topics := slices.Clone(r.Topics)
	for _, c := range before {
		if len(r.Topics) == 0 {
			topics = append(topics, c.topic)
		}
	}
	if len(topics) == 0 {
		return nil, refuse(ErrUnknownGroup, "%s has committed to no topic: check its name, or name the topics", aGroup(r.Group))
	}
	var places []place
	slices.Sort(topics)
	for _, topic := range slices.Compact(topics) {
		more, err := s.placesIn(kmsg.ACLOperationRead, topic, r.Partitions)
		if err != nil {
			return nil, err
		}
		places = append(places, more...)
	}
	if err := cmp.Or(s.resolve(t, places, r.To), checkWithin(places)); err != nil {
		return nil, err
	}
	after := make([]commit, len(places))
	for i, p := range places {
		after[i] = commit{place: p, epoch: -1}
	}
	return s.replace(t, r.Group, before, after, r.DryRun)
}

// Clone says which group is to get another's offsets.
type Clone struct {
	From, To string
	// Topics is empty for all that From has committed to.
	Topics []string
	// Overwrite allows it although To has offsets in those partitions.
	Overwrite, DryRun bool
}

// Clone copies offsets as they are at one moment, with their metadata. From may have members, and To may not.
func (s *Session) Clone(t *env.Task, c Clone) ([]Move, error) {
	if c.To == "" || c.To == c.From {
		return nil, refuse(ErrInvalid, "name another group to clone %s to", aGroup(c.From))
	}
	after, err := s.committed(t, c.From)
	if err != nil {
		return nil, err
	}
	for _, topic := range c.Topics {
		if !slices.ContainsFunc(after, func(o commit) bool { return o.topic == topic }) {
			return nil, refuse(ErrInvalid, "%s has no offset in %s", aGroup(c.From), aTopic(topic))
		}
	}
	if after = slices.DeleteFunc(after, func(o commit) bool { return len(c.Topics) > 0 && !slices.Contains(c.Topics, o.topic) }); len(after) == 0 {
		return nil, refuse(ErrUnknownGroup, "%s has committed to no topic: check its name", aGroup(c.From))
	}
	before, err := s.committed(t, c.To)
	if err != nil {
		return nil, err
	}
	moves, err := s.replace(t, c.To, before, after, true)
	if at := slices.IndexFunc(moves, func(m Move) bool { return m.From != nil && *m.From != m.To }); at >= 0 && !c.Overwrite {
		return nil, refuse(ErrExists, "%s has offsets of its own in %s: ask to overwrite them", aGroup(c.To), aTopic(moves[at].Topic))
	}
	if err != nil || c.DryRun {
		return moves, err
	}
	return s.replace(t, c.To, before, after, false)
}

// replace checks the rights beforehand, since the broker would commit what is allowed and leave the rest.
func (s *Session) replace(t *env.Task, group string, before, after []commit, dryRun bool) (moves []Move, err error) {
	if !s.mayGroup(kmsg.ACLOperationRead, group) {
		return nil, s.deny(kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup, group)
	}
	old := map[meta.Key]*int64{}
	for _, c := range before {
		old[c.key] = &c.offset
	}
	asked := &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1}
	for i, c := range after {
		if i == 0 || after[i-1].topic != c.topic {
			if _, err := s.topic(kmsg.ACLOperationRead, c.topic); err != nil {
				return nil, err
			}
			asked.Topics = append(asked.Topics, kmsg.OffsetCommitRequestTopic{Topic: c.topic})
		}
		last := &asked.Topics[len(asked.Topics)-1]
		last.Partitions = append(last.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: c.index(), Offset: c.offset, LeaderEpoch: c.epoch, Metadata: c.metadata})
		moves = append(moves, s.moveOf(c.place, old[c.key]))
	}
	if dryRun {
		return moves, nil
	}
	if err := s.commit(t, asked); err != nil {
		return nil, err
	}
	return moves, nil
}

func (s *Session) commit(t *env.Task, asked *kmsg.OffsetCommitRequest) error {
	// A coordinator that hands a group over refuses commits that it has written already.
	var doubt error
	err := s.persist(t, func() error {
		response, err := request[*kmsg.OffsetCommitResponse](t, s, core.Coordinator(s.state(), asked.Group), asked)
		if err != nil {
			return err
		}
		var stored []string
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if err = cmp.Or(err, outcome(aGroup(asked.Group)+" in "+aTopic(topic.Topic), p.ErrorCode, nil)); p.ErrorCode == 0 {
					stored = append(stored, topic.Topic)
				}
			}
		}
		switch {
		case err != nil && len(stored) > 0:
			return refuse(ErrImpossible, "%v; its offsets in %.1000q have been changed all the same", err, slices.Compact(stored))
		case errors.Is(err, ErrNotBegun):
			doubt = err
		}
		return err
	})
	switch {
	case err != nil && doubt != nil:
		return refuse(ErrNoAnswer, "%v; its offsets may or may not have been changed", err)
	case errors.Is(err, ErrActive):
		return refuse(ErrActive, "%s has members, so nothing was changed: stop them first", aGroup(asked.Group))
	}
	return err
}

// committed gives a group's offsets in the topics that the principal may describe, by topic and partition.
func (s *Session) committed(t *env.Task, group string) (commits []commit, err error) {
	err = s.persist(t, func() error {
		response, err := request[*kmsg.OffsetFetchResponse](t, s, core.Coordinator(s.state(), group), &kmsg.OffsetFetchRequest{Version: 7, Group: group})
		if err != nil {
			return err
		}
		for _, answer := range response.Topics {
			topic := s.state().TopicNamed(answer.Topic)
			for _, p := range answer.Partitions {
				if placement := topic.Partition(meta.Index(p.Partition)); placement != nil && p.ErrorCode == 0 && p.Offset >= 0 {
					key := meta.Key{Topic: topic.ID, Index: meta.Index(p.Partition)}
					commits = append(commits, commit{place{topic: answer.Topic, key: key, start: int64(placement.Start), offset: p.Offset}, p.LeaderEpoch, p.Metadata})
				}
			}
		}
		return outcome(aGroup(group), response.ErrorCode, nil)
	})
	slices.SortStableFunc(commits, func(a, b commit) int { return cmp.Compare(a.topic, b.topic) })
	return commits, err
}

// DeleteGroup removes one that has no members, with its offsets.
func (s *Session) DeleteGroup(t *env.Task, group string) error {
	err := s.persist(t, func() error {
		response, err := request[*kmsg.DeleteGroupsResponse](t, s, core.Coordinator(s.state(), group), &kmsg.DeleteGroupsRequest{Version: 2, Groups: []string{group}})
		if err != nil {
			return err
		}
		return outcome(aGroup(group), only(response.Groups).ErrorCode, nil)
	})
	switch {
	case errors.Is(err, ErrActive):
		return refuse(ErrActive, "%s has members: stop them first", aGroup(group))
	case errors.Is(err, ErrUnknownGroup):
		return unknownGroup(group)
	}
	return err
}

func unknownGroup(name string) error { return refuse(ErrUnknownGroup, "there is no %s", aGroup(name)) }
