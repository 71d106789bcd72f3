package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// createPartitions leaves their placement to the master, whatever assignment is given.
func (s *Server) createPartitions(c *call, request *kmsg.CreatePartitionsRequest) {
	nameOf := func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic }
	asked, again := once(request.Topics, nameOf)
	plans := make([]plan, len(asked))
	for i, topic := range asked {
		if plans[i].command.AddPartitions, plans[i].err = s.planPartitions(c, topic); again[topic.Topic] {
			plans[i].err = errRepeated
		}
	}
	s.env.Tasks.Go(func(t *env.Task) {
		if !request.ValidateOnly {
			s.carryOut(t, plans)
		}
		response := kmsg.NewPtrCreatePartitionsResponse()
		for i, topic := range asked {
			answer := kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic}
			answer.ErrorCode, answer.ErrorMessage = explain(plans[i].err)
			response.Topics = append(response.Topics, answer)
		}
		c.reply(response)
	})
}

func (s *Server) planPartitions(c *call, asked kmsg.CreatePartitionsRequestTopic) (*meta.AddPartitions, error) {
	topic, err := s.topicNamed(c, kmsg.ACLOperationAlter, asked.Topic)
	if err != nil {
		return nil, err
	}
	add := &meta.AddPartitions{Topic: topic.ID, Total: int(asked.Count)}
	if err := s.master.State().CheckAdd(*add); err != nil {
		return nil, err
	}
	if more := add.Total - len(topic.Partitions); len(asked.Assignment) > 0 && len(asked.Assignment) != more {
		return nil, refuse(kerr.InvalidReplicaAssignment, "%d partitions are added and %d are assigned", more, len(asked.Assignment))
	}
	return add, nil
}
