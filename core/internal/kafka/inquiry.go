package kafka

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

func (s *Server) sourceAt(key meta.Key) (source.Source, error) {
	topic := s.master.State().Topic(key.Topic)
	if topic == nil {
		return nil, errUnknownTopicID
	}
	return s.sourceIn(topic, key.Index)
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
