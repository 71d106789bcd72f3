package admin

import (
	"maps"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Topic is a topic or a view.
type Topic struct {
	Name string `json:"name"`
	// Kind is "topic", "view" or "archive".
	Kind       string    `json:"kind"`
	Created    time.Time `json:"created"`
	Partitions int       `json:"partitions"`
	// Unserved counts the partitions whose broker or directory is gone.
	Unserved int `json:"unserved_partitions"`
	// Settings has those that differ from the defaults. It is empty without the right DescribeConfigs.
	Settings map[string]string `json:"settings"`
	// Size is null for a view, and if no partition could be measured.
	Size *inquiry.Size `json:"size"`
	// Measured counts the partitions that size covers.
	Measured int `json:"measured_partitions"`
}

// TopicNames lists those that the principal may describe, of one kind or with "" of any, whose names
// have a text in them.
func (s *Session) TopicNames(kind, text string) (names []string) {
	text = strings.ToLower(text)
	for _, topic := range s.state().Readable() {
		if (kind == "" || kind == kindOf(topic)) && strings.Contains(strings.ToLower(topic.Name), text) && s.mayTopic(kmsg.ACLOperationDescribe, topic.Name) {
			names = append(names, topic.Name)
		}
	}
	return names
}

func kindOf(topic *meta.Topic) string {
	switch {
	case topic.IsView():
		return "view"
	case topic.Archived():
		return "archive"
	}
	return "topic"
}

// Topics leaves out those that are gone, or that the principal may not describe.
func (s *Session) Topics(t *env.Task, names []string) []Topic {
	topics, ids := []Topic{}, []meta.TopicID(nil)
	for _, name := range names {
		topic, err := s.topic(kmsg.ACLOperationDescribe, name)
		if err != nil {
			continue
		}
		described := Topic{Name: name, Kind: kindOf(topic), Created: topic.Created.Time(), Partitions: len(topic.Partitions), Settings: map[string]string{}}
		if s.mayTopic(kmsg.ACLOperationDescribeConfigs, name) {
			maps.Copy(described.Settings, topic.Config)
		}
		for _, p := range topic.Partitions {
			if !s.isServed(p) {
				described.Unserved++
			}
		}
		topics, ids = append(topics, described), append(ids, topic.ID)
	}
	answers, _ := s.inquireAll(t, inquiry.Question{Sizes: ids})
	for _, answer := range answers {
		for i, sum := range answer.Sizes {
			if sum.Partitions > 0 && topics[i].Size == nil {
				topics[i].Size = new(inquiry.Size)
			}
			if topics[i].Measured += sum.Partitions; sum.Partitions > 0 {
				topics[i].Size.Add(sum.Size)
			}
		}
	}
	return topics
}

func (s *Session) isServed(p *meta.Partition) bool {
	store := s.state().Store(p.Store)
	return store != nil && !store.Absent && s.state().Broker(p.Node).Serves(meta.BrokerRole)
}

// Topic describes one.
func (s *Session) Topic(t *env.Task, name string) (Topic, error) {
	if _, err := s.topic(kmsg.ACLOperationDescribe, name); err != nil {
		return Topic{}, err
	}
	return only(s.Topics(t, []string{name})), nil
}

// Partition is one of a topic or a view.
type Partition struct {
	Partition int32       `json:"partition"`
	Broker    meta.NodeID `json:"broker"`
	Epoch     int32       `json:"epoch"`
	Start     int64       `json:"start_offset"`
	// End follows the last record. It is null while the partition is not served.
	End *int64 `json:"end_offset"`
	// Gaps counts the ranges of offsets that are in the loss ledger.
	Gaps int           `json:"gaps"`
	Size *inquiry.Size `json:"size"`
}

// Partitions describes up to limit partitions from first on, and says how many the topic has.
func (s *Session) Partitions(t *env.Task, name string, first, limit int) (partitions []Partition, total int, err error) {
	topic, err := s.topic(kmsg.ACLOperationDescribe, name)
	if err != nil {
		return nil, 0, err
	}
	partitions, total = []Partition{}, len(topic.Partitions)
	var keys []meta.Key
	for index := first; index < total && len(keys) < limit; index++ {
		p := topic.Partitions[index]
		keys = append(keys, meta.Key{Topic: topic.ID, Index: meta.Index(index)})
		partitions = append(partitions, Partition{Partition: int32(index), Broker: p.Node, Epoch: int32(p.Current().Epoch), Start: int64(p.Start), Gaps: len(p.Gaps)})
	}
	extents := make([]*inquiry.Extent, len(keys))
	// A broker that does not answer shows as partitions without an end.
	_ = s.byOwner(t, keys, func(t *env.Task, broker meta.NodeID, places []int) error {
		answer, err := s.deputy.Inquire(t, broker, inquiry.Question{Extents: pick(keys, places)})
		scatter(extents, places, answer.Extents)
		return err
	})
	for i, extent := range extents {
		if p := &partitions[i]; extent != nil {
			p.Start, p.End, p.Size = int64(extent.Start), new(int64(extent.End)), extent.Size
		}
	}
	return partitions, total, nil
}

// Setting is one of a topic's.
type Setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Default is the value that applies unless the topic has its own, which IsSet says.
	Default string `json:"default"`
	IsSet   bool   `json:"is_set"`
	// Fixed means that it can be given only when the topic is created.
	Fixed bool `json:"fixed"`
	// Ignored means that it is accepted for Kafka's sake, and has no effect.
	Ignored bool   `json:"ignored"`
	Help    string `json:"help"`
}

// Settings lists every setting of a topic, by name.
func (s *Session) Settings(t *env.Task, name string) (settings []Setting, err error) {
	if _, err := s.topic(kmsg.ACLOperationDescribeConfigs, name); err != nil {
		return nil, err
	}
	err = s.persist(t, func() error {
		response, err := request[*kmsg.DescribeConfigsResponse](t, s, s.nearest(), &kmsg.DescribeConfigsRequest{Version: 4, IncludeSynonyms: true,
			IncludeDocumentation: true, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}}})
		if err != nil {
			return err
		}
		answer := only(response.Resources)
		for _, c := range answer.Configs {
			setting := Setting{Name: c.Name, Value: textOf(c.Value), IsSet: c.Source == kmsg.ConfigSourceDynamicTopicConfig, Fixed: c.ReadOnly, Help: textOf(c.Documentation)}
			setting.Ignored = setting.Help == inquiry.IgnoredHelp
			for _, synonym := range c.ConfigSynonyms {
				if synonym.Source == kmsg.ConfigSourceDefaultConfig {
					setting.Default = textOf(synonym.Value)
				}
			}
			settings = append(settings, setting)
		}
		return outcome(aTopic(name), answer.ErrorCode, answer.ErrorMessage)
	})
	return settings, err
}

func textOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}
