package kafka

import (
	"cmp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

// consumerGroupHeartbeat is the whole of a member's side of KIP-848. Version 1 brought regular
// expressions, and has the client choose its member id.
func (s *Server) consumerGroupHeartbeat(c *call, request *kmsg.ConsumerGroupHeartbeatRequest) {
	reply := func(answer group.BeatReply) { c.reply(consumerHeartbeatResponse(answer)) }
	if refusal := s.checkConsumerHeartbeat(c, request); refusal.Err != nil {
		reply(refusal)
		return
	}
	beat := group.Beat{
		Caller: groupCaller(request.Group, request.MemberID, request.InstanceID, request.MemberEpoch),
		From:   c.groupReader(), Rack: request.RackID, RebalanceTimeout: time.Duration(request.RebalanceTimeoutMillis) * time.Millisecond,
		Topics: request.SubscribedTopicNames, Pattern: request.SubscribedTopicRegex, Assignor: request.ServerAssignor,
	}
	if request.Topics != nil {
		beat.Owned = []meta.Key{}
	}
	for _, topic := range request.Topics {
		for _, index := range topic.Partitions {
			beat.Owned = append(beat.Owned, meta.Key{Topic: topic.TopicID, Index: meta.Index(index)})
		}
	}
	s.groups.Beat(beat, reply)
}

func (s *Server) checkConsumerHeartbeat(c *call, request *kmsg.ConsumerGroupHeartbeatRequest) group.BeatReply {
	if !s.allows(c, kmsg.ACLOperationRead, auth.Group(request.Group)) {
		return group.BeatReply{Err: kerr.GroupAuthorizationFailed}
	}
	for _, topic := range request.SubscribedTopicNames {
		if !s.allows(c, kmsg.ACLOperationDescribe, auth.Topic(topic)) {
			return group.BeatReply{Err: kerr.TopicAuthorizationFailed, Reason: "not allowed to describe topic " + topic}
		}
	}
	switch {
	case request.Version >= 1 && strings.TrimSpace(request.MemberID) == "":
		return group.BeatReply{Err: kerr.InvalidRequest, Reason: "from version 1 a member must choose its own id"}
	case request.Group == "":
		return group.BeatReply{Err: kerr.InvalidRequest, Reason: "the group's id is empty"}
	}
	return group.BeatReply{}
}

func consumerHeartbeatResponse(answer group.BeatReply) *kmsg.ConsumerGroupHeartbeatResponse {
	response := kmsg.NewPtrConsumerGroupHeartbeatResponse()
	if answer.Err != nil {
		response.ErrorCode, response.ErrorMessage = explain(refuse(answer.Err, "%s", cmp.Or(answer.Reason, answer.Err.Description)))
		return response
	}
	response.MemberID, response.MemberEpoch = &answer.MemberID, int32(answer.Epoch)
	response.HeartbeatIntervalMillis = int32(answer.Interval.Milliseconds())
	if answer.Assigns {
		response.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for _, run := range byTopic(answer.Assigned) {
			response.Assignment.Topics = append(response.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: run.Topic, Partitions: run.Indexes})
		}
	}
	return response
}

// topicRun is partitions of one topic.
type topicRun struct {
	Topic   meta.TopicID
	Indexes []int32
}

// byTopic takes partitions in ascending order.
func byTopic(keys []meta.Key) (runs []topicRun) {
	for _, key := range keys {
		if len(runs) == 0 || runs[len(runs)-1].Topic != key.Topic {
			runs = append(runs, topicRun{Topic: key.Topic})
		}
		last := &runs[len(runs)-1]
		last.Indexes = append(last.Indexes, int32(key.Index))
	}
	return runs
}
