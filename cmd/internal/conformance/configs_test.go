package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	topicResource  = kmsg.ConfigResourceTypeTopic
	brokerResource = kmsg.ConfigResourceTypeBroker
)

type edit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func set(name, value string) edit { return edit{Name: name, Value: &value} }

func settingsRequest(kind kmsg.ConfigResourceType, resource string, names ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: resource, ConfigNames: names}}}
}

func editRequest(kind kmsg.ConfigResourceType, resource string, edits ...edit) *kmsg.IncrementalAlterConfigsRequest {
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1,
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kind, ResourceName: resource, Configs: edits}}}
}

func replaceRequest(kind kmsg.ConfigResourceType, resource string, settings ...string) *kmsg.AlterConfigsRequest {
	asked := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: resource}
	for _, setting := range settings {
		name, value := cutSetting(setting)
		asked.Configs = append(asked.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
	}
	return &kmsg.AlterConfigsRequest{Version: 2, Resources: []kmsg.AlterConfigsRequestResource{asked}}
}

func configs(c *client) {
	descriptions(c)
	values(c)
	replacements(c)
	edits(c)
}

func descriptions(c *client) {
	const topic = "configs"
	type describing = kmsg.DescribeConfigsRequest
	c.create(topic, 1, "retention.bytes=5000")
	c.ask("every setting", settingsRequest(topicResource, topic))
	c.askAt(0, 4, "one that is set, one that is not and an unknown one", settingsRequest(topicResource, topic, "retention.bytes", "flush.ms", "colour"))
	c.ask("with synonyms and documentation", with(settingsRequest(topicResource, topic, "retention.bytes", "max.message.bytes"), func(r *describing) {
		r.IncludeSynonyms, r.IncludeDocumentation = true, true
	}))
	c.ask("one topic twice", with(settingsRequest(topicResource, topic, "flush.ms"), func(r *describing) {
		r.Resources = append(r.Resources, settingsRequest(topicResource, topic, "retention.bytes").Resources...)
	}))
	c.ask("no resources", &describing{Version: 4})
	c.ask("an unknown topic", settingsRequest(topicResource, "configs-unknown"))
	c.ask("a bad name", settingsRequest(topicResource, "a/b"))
	c.ask("an internal topic", settingsRequest(topicResource, offsetsTopic, "cleanup.policy"))
	c.ask("the broker", settingsRequest(brokerResource, "1", "auto.create.topics.enable", "broker.id", "default.replication.factor", "delete.topic.enable",
		"node.id", "num.partitions", "log.retention.bytes", "log.retention.ms", "message.max.bytes", "min.insync.replicas", "num.io.threads"))
	c.ask("all brokers", settingsRequest(brokerResource, ""))
	c.ask("another broker", settingsRequest(brokerResource, "7"))
	c.ask("a broker by name", settingsRequest(brokerResource, "first"))
	c.ask("the broker's loggers", settingsRequest(kmsg.ConfigResourceTypeBrokerLogger, "1", "none"))
	c.ask("a group", settingsRequest(32, "configs", "consumer.session.timeout.ms"))
	c.ask("an unknown kind of resource", settingsRequest(99, topic))
}

func values(c *client) {
	for _, setting := range []string{"colour=red", "retention.ms", "retention.ms=", "retention.ms=soon", "retention.ms= 5 ", "retention.ms=+5", "retention.ms=-2",
		"retention.ms=1e3", "retention.ms=9223372036854775808", "retention.bytes=-7", "local.retention.ms=-3", "local.retention.bytes=-1", "max.message.bytes=-1",
		"max.message.bytes=2147483647", "max.message.bytes=2147483648", "flush.messages=0", "flush.ms=0", "flush.ms=-1", "message.timestamp.type=logappendtime",
		"message.timestamp.after.max.ms=-1", "cleanup.policy=compact", "cleanup.policy=delete,compact", "cleanup.policy=delete,delete", "cleanup.policy=",
		"cleanup.policy=shred", "compression.type=zstd", "compression.type=zip", "min.insync.replicas=2", "min.insync.replicas=0", "segment.bytes=5",
		"segment.bytes=large", "min.cleanable.dirty.ratio=2", "preallocate=TRUE", "preallocate=1", "leader.replication.throttled.replicas=some",
		"message.downconversion.enable=true", "message.format.version=2.8", "remote.storage.enable=true", "durability=synced"} {
		c.ask(setting, validated(createRequest(newTopic("configs-new", 1, 1, setting))))
	}
	c.ask("one setting twice", validated(createRequest(newTopic("configs-new", 1, 1, "flush.ms=1", "flush.ms=2"))))
	c.create("configs-spelt", 1, "retention.ms= +5 ", "preallocate=TRUE", "cleanup.policy= delete ")
	c.ask("values come back in their usual spelling", settingsRequest(topicResource, "configs-spelt", "retention.ms", "preallocate", "cleanup.policy"))
}

// replacements never names one topic twice, because Kafka does not answer that.
func replacements(c *client) {
	const topic = "configs-replaced"
	type replacing = kmsg.AlterConfigsRequest
	dry := func(r *replacing) { r.ValidateOnly = true }
	c.create(topic, 1, "retention.bytes=5000")
	c.askAt(0, 2, "other settings", replaceRequest(topicResource, topic, "flush.ms=7"))
	c.ask("only validated", with(replaceRequest(topicResource, topic, "flush.ms=8"), dry))
	c.ask("a good and a bad value", replaceRequest(topicResource, topic, "flush.ms=9", "retention.ms=soon"))
	c.ask("an unknown setting", replaceRequest(topicResource, topic, "colour=red"))
	c.ask("a null value", with(replaceRequest(topicResource, topic, "flush.ms"), dry))
	c.ask("one setting twice", with(replaceRequest(topicResource, topic, "flush.ms=1", "flush.ms=2"), dry))
	c.ask("an unknown topic", replaceRequest(topicResource, "configs-unknown"))
	c.ask("a bad name", replaceRequest(topicResource, "a/b"))
	c.ask("the broker", with(replaceRequest(brokerResource, "1", "log.retention.ms=5000"), dry))
	c.ask("an unknown kind of resource", replaceRequest(99, topic))
	c.ask("what the replacements left", settingsRequest(topicResource, topic, "retention.bytes", "flush.ms"))
}

func edits(c *client) {
	const topic, list = "configs-edited", "leader.replication.throttled.replicas"
	const remove, add, subtract = kmsg.IncrementalAlterConfigOpDelete, kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract
	type editing = kmsg.IncrementalAlterConfigsRequest
	dry := func(r *editing) { r.ValidateOnly = true }
	change := func(name string, edits ...edit) { c.ask(name, editRequest(topicResource, topic, edits...)) }
	c.create(topic, 1, "retention.bytes=5000", "flush.messages=7", list+"=0:1,1:1")
	c.askAt(0, 1, "setting one", editRequest(topicResource, topic, set("flush.ms", "7")))
	change("removing one", edit{Name: "flush.messages", Op: remove})
	change("removing one that is not set", edit{Name: "segment.ms", Op: remove})
	change("removing an unknown one", edit{Name: "colour", Op: remove})
	change("setting an unknown one", set("colour", "red"))
	change("a good and a bad value", set("flush.ms", "9"), set("retention.ms", "soon"))
	change("a null value", edit{Name: "flush.ms"})
	change("one setting twice", set("flush.ms", "1"), set("flush.ms", "2"))
	change("no edits")
	change("adding to a list", edit{Name: list, Op: add, Value: new("0:1,2:1")})
	c.ask("the longer list", settingsRequest(topicResource, topic, list))
	change("taking from a list", edit{Name: list, Op: subtract, Value: new("1:1,9:9")})
	change("adding to a number", edit{Name: "flush.ms", Op: add, Value: new("1")})
	change("an unknown operation", edit{Name: "flush.ms", Op: 9, Value: new("1")})
	c.ask("only validated", with(editRequest(topicResource, topic, set("flush.ms", "8")), dry))
	c.ask("one topic twice", with(editRequest(topicResource, topic), func(r *editing) { r.Resources = append(r.Resources, r.Resources...) }))
	c.ask("an unknown topic", editRequest(topicResource, "configs-unknown", set("flush.ms", "1")))
	c.ask("an internal topic", with(editRequest(topicResource, offsetsTopic, set("flush.ms", "1")), dry))
	c.ask("the broker", with(editRequest(brokerResource, "1", set("log.retention.ms", "5000")), dry))
	c.ask("what the edits left", settingsRequest(topicResource, topic, "retention.bytes", "flush.ms", "flush.messages", list))
}
