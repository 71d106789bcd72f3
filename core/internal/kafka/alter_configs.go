package kafka

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/meta"
)

// alteration is a change to the settings of one resource.
type alteration struct {
	resource configResource
	// edit fills in the change, given the settings as they are.
	edit func(change *meta.Configure, current map[string]string) error
}

// alterConfigs replaces all of a topic's settings, except those that are fixed.
func (s *Server) alterConfigs(c *call, request *kmsg.AlterConfigsRequest) {
	var alterations []alteration
	for _, asked := range request.Resources {
		alterations = append(alterations, alteration{configResource{asked.ResourceType, asked.ResourceName},
			func(change *meta.Configure, current map[string]string) error {
				change.Remove = slices.DeleteFunc(slices.Sorted(maps.Keys(current)), func(name string) bool {
					definition, _ := setting.Lookup(name)
					return definition.Fixed
				})
				for _, given := range asked.Configs {
					if given.Value == nil {
						return refuse(kerr.InvalidRequest, "%.80q has no value", given.Name)
					}
					if _, again := change.Set[given.Name]; again {
						return errRepeated
					}
					change.Set[given.Name] = *given.Value
				}
				return nil
			}})
	}
	s.alter(c, alterations, request.ValidateOnly, func(answers []kmsg.AlterConfigsResponseResource) {
		c.reply(&kmsg.AlterConfigsResponse{Resources: answers})
	})
}

func (s *Server) alter(c *call, alterations []alteration, validateOnly bool, done func([]kmsg.AlterConfigsResponseResource)) {
	resourceOf := func(a alteration) configResource { return a.resource }
	asked, again := once(alterations, resourceOf)
	plans := make([]plan, len(asked))
	for i, a := range asked {
		if plans[i].command.Configure, plans[i].err = s.planAlteration(c, a); again[a.resource] {
			plans[i].err = errRepeated
		}
	}
	s.env.Tasks.Go(func(t *env.Task) {
		if !validateOnly {
			s.carryOut(t, plans)
		}
		answers := make([]kmsg.AlterConfigsResponseResource, len(asked))
		for i, a := range asked {
			answers[i] = kmsg.AlterConfigsResponseResource{ResourceType: a.resource.kind, ResourceName: a.resource.name}
			answers[i].ErrorCode, answers[i].ErrorMessage = explain(plans[i].err)
		}
		done(answers)
	})
}

func (s *Server) planAlteration(c *call, a alteration) (*meta.Configure, error) {
	if a.resource.kind == kmsg.ConfigResourceTypeBroker && !s.allows(c, kmsg.ACLOperationAlterConfigs, auth.Cluster()) {
		return nil, errClusterDenied
	}
	if a.resource.kind != kmsg.ConfigResourceTypeTopic {
		return nil, refuse(kerr.InvalidRequest, "only a topic's settings can be altered: a broker's are the flags of sluice serve")
	}
	topic, err := s.configuredTopic(c, kmsg.ACLOperationAlterConfigs, a.resource.name)
	if err != nil {
		return nil, err
	}
	change := &meta.Configure{Topic: topic.ID, Set: map[string]string{}}
	if err := a.edit(change, topic.Config); err != nil {
		return nil, err
	}
	if err := s.checkArchiveSource(c, topic.Config, change.Applied(topic.Config)); err != nil {
		return nil, err
	}
	if err := setting.CheckChange(topic.Config, change.Applied(topic.Config), s.offer()); err != nil {
		return nil, refuse(kerr.InvalidConfig, "%s", err)
	}
	return change, nil
}
