package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// deleteTopics takes names, or from version 6 ids too. The space is freed soon after the reply.
func (s *Server) deleteTopics(c *call, request *kmsg.DeleteTopicsRequest) {
	for _, name := range request.TopicNames {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	keyOf := func(topic kmsg.DeleteTopicsRequestTopic) topicKey {
		return topicKey{textOf(topic.Topic), topic.TopicID}
	}
	asked, again := once(request.Topics, keyOf)

	response := &kmsg.DeleteTopicsResponse{Topics: make([]kmsg.DeleteTopicsResponseTopic, len(asked))}
	plans := make([]plan, len(asked))
	for i, named := range asked {
		response.Topics[i] = kmsg.DeleteTopicsResponseTopic{Topic: named.Topic, TopicID: named.TopicID}
		topic, err := s.topicToDelete(c, named)
		if again[keyOf(named)] {
			err = errRepeated
		}
		if plans[i].err = err; err == nil {
			plans[i].command.DeleteTopic = new(topic.ID)
			response.Topics[i].Topic, response.Topics[i].TopicID = new(topic.Name), topic.ID
		}
	}
	s.env.Tasks.Go(func(t *env.Task) {
		s.carryOut(t, plans)
		for i, p := range plans {
			answer := &response.Topics[i]
			if answer.ErrorCode, answer.ErrorMessage = explain(p.err); p.err == nil {
				s.env.Log.Info("deleted a topic", "topic", *answer.Topic)
			}
		}
		c.reply(response)
	})
}

func (s *Server) topicToDelete(c *call, named kmsg.DeleteTopicsRequestTopic) (*meta.Topic, error) {
	switch byID := named.TopicID != (meta.TopicID{}); {
	case byID == (named.Topic != nil):
		return nil, refuse(kerr.InvalidRequest, "give either a topic's name or its id")
	case byID:
		return s.topicWithID(c, kmsg.ACLOperationDelete, named.TopicID)
	}
	return s.topicNamed(c, kmsg.ACLOperationDelete, *named.Topic)
}
