package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// noEpoch is what a client sends when it does not know the leader epoch.
const noEpoch = -1

var (
	errEpochTooOld = refuse(kerr.FencedLeaderEpoch, "the partition has a newer leader epoch")
	errEpochTooNew = refuse(kerr.UnknownLeaderEpoch, "the partition has not reached that leader epoch")
)

// topicNamed checks the right first, so that a refusal does not tell whether the topic exists.
func (s *Server) topicNamed(c *call, operation kmsg.ACLOperation, name string) (*meta.Topic, error) {
	if !s.allows(c, operation, auth.Topic(name)) {
		return nil, errTopicDenied
	}
	if name == offsetsTopicName {
		return s.offsetsTopic(operation)
	}
	if topic := s.master.State().TopicNamed(name); topic != nil {
		return topic, nil
	}
	return nil, errUnknownPartition
}

// configuredTopic is topicNamed for the requests about settings, which tell a bad name from an unknown one.
func (s *Server) configuredTopic(c *call, operation kmsg.ACLOperation, name string) (*meta.Topic, error) {
	topic, err := s.topicNamed(c, operation, name)
	if errors.Is(err, errUnknownPartition) {
		return nil, cmp.Or(checkTopicName(name), err)
	}
	return topic, err
}

func (s *Server) topicWithID(c *call, operation kmsg.ACLOperation, id meta.TopicID) (*meta.Topic, error) {
	if id == offsetsTopicID {
		return s.topicNamed(c, operation, offsetsTopicName)
	}
	topic := s.master.State().Topic(id)
	if topic == nil {
		return nil, errUnknownTopicID
	}
	return s.topicNamed(c, operation, topic.Name)
}

// partitionOf takes the results of topicNamed or topicWithID, and passes their error on.
func (s *Server) partitionOf(topic *meta.Topic, topicErr error, index int32) (*partition.Partition, error) {
	if topicErr != nil {
		return nil, topicErr
	}
	if topic.IsView() {
		return nil, errViewStoresNothing
	}
	if topic.Partition(meta.Index(index)) == nil {
		return nil, errUnknownPartition
	}
	if p := s.partitions.Get(meta.Key{Topic: topic.ID, Index: meta.Index(index)}); p != nil {
		return p, nil
	}
	return nil, source.ErrClosed
}

// sourceOf is sourceIn for a request, which may have failed already, and which believes in an epoch.
func (s *Server) sourceOf(topic *meta.Topic, topicErr error, index, epoch int32) (source.Source, error) {
	if topicErr != nil {
		return nil, topicErr
	}
	p, err := s.sourceIn(topic, meta.Index(index))
	if err != nil {
		return nil, err
	}
	switch current := int32(p.Placement().Current().Epoch); {
	case epoch <= noEpoch || epoch == current:
		return p, nil
	case epoch < current:
		return nil, errEpochTooOld
	}
	return nil, errEpochTooNew
}

// sourceIn is what consumers read a partition of a topic or a view from.
func (s *Server) sourceIn(topic *meta.Topic, index meta.Index) (source.Source, error) {
	switch {
	case topic.Partition(index) == nil:
		return nil, errUnknownPartition
	case topic.ID == offsetsTopicID:
		return &s.offsetsSource, nil
	case topic.IsView():
		return s.views.Get(topic, index)
	}
	return s.partitionOf(topic, nil, int32(index))
}
