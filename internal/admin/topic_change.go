package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// Create makes a topic, or with view.of among the settings a view. With -1 partitions the broker chooses.
func (s *Session) Create(t *env.Task, name string, partitions int32, settings map[string]string, dryRun bool) error {
	asked := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: setting, Value: new(settings[setting])})
	}
	return change(t, s, &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: dryRun, Topics: []kmsg.CreateTopicsRequestTopic{asked}},
		func(r *kmsg.CreateTopicsResponse) error {
			return outcome(aTopic(name), only(r.Topics).ErrorCode, only(r.Topics).ErrorMessage)
		},
		func() bool { return dryRun || s.state().TopicNamed(name) != nil })
}

// Configure changes some settings and leaves the rest. A nil value is the default.
func (s *Session) Configure(t *env.Task, name string, settings map[string]*string) error {
	asked := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}
	for _, setting := range slices.Sorted(maps.Keys(settings)) {
		edit := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: setting, Value: settings[setting]}
		if edit.Value == nil {
			edit.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		asked.Configs = append(asked.Configs, edit)
	}
	return change(t, s, &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{asked}},
		func(r *kmsg.IncrementalAlterConfigsResponse) error {
			return outcome(aTopic(name), only(r.Resources).ErrorCode, only(r.Resources).ErrorMessage)
		},
		func() bool {
			topic := s.state().TopicNamed(name)
			return topic == nil || !slices.ContainsFunc(asked.Configs, func(edit kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
				return strings.TrimSpace(topic.Config[edit.Name]) != strings.TrimSpace(textOf(edit.Value))
			})
		})
}

// Grow gives a topic total partitions.
func (s *Session) Grow(t *env.Task, name string, total int32) error {
	return change(t, s, &kmsg.CreatePartitionsRequest{Version: 3, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: total}}},
		func(r *kmsg.CreatePartitionsResponse) error {
			return outcome(aTopic(name), only(r.Topics).ErrorCode, only(r.Topics).ErrorMessage)
		},
		func() bool { return s.state().TopicNamed(name).Partition(meta.Index(total-1)) != nil })
}

// Delete removes a topic with its records, or a view.
func (s *Session) Delete(t *env.Task, name string) error {
	var deleted meta.TopicID
	return change(t, s, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}},
		func(r *kmsg.DeleteTopicsResponse) error {
			deleted = only(r.Topics).TopicID
			return outcome(aTopic(name), only(r.Topics).ErrorCode, only(r.Topics).ErrorMessage)
		},
		func() bool { return s.state().Topic(deleted) == nil })
}

// change has a broker change the metadata, and then gives this node's copy a moment to show that.
func change[R kmsg.Response](t *env.Task, s *Session, asked kmsg.Request, judge func(R) error, shows func() bool) error {
	err := s.persist(t, func() error {
		response, err := request[R](t, s, s.nearest(), asked)
		if err != nil {
			return err
		}
		return judge(response)
	})
	if err == nil {
		wait.Until(t, s.env.Clock, s.env.Clock.Now().Add(retryMax), retryPause/10, shows)
	}
	return err
}
