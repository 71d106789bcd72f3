package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

type (
	fetchedGroup  = kmsg.OffsetFetchResponseGroup
	fetchedTopic  = kmsg.OffsetFetchResponseGroupTopic
	fetchedOffset = kmsg.OffsetFetchResponseGroupTopicPartition
)

// offsetFetch gives the offsets of one group, or from version 8 of several. Without
// transactions every offset is stable, so RequireStable asks for nothing.
func (s *Server) offsetFetch(c *call, request *kmsg.OffsetFetchRequest) {
	if request.Version < 8 {
		asked := onlyFetchedGroup(request)
		s.fetchOffsets(c, asked, func(answer fetchedGroup) { c.reply(singleGroupResponse(c.version, asked, answer)) })
		return
	}
	groups := distinct(request.Groups, func(asked kmsg.OffsetFetchRequestGroup) string { return asked.Group })
	gather(groups, func(asked kmsg.OffsetFetchRequestGroup, done func(fetchedGroup)) { s.fetchOffsets(c, asked, done) },
		func(answers []fetchedGroup) { c.reply(&kmsg.OffsetFetchResponse{Groups: answers}) })
}

func (s *Server) fetchOffsets(c *call, asked kmsg.OffsetFetchRequestGroup, done func(fetchedGroup)) {
	if !s.allows(c, kmsg.ACLOperationDescribe, auth.Group(asked.Group)) {
		done(fetchedGroup{Group: asked.Group, ErrorCode: kerr.GroupAuthorizationFailed.Code})
		return
	}
	if asked.MemberID != nil {
		if err := s.groups.CheckFetcher(groupCaller(asked.Group, *asked.MemberID, nil, asked.MemberEpoch)); err != nil {
			done(fetchedGroup{Group: asked.Group, ErrorCode: err.Code})
			return
		}
	}
	s.groups.Fetch(asked.Group, func(offsets group.Offsets, err *kerr.Error) {
		answer := fetchedGroup{Group: asked.Group, ErrorCode: codeOf(err)}
		switch {
		case err != nil:
		case asked.Topics == nil:
			answer.Topics = s.allOffsets(c, offsets)
		default:
			answer.Topics = s.namedOffsets(c, asked.Group, offsets, asked.Topics)
			if doubt := s.groups.CheckAbsence(); doubt != nil && slices.ContainsFunc(answer.Topics, lacksAnOffset) {
				answer = fetchedGroup{Group: asked.Group, ErrorCode: doubt.Code}
			}
		}
		done(answer)
	})
}

func lacksAnOffset(topic fetchedTopic) bool {
	return slices.ContainsFunc(topic.Partitions, func(p fetchedOffset) bool { return p.Offset < 0 && p.ErrorCode == 0 })
}

// allOffsets heeds no control, since only tools that watch a group ask for all.
func (s *Server) allOffsets(c *call, offsets group.Offsets) (topics []fetchedTopic) {
	for offset := range offsets.All() {
		topic := s.master.State().Topic(offset.Key.Topic)
		if topic == nil || !s.may(c, kmsg.ACLOperationDescribe, auth.Topic(topic.Name)) {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].Topic != topic.Name {
			topics = append(topics, fetchedTopic{Topic: topic.Name})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, s.resumeFrom(offset))
	}
	return topics
}

// namedOffsets gives a committed offset once however often it is named, since its metadata can
// be a thousand times the size of the question.
func (s *Server) namedOffsets(c *call, id string, offsets group.Offsets, asked []kmsg.OffsetFetchRequestGroupTopic) (topics []fetchedTopic) {
	given := map[meta.Key]bool{}
	for _, wanted := range asked {
		answer, topic := fetchedTopic{Topic: wanted.Topic}, s.master.State().TopicNamed(wanted.Topic)
		if !s.allows(c, kmsg.ACLOperationDescribe, auth.Topic(wanted.Topic)) || !c.admitted(id, wanted.Topic) {
			topics = append(topics, noOffsets(wanted, kerr.TopicAuthorizationFailed.Code))
			continue
		}
		if topic == nil {
			topics = append(topics, noOffsets(wanted, 0))
			continue
		}
		for _, index := range wanted.Partitions {
			switch offset, found := offsets.Get(meta.Key{Topic: topic.ID, Index: meta.Index(index)}); {
			case !found:
				answer.Partitions = append(answer.Partitions, noOffset(index, 0))
			case !given[offset.Key]:
				given[offset.Key] = true
				answer.Partitions = append(answer.Partitions, s.resumeFrom(offset))
			}
		}
		topics = append(topics, answer)
	}
	return topics
}

// resumeFrom moves an offset that a loss has left beyond the end of the log back to that end.
// sarama would take it for out of range, and silently start again from the beginning.
func (s *Server) resumeFrom(offset group.Offset) fetchedOffset {
	if p := s.partitions.Get(offset.Key); p != nil {
		offset.Offset = p.Resumable(offset.Offset)
	} else if placement := s.master.State().Partition(offset.Key); placement != nil {
		// Only its owner knows the end, but to resume before the gap is the same in any case.
		if gap, lost := placement.GapAt(offset.Offset - 1); lost {
			offset.Offset = min(offset.Offset, max(gap.First, placement.Start))
		}
	}
	if topic := s.master.State().Topic(offset.Key.Topic); topic.Partition(offset.Key.Index) != nil && topic.IsView() && offset.Offset >= 0 {
		offset.Offset = s.views.Resumable(topic, offset.Key.Index, offset.Offset)
	}
	return fetchedOffset{
		Partition: int32(offset.Key.Index), Offset: int64(offset.Offset), LeaderEpoch: int32(offset.Epoch), Metadata: &offset.Metadata,
	}
}

// noOffset has empty metadata, because sarama cannot read null there.
func noOffset(index int32, code int16) fetchedOffset {
	return fetchedOffset{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(string), ErrorCode: code}
}

func noOffsets(wanted kmsg.OffsetFetchRequestGroupTopic, code int16) fetchedTopic {
	answer := fetchedTopic{Topic: wanted.Topic}
	for _, index := range wanted.Partitions {
		answer.Partitions = append(answer.Partitions, noOffset(index, code))
	}
	return answer
}

// onlyFetchedGroup keeps a null list of topics, which asks for all, apart from an empty one.
func onlyFetchedGroup(request *kmsg.OffsetFetchRequest) kmsg.OffsetFetchRequestGroup {
	asked := kmsg.OffsetFetchRequestGroup{Group: request.Group}
	if request.Topics != nil {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(request.Topics))
	}
	for i, topic := range request.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions}
	}
	return asked
}

func singleGroupResponse(version int16, asked kmsg.OffsetFetchRequestGroup, answer fetchedGroup) *kmsg.OffsetFetchResponse {
	// Version 1 has no place for the group's error but in each partition.
	if version < 2 && answer.ErrorCode != 0 {
		for _, wanted := range asked.Topics {
			answer.Topics = append(answer.Topics, noOffsets(wanted, answer.ErrorCode))
		}
	}
	response := &kmsg.OffsetFetchResponse{ErrorCode: answer.ErrorCode}
	for _, topic := range answer.Topics {
		partitions := make([]kmsg.OffsetFetchResponseTopicPartition, len(topic.Partitions))
		for i, partition := range topic.Partitions {
			partitions[i] = kmsg.OffsetFetchResponseTopicPartition(partition)
		}
		response.Topics = append(response.Topics, kmsg.OffsetFetchResponseTopic{Topic: topic.Topic, Partitions: partitions})
	}
	return response
}
