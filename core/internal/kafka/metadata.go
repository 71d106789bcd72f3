package kafka

import (
	"cmp"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

// autoCreatesMax is how many topics one request may create. The client asks again for the rest.
const autoCreatesMax = 256

var errNotCreatedYet = refuse(kerr.LeaderNotAvailable, "the topic has not been created yet")

// metadata waits for the topics that it creates, so a client's first try already succeeds.
// Before version 4 a client cannot refuse their creation, and in version 0 no topics means all.
func (s *Server) metadata(c *call, request *kmsg.MetadataRequest) {
	all := request.Topics == nil || request.Version == 0 && len(request.Topics) == 0
	asked := distinct(request.Topics, func(topic kmsg.MetadataRequestTopic) topicKey {
		if topic.TopicID != (meta.TopicID{}) {
			return topicKey{id: topic.TopicID} // The id decides, whatever name comes with it.
		}
		return topicKey{name: textOf(topic.Topic)}
	})
	creates := s.config.AutoCreateTopics && (request.AllowAutoTopicCreation || request.Version < 4)
	s.env.Tasks.Go(func(t *env.Task) {
		var failures map[string]error
		if creates {
			failures = s.autoCreate(t, c, asked)
		}
		response := s.clusterMetadata(c, request)
		for _, topic := range asked {
			response.Topics = append(response.Topics, s.askedMetadata(c, request, topic, failures[textOf(topic.Topic)]))
		}
		if all {
			response.Topics = s.allMetadata(c, request)
		}
		c.reply(response)
	})
}

func (s *Server) autoCreate(t *env.Task, c *call, asked []kmsg.MetadataRequestTopic) map[string]error {
	failures := map[string]error{}
	var plans []plan
	for _, topic := range asked {
		if topic.Topic == nil || topic.TopicID != (meta.TopicID{}) || s.master.State().TopicNamed(*topic.Topic) != nil {
			continue
		}
		create, err := s.planTopic(c, *topic.Topic, s.config.DefaultPartitions, nil)
		if err == nil && len(plans) == autoCreatesMax {
			err = errNotCreatedYet
		}
		if failures[*topic.Topic] = err; err == nil {
			plans = append(plans, plan{command: meta.Command{CreateTopic: create}})
		}
	}
	s.carryOut(t, plans)
	for _, p := range plans {
		name := p.command.CreateTopic.Name
		if p.err == nil {
			s.env.Log.Info("created a topic on first use", "topic", name, "partitions", s.config.DefaultPartitions)
		} else if !errors.Is(p.err, meta.ErrTopicExists) {
			failures[name] = errNotCreatedYet
		}
	}
	return failures
}

func (s *Server) clusterMetadata(c *call, request *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	state := s.master.State()
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(state.Cluster.String()), int32(s.config.Node)
	for _, broker := range state.Serving(meta.BrokerRole) {
		if at, found := c.addressOf(broker); found {
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(broker.ID), Host: at.Host, Port: at.Port})
		}
	}
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = s.clusterOperations(c)
	}
	return response
}

func (s *Server) allMetadata(c *call, request *kmsg.MetadataRequest) (topics []kmsg.MetadataResponseTopic) {
	for _, topic := range s.master.State().Readable() {
		if s.may(c, kmsg.ACLOperationDescribe, auth.Topic(topic.Name)) {
			topics = append(topics, s.topicMetadata(c, request, topic))
		}
	}
	if topic, err := s.offsetsTopic(kmsg.ACLOperationDescribe); err == nil && s.may(c, kmsg.ACLOperationDescribe, auth.Topic(offsetsTopicName)) {
		topics = append(topics, s.topicMetadata(c, request, topic))
	}
	return topics
}

func (s *Server) askedMetadata(c *call, request *kmsg.MetadataRequest, asked kmsg.MetadataRequestTopic, failure error) kmsg.MetadataResponseTopic {
	var topic *meta.Topic
	var err error
	if asked.TopicID != (meta.TopicID{}) {
		topic, err = s.topicWithID(c, kmsg.ACLOperationDescribe, asked.TopicID)
	} else {
		topic, err = s.topicNamed(c, kmsg.ACLOperationDescribe, textOf(asked.Topic))
	}
	if err == nil {
		return s.topicMetadata(c, request, topic)
	}
	answer := kmsg.NewMetadataResponseTopic()
	if errors.Is(err, errUnknownPartition) {
		err = cmp.Or(failure, checkTopicName(textOf(asked.Topic)), err)
		if request.IncludeTopicAuthorizedOperations {
			answer.AuthorizedOperations = s.topicOperations(c, textOf(asked.Topic))
		}
	}
	answer.ErrorCode, answer.Topic, answer.TopicID = errorCode(err), asked.Topic, asked.TopicID
	if request.Version < 12 {
		answer.Topic = new(textOf(asked.Topic)) // It cannot be null yet.
	}
	return answer
}

func (s *Server) topicMetadata(c *call, request *kmsg.MetadataRequest, topic *meta.Topic) kmsg.MetadataResponseTopic {
	answer := kmsg.NewMetadataResponseTopic()
	answer.Topic, answer.TopicID, answer.IsInternal = new(topic.Name), topic.ID, topic.ID == offsetsTopicID
	if request.IncludeTopicAuthorizedOperations {
		answer.AuthorizedOperations = s.topicOperations(c, topic.Name)
	}
	answer.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	var owner []int32
	for i, placement := range topic.Partitions {
		if owner == nil || owner[0] != int32(placement.Node) {
			owner = []int32{int32(placement.Node)}
		}
		p := kmsg.MetadataResponseTopicPartition{Partition: int32(i), Leader: owner[0], LeaderEpoch: int32(placement.Current().Epoch), Replicas: owner, ISR: owner}
		if !s.isServed(meta.Key{Topic: cmp.Or(topic.Base, topic.ID), Index: meta.Index(i)}, placement) || !c.reaches(placement.Node) {
			p.ErrorCode, p.Leader, p.ISR, p.OfflineReplicas = kerr.LeaderNotAvailable.Code, -1, nil, owner
		}
		answer.Partitions[i] = p
	}
	return answer
}

// isServed goes by the master's word for another broker's partition.
func (s *Server) isServed(key meta.Key, placement *meta.Partition) bool {
	state := s.master.State()
	if placement.Node == s.config.Node {
		return key.Topic == offsetsTopicID || s.partitions.Get(key) != nil
	}
	store := state.Store(placement.Store)
	return state.Broker(placement.Node).Serves(meta.BrokerRole) && (store == nil || !store.Absent)
}
