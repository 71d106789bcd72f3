package client

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const (
	topicsMax     = 6
	partitionsMax = 6
)

// admin creates the run's topics, and then perhaps keeps changing them.
type admin struct{ *actor }

func newAdmin(a *actor) admin { return admin{a} }

func (a admin) run() {
	for range a.mix.Workload.Topics {
		a.create()
	}
	for a.mix.Workload.Admin && !a.stopping {
		a.rest(a.r.Duration(200*time.Millisecond, a.mix.Storm/4))
		partitions := a.partitions()
		if len(partitions) == 0 {
			a.create()
			continue
		}
		p := mix.OneOf(a.r, partitions...)
		mix.OneOf(a.r, a.replace, a.grow, a.alter, a.alter, a.trim, a.trim, a.search, a.describe)(p)
	}
}

// change makes one try at a change, and reports whether it has taken effect. Already is the error
// that an earlier try of the same change explains.
func change[R kmsg.Response](a admin, topic *check.Topic, request kmsg.Request, already *kerr.Error, codeOf func(R) int16) bool {
	response, _, ok := ask[R](a.actor, request)
	if !ok {
		return false
	}
	code := codeOf(response)
	if _, deleting := request.(*kmsg.DeleteTopicsRequest); deleting && code == kerr.PolicyViolation.Code && len(a.history.Views) > 0 {
		a.backOff() // A view has outlasted its deletion, or its creation has come late.
		return false
	}
	if already != nil && code == already.Code || topic.Deleted || a.expect(check.Metadata, kmsg.NameForKey(request.Key()), code, kerr.KafkaStorageError, kerr.NotLeaderForPartition) {
		return true
	}
	a.backOff()
	return false
}

func (a admin) create() {
	w := a.mix.Workload
	topic := &check.Topic{Name: fmt.Sprint("topic", len(a.history.Topics))}
	count := w.Partitions
	if !w.Steady {
		count = 1 + a.r.IntN(w.Partitions)
	}
	settings := a.fixedSettings(topic, count)
	promise := a.promise(topic, &settings)
	a.history.Topics = append(a.history.Topics, topic)
	a.history.Propose(topic, promise)

	asked := kmsg.CreateTopicsRequestTopic{Topic: topic.Name, NumPartitions: int32(count), ReplicationFactor: 3}
	for _, s := range settings {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: s.name, Value: &s.value})
	}
	a.world.Tracef(a.name, "creates %s with %d partitions and %v", topic.Name, count, settings)
	for request := (&kmsg.CreateTopicsRequest{Version: a.version(0, 7), Topics: []kmsg.CreateTopicsRequestTopic{asked}}); len(topic.Partitions) == 0; {
		if change(a, topic, request, kerr.TopicAlreadyExists, func(r *kmsg.CreateTopicsResponse) int16 { return r.Topics[0].ErrorCode }) {
			topic.Grow(count)
		}
	}
}

type setting struct{ name, value string }

func (a admin) fixedSettings(topic *check.Topic, partitions int) (settings []setting) {
	departs := func() bool { return a.r.Chance(a.mix.Workload.Settings) }
	if departs() {
		topic.RetentionBytes = int64(a.r.Size(4*units.KiB, 256*units.KiB))
		settings = append(settings, setting{"retention.bytes", strconv.FormatInt(topic.RetentionBytes, 10)})
	}
	if departs() {
		topic.Retention = a.r.Duration(2*time.Second, time.Minute).Truncate(time.Millisecond)
		settings = append(settings, setting{"retention.ms", strconv.FormatInt(topic.Retention.Milliseconds(), 10)})
	}
	if topic.AppendTime = departs(); topic.AppendTime {
		settings = append(settings, setting{"message.timestamp.type", "LogAppendTime"})
	}
	if departs() && a.r.Chance(0.5) {
		settings = append(settings, mix.OneOf(a.r, setting{"flush.messages", "50"}, setting{"flush.ms", "20"}))
	}
	if topic.FailsOver = a.clustered() && a.r.Chance(a.mix.Workload.FailingOver); topic.FailsOver {
		settings = append(settings, mix.OneOf(a.r, setting{"failover", "auto"}, setting{"failover", "auto"}, setting{"failover.after", "3s"}))
	}
	if departs() {
		topic.Stores = min(partitions, mix.OneOf(a.r, 1, 1, 2))
		settings = append(settings, setting{"stores", strconv.Itoa(topic.Stores)})
	}
	return settings
}

// promise draws the settings that may change, and adds them to settings.
func (a admin) promise(topic *check.Topic, settings *[]setting) check.Promise {
	promise := check.Promise{Visibility: check.InMemory}
	if a.r.Chance(2 * a.mix.Workload.Settings) {
		promise.Durability = mix.OneOf(a.r, check.InMemory, check.InMemory, check.OnceWritten, check.OnceSynced)
	}
	if a.r.Chance(a.mix.Workload.Settings) {
		promise.Visibility = mix.OneOf(a.r, check.OnceWritten, check.OnceSynced)
	}
	if a.history.IsRemote() && a.r.Chance(a.mix.Workload.Tiered) {
		*mix.OneOf(a.r, &promise.Durability, &promise.Durability, &promise.Visibility) = check.OnceTiered
	}
	*settings = append(*settings, a.localRetention(topic)...)
	*settings = append(*settings, setting{"durability", promise.Durability.String()}, setting{"visibility", promise.Visibility.String()})
	if topic.Stores > 0 {
		promise.Cap = a.r.Cap()
		*settings = append(*settings, setting{"max.exposed", promise.Cap.String()}, setting{"flush.policy", a.r.Policy()},
			setting{"buffer.bytes", mix.OneOf(a.r, "0", "16KiB", "64KiB")})
	}
	return promise
}

// localRetention never exceeds the topic's total retention, which would be refused.
func (a admin) localRetention(topic *check.Topic) []setting {
	millis, bytes := int64(-2), int64(-2)
	switch {
	case !a.r.Chance(a.mix.Workload.Evicting):
	case a.r.Chance(0.5):
		millis = a.r.Duration(100*time.Millisecond, cmp.Or(topic.Retention, 20*time.Second)).Milliseconds()
	default:
		bytes = int64(a.r.Size(1, int(cmp.Or(topic.RetentionBytes, 64*units.KiB))))
	}
	return []setting{{"local.retention.ms", strconv.FormatInt(millis, 10)}, {"local.retention.bytes", strconv.FormatInt(bytes, 10)}}
}

func (a admin) alter(p *check.Partition) {
	var settings []setting
	confirm := a.history.Propose(p.Topic, a.promise(p.Topic, &settings))
	asked := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: p.Topic.Name}
	for _, s := range settings {
		asked.Configs = append(asked.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: s.name, Value: &s.value})
	}
	a.world.Tracef(a.name, "alters %s to %v", p.Topic.Name, settings)
	request := &kmsg.IncrementalAlterConfigsRequest{Version: a.version(0, 1), Resources: []kmsg.IncrementalAlterConfigsRequestResource{asked}}
	if change(a, p.Topic, request, nil, func(r *kmsg.IncrementalAlterConfigsResponse) int16 { return r.Resources[0].ErrorCode }) {
		confirm()
	}
}

func (a admin) replace(p *check.Partition) {
	if len(a.history.Topics) >= topicsMax {
		return
	}
	if a.create(); a.r.Chance(0.6) {
		a.delete(p.Topic)
	}
}

func (a admin) delete(topic *check.Topic) {
	a.world.Tracef(a.name, "deletes %s", topic.Name)
	for topic.Doomed = true; !topic.Deleted; {
		for _, view := range a.history.Views {
			if view.Base == topic {
				a.deleteView(view)
			}
		}
		topic.Deleted = change(a, topic, &kmsg.DeleteTopicsRequest{Version: a.version(0, 5), TopicNames: []string{topic.Name}},
			kerr.UnknownTopicOrPartition, func(r *kmsg.DeleteTopicsResponse) int16 { return r.Topics[0].ErrorCode })
	}
}

func (a admin) grow(p *check.Partition) {
	topic, count := p.Topic, len(p.Topic.Partitions)+1
	request := &kmsg.CreatePartitionsRequest{Version: a.version(0, 3), Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic.Name, Count: int32(count)}}}
	for count <= partitionsMax && len(topic.Partitions) < count {
		if change(a, topic, request, kerr.InvalidPartitions, func(r *kmsg.CreatePartitionsResponse) int16 { return r.Topics[0].ErrorCode }) {
			topic.Grow(count)
		}
	}
}

func (a admin) trim(p *check.Partition) {
	end, ok := a.listOffset(p, latestOffset)
	if !ok {
		return
	}
	a.deleteRecords(p, max(0, end-int64(a.r.Size(1, 500))+1))
}

func (a admin) deleteRecords(p *check.Partition, offset check.Offset) bool {
	p.Trimming(offset)
	a.world.Tracef(a.name, "deletes the records of %s before %d", p, offset)
	response, _, ok := ask[*kmsg.DeleteRecordsResponse](a.actor, &kmsg.DeleteRecordsRequest{Version: a.version(0, 2),
		Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: p.Topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: p.Index, Offset: offset}}}}})
	if ok = ok && response.Topics[0].Partitions[0].ErrorCode == 0; ok {
		a.history.Start(p, response.Topics[0].Partitions[0].LowWatermark, 0)
	}
	return ok
}

// search has its answer checked only in the last reading. Here it races everything else.
func (a admin) search(p *check.Partition) {
	a.listOffset(p, world.Epoch().Add(time.Duration(a.r.Int64N(int64(a.world.Now())))).UnixMilli())
	ask[*kmsg.DescribeLogDirsResponse](a.actor, &kmsg.DescribeLogDirsRequest{Version: a.version(1, 4)})
}

func (a admin) describe(p *check.Partition) {
	a.census()
	a.checkSettings(p.Topic)
}

func (a admin) checkSettings(topic *check.Topic) {
	response, sent, ok := ask[*kmsg.DescribeConfigsResponse](a.actor, &kmsg.DescribeConfigsRequest{Version: a.version(1, 4),
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic.Name}}})
	if !ok || topic.Doomed || a.mayLag() {
		return
	}
	values := map[string]string{}
	for _, config := range response.Resources[0].Configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	a.history.Described(topic, values["durability"], values["visibility"], sent.sentAt)
}

// census checks the list of topics. It must not overlap a creation or a deletion.
func (a admin) census() bool {
	response, sent, ok := ask[*kmsg.MetadataResponse](a.actor, &kmsg.MetadataRequest{Version: a.version(7, 13)})
	for _, topic := range a.history.Topics {
		if !ok || a.mayLag() {
			break
		}
		at := slices.IndexFunc(response.Topics, func(listed kmsg.MetadataResponseTopic) bool { return *listed.Topic == topic.Name })
		switch {
		case topic.Doomed: // A creation that was given up for lost may still arrive, and bring the name back.
		case at < 0 || len(response.Topics[at].Partitions) != len(topic.Partitions):
			a.history.Violate(check.Metadata, "%s should have %d partitions, and the broker does not list them", topic.Name, len(topic.Partitions))
		default:
			for i, listed := range response.Topics[at].Partitions {
				a.history.Epoch(topic.Partitions[i], listed.LeaderEpoch, sent.sentAt)
			}
		}
	}
	return ok
}
