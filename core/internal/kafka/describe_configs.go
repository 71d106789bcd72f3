package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/setting"
)

type describedConfig = kmsg.DescribeConfigsResponseResourceConfig

// configResource is what settings belong to.
type configResource struct {
	kind kmsg.ConfigResourceType
	name string
}

// describeConfigs shows every setting of a topic, and those of a broker that tools look for.
func (s *Server) describeConfigs(c *call, request *kmsg.DescribeConfigsRequest) {
	response := kmsg.NewPtrDescribeConfigsResponse()
	for _, asked := range distinct(request.Resources, func(r kmsg.DescribeConfigsRequestResource) configResource {
		return configResource{r.ResourceType, r.ResourceName}
	}) {
		answer := kmsg.DescribeConfigsResponseResource{ResourceType: asked.ResourceType, ResourceName: asked.ResourceName}
		configs, err := s.configsOf(c, configResource{asked.ResourceType, asked.ResourceName})
		answer.ErrorCode, answer.ErrorMessage = explain(err)
		for _, config := range configs {
			if len(asked.ConfigNames) > 0 && !slices.Contains(asked.ConfigNames, config.Name) {
				continue
			}
			if !request.IncludeSynonyms {
				config.ConfigSynonyms = nil
			}
			if !request.IncludeDocumentation {
				config.Documentation = nil
			}
			answer.Configs = append(answer.Configs, config)
		}
		response.Resources = append(response.Resources, answer)
	}
	c.reply(response)
}

func (s *Server) configsOf(c *call, resource configResource) (configs []describedConfig, err error) {
	switch resource.kind {
	case kmsg.ConfigResourceTypeTopic:
		topic, err := s.configuredTopic(c, kmsg.ACLOperationDescribeConfigs, resource.name)
		if err != nil {
			return nil, err
		}
		for _, definition := range setting.Definitions(topic.Config) {
			value, from := valueOf(definition, topic.Config)
			configs = append(configs, describeSetting(definition, value, from))
		}
		return configs, nil
	case kmsg.ConfigResourceTypeBroker:
		return s.brokerConfigs(c, resource.name)
	}
	return nil, refuse(kerr.InvalidRequest, "only topics and brokers have settings")
}

func valueOf(definition setting.Definition, config map[string]string) (string, kmsg.ConfigSource) {
	if value, set := config[definition.Name]; set {
		return definition.Spell(value), kmsg.ConfigSourceDynamicTopicConfig
	}
	return definition.Default, kmsg.ConfigSourceDefaultConfig
}

func describeSetting(definition setting.Definition, value string, from kmsg.ConfigSource) describedConfig {
	config := describedConfig{Name: definition.Name, Value: &value, ReadOnly: definition.Fixed, Source: from,
		IsDefault: from == kmsg.ConfigSourceDefaultConfig, ConfigType: definition.Type, Documentation: &definition.Doc,
		ConfigSynonyms: []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: definition.Name, Value: &value, Source: from}}}
	if from == kmsg.ConfigSourceDynamicTopicConfig {
		config.ConfigSynonyms = append(config.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
			Name: definition.Name, Value: &definition.Default, Source: kmsg.ConfigSourceDefaultConfig})
	}
	return config
}

func (s *Server) brokerConfigs(c *call, name string) (configs []describedConfig, err error) {
	node := strconv.Itoa(int(s.config.Node))
	switch {
	case !s.allows(c, kmsg.ACLOperationDescribeConfigs, auth.Cluster()):
		return nil, errClusterDenied
	case name == "":
		return nil, nil // That asks for the settings made through this protocol, and there are none.
	case name != node:
		return nil, refuse(kerr.InvalidRequest, "this is broker %s, not %q", node, name)
	}
	add := func(name string, kind kmsg.ConfigType, value string) {
		configs = append(configs, describeSetting(setting.Definition{Name: name, Type: kind, Fixed: true}, value, kmsg.ConfigSourceStaticBrokerConfig))
	}
	add("auto.create.topics.enable", kmsg.ConfigTypeBoolean, strconv.FormatBool(s.config.AutoCreateTopics))
	add("broker.id", kmsg.ConfigTypeInt, node)
	add("default.replication.factor", kmsg.ConfigTypeInt, "1")
	add("delete.topic.enable", kmsg.ConfigTypeBoolean, "true")
	add("node.id", kmsg.ConfigTypeInt, node)
	add("num.partitions", kmsg.ConfigTypeInt, strconv.Itoa(s.config.DefaultPartitions))
	for _, names := range [][2]string{{"log.retention.bytes", "retention.bytes"}, {"log.retention.ms", "retention.ms"},
		{"message.max.bytes", "max.message.bytes"}, {"min.insync.replicas", "min.insync.replicas"}} {
		definition, _ := setting.Lookup(names[1])
		add(names[0], definition.Type, definition.Default)
	}
	return configs, nil
}
