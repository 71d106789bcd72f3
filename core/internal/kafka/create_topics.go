package kafka

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/meta"
)

const (
	topicNameBytesMax = 249
	// createsMax bounds the reply, which lists every setting of each new topic.
	createsMax = 10_000
	// useDefault stands for the broker's number of partitions, or of replicas.
	useDefault = -1
	// openingMax is how long a reply waits for a new topic's own stores to be created.
	openingMax   = 5 * time.Second
	openingPause = 10 * time.Millisecond
)

var errTooManyCreates = refuse(kerr.PolicyViolation, "one request may create at most %d topics", createsMax)

// createTopics accepts any replication factor, and keeps one copy.
func (s *Server) createTopics(c *call, request *kmsg.CreateTopicsRequest) {
	nameOf := func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic }
	asked, again := once(request.Topics, nameOf)
	s.env.Tasks.Go(func(t *env.Task) {
		plans := make([]plan, len(asked))
		for i, topic := range asked {
			switch {
			case i >= createsMax:
				plans[i].err = errTooManyCreates
			case again[topic.Topic]:
				plans[i].err = errRepeated
			default:
				plans[i].command.CreateTopic, plans[i].err = s.planAsked(c, topic)
			}
		}
		if !request.ValidateOnly {
			s.carryOut(t, plans)
			s.awaitOpening(t, plans)
		}
		response := kmsg.NewPtrCreateTopicsResponse()
		for i, topic := range asked {
			response.Topics = append(response.Topics, s.createdTopic(c, topic.Topic, plans[i]))
			if plans[i].err == nil && !request.ValidateOnly {
				s.logCreated(topic, plans[i].command.CreateTopic)
			}
		}
		c.reply(response)
	})
}

func (s *Server) planAsked(c *call, asked kmsg.CreateTopicsRequestTopic) (*meta.CreateTopic, error) {
	partitions := int(asked.NumPartitions)
	switch assigned := len(asked.ReplicaAssignment); {
	case assigned > 0 && (partitions != useDefault || asked.ReplicationFactor != useDefault):
		return nil, refuse(kerr.InvalidRequest, "give either an assignment, or the numbers of partitions and replicas")
	case !isComplete(asked.ReplicaAssignment):
		return nil, refuse(kerr.InvalidReplicaAssignment, "an assignment gives replicas to each partition from 0 up, once")
	case assigned > 0:
		partitions = assigned // The master places them, whatever the assignment says.
	case asked.ReplicationFactor == 0 || asked.ReplicationFactor < useDefault:
		return nil, refuse(kerr.InvalidReplicationFactor, "the replication factor must be at least 1, or -1")
	}
	config := map[string]string{}
	for _, given := range asked.Configs {
		if given.Value == nil {
			return nil, refuse(kerr.InvalidConfig, "%q has no value", given.Name)
		}
		config[given.Name] = *given.Value
	}
	return s.planTopic(c, asked.Topic, partitions, config)
}

func isComplete(assignment []kmsg.CreateTopicsRequestTopicReplicaAssignment) bool {
	seen := make([]bool, len(assignment))
	for _, p := range assignment {
		if p.Partition < 0 || int(p.Partition) >= len(seen) || seen[p.Partition] || len(p.Replicas) == 0 {
			return false
		}
		seen[p.Partition] = true
	}
	return true
}

func (s *Server) planTopic(c *call, name string, partitions int, config map[string]string) (*meta.CreateTopic, error) {
	if !s.allows(c, kmsg.ACLOperationCreate, auth.Topic(name)) {
		return nil, errTopicDenied
	}
	if err := checkTopicName(name); err != nil {
		return nil, err
	}
	// This comes before the settings: an application that creates its topics at each start goes on after this error alone.
	if name == offsetsTopicName || s.master.State().TopicNamed(name) != nil {
		return nil, meta.ErrTopicExists
	}
	if err := s.checkArchiveSource(c, nil, config); err != nil {
		return nil, err
	}
	settings, err := setting.CheckNew(config, s.offer())
	if err != nil {
		return nil, refuse(kerr.InvalidConfig, "%s", err)
	}
	create := &meta.CreateTopic{Name: name, Partitions: partitions, Config: config, Random: s.env.Rand.Uint64()}
	if settings.ViewOf != "" {
		if err := s.planView(c, create, settings.ViewOf); err != nil {
			return nil, err
		}
	} else if partitions == useDefault {
		create.Partitions = s.config.DefaultPartitions
	}
	for range settings.Stores {
		create.Stores = append(create.Stores, meta.StoreID(s.env.Rand.Uint64()|1))
	}
	return create, s.master.State().CheckCreate(*create)
}

func checkTopicName(name string) error {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || name == "." || name == ".." || len(name) > topicNameBytesMax || strings.Trim(name, legal) != "" {
		return refuse(kerr.InvalidTopicException, "%.80q is not a topic name: use 1 to %d letters, digits, '.', '_' and '-'", name, topicNameBytesMax)
	}
	return nil
}

func (s *Server) awaitOpening(t *env.Task, plans []plan) {
	deadline := s.env.Clock.Now().Add(openingMax)
	for _, p := range plans {
		for index := 0; p.err == nil && index < len(p.command.CreateTopic.Stores); index++ {
			for s.isOpening(meta.Key{Topic: p.result.Topic, Index: meta.Index(index)}) && s.env.Clock.Now() < deadline {
				t.Sleep(s.env.Clock, openingPause)
			}
		}
	}
}

func (s *Server) isOpening(key meta.Key) bool {
	state := s.master.State()
	placement := state.Partition(key)
	if placement == nil || state.Store(placement.Store) == nil {
		return false
	}
	return !state.Store(placement.Store).Formatted || !s.isServed(key, placement)
}

func (s *Server) createdTopic(c *call, name string, p plan) kmsg.CreateTopicsResponseTopic {
	answer := kmsg.NewCreateTopicsResponseTopic()
	answer.Topic, answer.Configs = name, []kmsg.CreateTopicsResponseTopicConfig{}
	if answer.ErrorCode, answer.ErrorMessage = explain(p.err); p.err != nil {
		return answer
	}
	create := p.command.CreateTopic
	if answer.TopicID = p.result.Topic; !s.may(c, kmsg.ACLOperationDescribeConfigs, auth.Topic(name)) {
		answer.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		return answer
	}
	answer.NumPartitions, answer.ReplicationFactor = int32(create.Partitions), 1
	for _, definition := range setting.Definitions(create.Config) {
		value, from := valueOf(definition, create.Config)
		answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{
			Name: definition.Name, Value: &value, ReadOnly: definition.Fixed, Source: int8(from)})
	}
	return answer
}

func (s *Server) logCreated(asked kmsg.CreateTopicsRequestTopic, create *meta.CreateTopic) {
	if asked.ReplicationFactor > 1 {
		s.env.Log.Warn("created a topic with one copy: Sluice keeps no replicas", "topic", create.Name,
			"partitions", create.Partitions, "replicas_asked_for", asked.ReplicationFactor)
		return
	}
	s.env.Log.Info("created a topic", "topic", create.Name, "partitions", create.Partitions)
}
