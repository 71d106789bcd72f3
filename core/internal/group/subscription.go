package group

import (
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
		for _, protocol := range m.Protocols {
			if k.protocolType != consumerProtocol || !s.add(protocol.Metadata) {
				return subscription{opaque: true}
			}
		}
	}
	return s
}

// add reads the start of a consumer's metadata, which is the same in every version.
func (s subscription) add(metadata []byte) (readable bool) {
	in := kbin.Reader{Src: metadata}
	version, count := in.Int16(), in.Int32()
	for left := count; left > 0 && in.Ok(); left-- {
		s.topics[in.String()] = true
	}
	return version >= 0 && count >= 0 && in.Ok()
}
