package kafka

import (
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

// sourceOf is what a consumer that believes in epoch reads a partition from.
func (s *Server) sourceOf(topic *meta.Topic, topicErr error, index, epoch int32) (source.Source, error) {
	if topicErr != nil {
		return nil, topicErr
	}
	p, err := s.Source(topic, meta.Index(index))
	if err != nil {
		return nil, err
	}
	switch current := int32(p.Placement().Current().Epoch); {
	case epoch == noEpoch || epoch == current:
		return p, nil
	case epoch < current:
		return nil, errEpochTooOld
	}
	return nil, errEpochTooNew
}

// operations gives, as Kafka's bit set, those of the candidates that the caller may perform.
func (s *Server) operations(c *call, resource auth.Resource, candidates ...kmsg.ACLOperation) (bits int32) {
	for _, operation := range candidates {
		if s.may(c, operation, resource) {
			bits |= 1 << operation
		}
	}
	return bits
}
