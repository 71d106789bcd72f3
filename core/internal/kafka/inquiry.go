package kafka

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// What may need a disk or the tier is looked up by surveyorsMax tasks for at most surveyMax, so
// that an inquiry is answered during an outage too. Each lets the loop turn after surveyStride.
const (
	surveyMax    = 2 * time.Second
	surveyorsMax = 8
	surveyStride = 64
)

// survey gives look's result for each of count things, or nil where that failed or came too late.
func survey[T any](t *env.Task, e env.Env, count int, look func(t *env.Task, i int) (T, error)) []*T {
	found, deadline := make([]*T, count), e.Clock.Now().Add(surveyMax)
	next, running := 0, min(count, surveyorsMax)
	var ended bell.Bell
	for range running {
		e.Tasks.Go(func(t *env.Task) {
			for next < count && e.Clock.Now() < deadline {
				i := next
				next++
				if value, err := look(t, i); err == nil {
					found[i] = &value
				}
				if next%surveyStride == 0 {
					t.Sleep(e.Clock, 0)
				}
			}
			running--
			ended.Ring(e.Clock)
		})
	}
	for running > 0 && e.Clock.Now() < deadline {
		ended.WaitUpTo(t, e.Clock, deadline.Sub(e.Clock.Now()))
	}
	return slices.Clone(found)
}

func (s *Server) sourceAt(key meta.Key) (source.Source, error) {
	topic := s.master.State().Topic(key.Topic)
	if topic == nil {
		return nil, errUnknownTopicID
	}
	return s.Source(topic, key.Index)
}

func (s *Server) sizesOf(t *env.Task, keys []meta.Key) []*inquiry.Size {
	return survey(t, s.env, len(keys), func(t *env.Task, i int) (inquiry.Size, error) {
		if p := s.partitions.Get(keys[i]); p != nil {
			return p.Sizes(t)
		}
		return inquiry.Size{}, source.ErrClosed
	})
}

// Extents describes partitions of topics and views.
func (s *Server) Extents(t *env.Task, keys []meta.Key) []*inquiry.Extent {
	extents := make([]*inquiry.Extent, len(keys))
	for i, size := range s.sizesOf(t, keys) {
		if from, err := s.sourceAt(keys[i]); err == nil {
			extents[i] = &inquiry.Extent{Start: from.Placement().Start, End: from.End(), Size: size}
		}
	}
	return extents
}

// Sums adds up this broker's partitions of each topic.
func (s *Server) Sums(t *env.Task, topics []meta.TopicID) []inquiry.Sum {
	var keys []meta.Key
	var of []*inquiry.Sum
	sums := make([]inquiry.Sum, len(topics))
	for i, id := range topics {
		if topic := s.master.State().Topic(id); topic != nil {
			for index, p := range topic.Partitions {
				if p.Node == s.config.Node {
					keys, of = append(keys, meta.Key{Topic: id, Index: meta.Index(index)}), append(of, &sums[i])
				}
			}
		}
	}
	for i, size := range s.sizesOf(t, keys) {
		if size != nil {
			of[i].Add(*size)
			of[i].Partitions++
		}
	}
	return sums
}

// Lags falls back on counting offsets outside gaps, which needs no I/O and is exact but for a view.
func (s *Server) Lags(t *env.Task, positions []inquiry.Position) []*inquiry.Lag {
	lags := make([]*inquiry.Lag, len(positions))
	for i, exact := range survey(t, s.env, len(positions), func(t *env.Task, i int) (source.Lag, error) {
		from, err := s.sourceAt(positions[i].Key)
		if err != nil {
			return source.Lag{}, err
		}
		return from.Lag(t, positions[i].Offset)
	}) {
		from, err := s.sourceAt(positions[i].Key)
		if err != nil {
			continue
		}
		lag := &inquiry.Lag{Start: from.Placement().Start, End: from.End()}
		if lags[i] = lag; exact == nil {
			lag.Records = from.Placement().KeptIn(min(max(positions[i].Offset, lag.Start), lag.End), lag.End)
			lag.Estimate = lag.Records > 0 && s.master.State().Topic(positions[i].Key.Topic).IsView()
			continue
		}
		if lag.Records, lag.Estimate = exact.Records, exact.Estimate; lag.Records > 0 {
			lag.Place = exact.Place.String()
		}
		if exact.Oldest != 0 {
			lag.Seconds = new(float64(max(0, meta.TimestampOf(s.env.Clock.Wall())-exact.Oldest)) / 1000)
		}
	}
	return lags
}

// Groups describes those that this broker coordinates.
func (s *Server) Groups(t *env.Task, which inquiry.Groups) (groups []inquiry.Group, err error) {
	var listed []group.Summary
	var refusal *kerr.Error
	if which.ID != nil {
		listed = []group.Summary{{ID: *which.ID}}
	} else if listed, refusal = s.groups.List(); refusal != nil {
		return nil, refusal
	}
	for i, summary := range listed {
		if i%surveyStride == surveyStride-1 {
			t.Sleep(s.env.Clock, 0)
		}
		g, refusal := s.inquireGroup(t, summary.ID, which)
		if refusal != nil && which.ID != nil {
			return nil, refusal
		}
		if g != nil {
			groups = append(groups, *g)
		}
	}
	return groups, nil
}

func (s *Server) inquireGroup(t *env.Task, id string, which inquiry.Groups) (*inquiry.Group, *kerr.Error) {
	d, refusal := s.groups.Describe(id)
	if refusal != nil || d.State == group.Dead {
		return nil, refusal
	}
	g := &inquiry.Group{ID: id, Type: d.Type, State: d.State.String(), Assignor: d.Protocol, MemberCount: len(d.Members)}
	if which == (inquiry.Groups{}) {
		return g, nil
	}
	foreign := func(key meta.Key) bool { return which.Topic != nil && key.Topic != *which.Topic }
	for _, m := range d.Members {
		held := slices.DeleteFunc(slices.Clone(m.Partitions), foreign)
		if which.Topic == nil || len(held) > 0 || s.isAmong(*which.Topic, m.Topics) {
			g.Members = append(g.Members, inquiry.Member{ID: m.ID, Instance: m.Instance, Partitions: held,
				Client: inquiry.Client{Principal: m.Principal, ClientID: m.ClientID, Host: strings.TrimPrefix(m.ClientHost, "/")}})
		}
	}
	for _, c := range d.Committers {
		if held := slices.DeleteFunc(slices.Clone(c.Partitions), foreign); len(held) > 0 {
			g.Committers = append(g.Committers, inquiry.Member{Client: inquiry.Client(c.Reader), Partitions: held})
		}
	}
	t.Wait(func(wake func()) {
		s.groups.Fetch(id, func(offsets group.Offsets, err *kerr.Error) {
			for offset := range offsets.All() {
				if !foreign(offset.Key) {
					g.Offsets = append(g.Offsets, inquiry.Position{Key: offset.Key, Offset: meta.Offset(s.resumeFrom(offset).Offset)})
				}
			}
			refusal = err
			s.env.Clock.After(0, wake)
		})
	})
	if refusal != nil || which.Topic != nil && len(g.Members)+len(g.Offsets) == 0 {
		return nil, refusal
	}
	return g, nil
}

func (s *Server) isAmong(id meta.TopicID, names []string) bool {
	topic := s.master.State().Topic(id)
	return topic != nil && slices.Contains(names, topic.Name)
}
