package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/sluice/sluice/internal/meta"
)

// consumerProtocol is the one protocol type whose metadata the coordinator can read.
const consumerProtocol = "consumer"

// subscription is the topics that a group's members read.
type subscription struct {
	// opaque means that they could be reading anything.
	opaque bool
	topics map[string]bool
}

// has takes nil for a topic that the metadata does not know.
func (s subscription) has(topic *meta.Topic) bool {
	return s.opaque || topic != nil && s.topics[topic.Name]
}

func (k *classic) subscription() subscription {
	s := subscription{topics: map[string]bool{}}
	for _, m := range k.members.list {
		topics, readable := m.topics(k.protocolType)
		if !readable {
			return subscription{opaque: true}
		}
		for _, topic := range topics {
			s.topics[topic] = true
		}
	}
	return s
}

// topics reads the start of a consumer's metadata, which is the same in every version.
func (p Profile) topics(protocolType string) (topics []string, readable bool) {
	if protocolType != consumerProtocol {
		return nil, false
	}
	readable = true
	for _, protocol := range p.Protocols {
		in := kbin.Reader{Src: protocol.Metadata}
		version, count := in.Int16(), in.Int32()
		for left := count; left > 0 && in.Ok(); left-- {
			if topic := in.String(); in.Ok() {
				topics = append(topics, topic)
			}
		}
		readable = readable && version >= 0 && count >= 0 && in.Ok()
	}
	slices.Sort(topics)
	return slices.Compact(topics), readable
}

// assignedPartitions reads the start of a consumer's assignment, and leaves out what does not exist.
func assignedPartitions(state *meta.State, assignment []byte) (keys []meta.Key) {
	in := kbin.Reader{Src: assignment}
	in.Int16()
	for topics := in.Int32(); topics > 0 && in.Ok(); topics-- {
		topic := state.TopicNamed(in.String())
		for left := in.Int32(); left > 0 && in.Ok(); left-- {
			if index := meta.Index(in.Int32()); in.Ok() && topic.Partition(index) != nil {
				keys = append(keys, meta.Key{Topic: topic.ID, Index: index})
			}
		}
	}
	slices.SortFunc(keys, meta.Key.Compare)
	return slices.Compact(keys)
}
