package core_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/promise"
	"github.com/sluice/sluice/sim/world"
)

// sample is all that a node has stored, by path: two data directories, its bucket, and the facts
// that it told its clients. Every kind of file and object is in it.
type sample promise.Sample

const (
	sampleBucket = "bucket/"
	sampleFacts  = "facts.txt"
)

// The topic unshipped has the only records that the bucket lacks.
var unshipped = place{"unshipped", 0}

// sampleNode gives the next start empty directories and an empty bucket.
func sampleNode(s *story) {
	s.disks = nil
	s.disk = s.addDisk("first")
	s.addDisk("second")
	withRemoteTier(s)
	littleMemory(s)
	authenticating(s)
	s.config.TierInterval = time.Hour
}

// writeSample is the generator. The node is killed at the end, so that a reservation stays open.
func writeSample(t *testing.T) sample {
	s := newGuardedStory(t, sampleNode)
	s.strandRecords()
	s.fillEachKindOfObject()
	s.fillEachKindOfStore()
	s.setRightsAndRules()
	s.formGroups()
	s.create(unshipped.topic, 1, "retention.ms=-1")
	s.flushTier()
	s.produce(unshipped, 1, "only on the disk")
	facts := s.facts()
	s.kill()

	written := s.stored()
	written[sampleFacts] = []byte(strings.Join(facts, "\n") + "\n")
	return written
}

func (s *story) startAsRoot() {
	s.t.Helper()
	s.start()
	s.client = s.as("root")
}

// strandRecords gives up the second directory while it holds a record that the tier lacks, and brings it back.
func (s *story) strandRecords() {
	s.create("failed-over", 2, "retention.ms=-1")
	for _, to := range partitionsOf("failed-over", 2) {
		s.produce(to, acksAll, "saved")
	}
	s.flushTier()
	for _, to := range partitionsOf("failed-over", 2) {
		s.produce(to, acksAll, "stranded")
	}
	s.stop()
	both := s.disks
	s.disks = both[:1]
	s.start()
	s.do(func(done func(error)) {
		s.node.Fail(cluster.Failure{Node: 1, Directory: both[1].Name()}, false, func(_ []cluster.AtRisk, err error) { done(err) })
	})
	s.stop()
	s.disks = both
	s.startAsRoot()
}

func (s *story) fillEachKindOfObject() {
	paged, lines := place{"paged", 0}, place{"lines", 0}
	s.create(paged.topic, 1, tiered, "retention.ms=-1")
	s.create(lines.topic, 1, tiered, "retention.ms=-1")
	s.objectEach(paged, 20)
	s.logLines(lines, "billing", 60)
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd} {
		batch := s.kinds("ad "+strings.Repeat("compressed ", 100), "other")
		batch.Codec = codec
		s.offer(lines, acksAll, batch).acked()
		s.flushTier()
	}
	s.pass(3 * time.Hour)
	s.client = s.as("root")
}

// fillEachKindOfStore also leaves a gap in orders.
func (s *story) fillEachKindOfStore() {
	s.withAds(byHeader, "retention.ms=-1")
	s.put("ad first", "other second")
	s.fill(orders, 16)
	s.produce(orders, 1, "perhaps lost")
	s.cutPower()
	s.startAsRoot()
	s.put("ad after the gap")
	s.offer(orders, acksAll, s.sampleRetry()).acked()

	apart := place{"apart", 0}
	s.create(apart.topic, 1, "retention.ms=-1", "stores=1", "flush.policy=every:records=2", "message.timestamp.type=LogAppendTime")
	s.pass(time.Second)
	s.produce(apart, acksAll, "in a store of its own")
}

// sampleRetry is the last batch of an idempotent producer, which it may send again.
func (s *story) sampleRetry() kafkawire.Batch {
	batch := s.batch("once")
	batch.Producer = &kafkawire.Producer{ID: 0}
	return batch
}

func (s *story) setRightsAndRules() {
	s.addUser("ann")
	s.grant(allowing("ann", kmsg.ACLOperationRead, auth.Topic("ad…")), denying("ann", kmsg.ACLOperationRead, auth.Group("readers")))
	s.setRule(meta.Rule{Name: "slow", Principal: "User:ann", ReadRate: new(int64(1000)), Backoff: []meta.Backoff{{Empty: 3, PauseMillis: 50}}})
	s.changeGate("paged", meta.GateChange{NoPublishing: new(true)})
	s.do(func(done func(error)) { s.node.Bar(meta.Bar{Group: "barred", Topic: orders.topic}, done) })
}

// formGroups commits often enough for the journal to take a snapshot.
func (s *story) formGroups() {
	for offset := range int64(20) {
		s.commit(orders, offset, 0)
	}
	s.member()
	join := at(1, consumerJoinRequest())
	join.Group, join.Topics = "balanced", []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	s.expect(nil, ask[*kmsg.ConsumerGroupHeartbeatResponse](s.client, join).ErrorCode)
}

// facts is what a node tells its clients, a line each. The samples keep these lines, so their form cannot change.
func (s *story) facts() (facts []string) {
	s.t.Helper()
	note := func(format string, values ...any) { facts = append(facts, fmt.Sprintf(format, values...)) }
	for _, member := range ask[*kmsg.DescribeGroupsResponse](s.client, &kmsg.DescribeGroupsRequest{Version: 5, Groups: []string{"members"}}).Groups[0].Members {
		note("classic member %s has %q", member.MemberID, member.MemberAssignment)
	}
	for _, member := range ask[*kmsg.ConsumerGroupDescribeResponse](s.client, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"balanced"}}).Groups[0].Members {
		note("balanced member %s reads %v at epoch %d", member.MemberID, member.SubscribedTopics, member.MemberEpoch)
	}
	note("group readers is at %d", s.committed(orders).Offset)
	for _, topic := range ask[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: 12}).Topics {
		note("topic %s is %x, with %v", *topic.Topic, topic.TopicID, s.changedSettings(*topic.Topic))
		for index := range int32(len(topic.Partitions)) {
			count, digest := s.digest(place{*topic.Topic, index})
			note("records of %s/%d: %d, %x", *topic.Topic, index, count, digest)
		}
	}
	for _, loss := range s.node.Losses() {
		note("loss %d is %s/%d from %d to %d, by %s", loss.ID, loss.Topic, loss.Partition, loss.FirstOffset, loss.LastOffset, loss.Cause)
	}
	acls, err := s.node.ACLs(meta.ACLFilter{})
	require.NoError(s.t, err)
	for _, acl := range acls {
		note("acl %s at %s: permission %d, operation %d, resource %d, pattern %d, %s", acl.Principal, acl.Host, acl.Permission, acl.Operation, acl.Resource, acl.Pattern, acl.Name)
	}
	for _, rule := range s.node.Rules() {
		note("rule %s holds %s to %d, and after %d empty fetches", rule.Name, rule.Principal, *rule.ReadRate, rule.Backoff[0].Empty)
	}
	for _, gate := range s.node.Controls().Gates {
		note("gate of %s is closed to publishing: %t", gate.Topic, gate.NoPublishing)
	}
	for _, bar := range s.node.Controls().Bars {
		note("bar keeps %s from %s", bar.Group, bar.Topic)
	}
	return facts
}

func (s *story) changedSettings(topic string) (settings []string) {
	asked := &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}}}
	for _, setting := range ask[*kmsg.DescribeConfigsResponse](s.client, asked).Resources[0].Configs {
		if setting.Source == kmsg.ConfigSourceDynamicTopicConfig {
			settings = append(settings, setting.Name+"="+*setting.Value)
		}
	}
	return slices.Sorted(slices.Values(settings))
}

// digest covers each record's offset, time, key, value and headers.
func (s *story) digest(of place) (count int, digest []byte) {
	sum := sha256.New()
	for next := int64(0); ; {
		records := s.records(s.fetchPatiently(of, next))
		if len(records) == 0 {
			return count, sum.Sum(nil)[:8]
		}
		for _, r := range records {
			if r.Offset < next {
				continue
			}
			fmt.Fprintf(sum, "%d %d %q %q", r.Offset, r.Millis, r.Key, r.Value)
			for _, header := range r.Headers {
				fmt.Fprintf(sum, " %q=%q", header.Name, header.Value)
			}
			count, next = count+1, r.Offset+1
		}
	}
}

// stored copies what the story's directories and bucket hold now.
func (s *story) stored() sample {
	all := sample{}
	for _, disk := range s.disks {
		for _, file := range disk.Files() {
			all[disk.Name()+"/"+file.Name] = disk.ReadFile(file.Name)
		}
	}
	for _, object := range s.bucket.Objects("") {
		all[sampleBucket+object.Key] = s.bucket.ReadObject(object.Key)
	}
	return all
}

// lay gives a story whose next start finds the sample, some hours after that was written.
func (all sample) lay(t *testing.T) *story {
	s := newStory(t)
	s.kill()
	s.pass(12 * time.Hour)
	sampleNode(s)
	for _, path := range all.paths("") {
		folder, name, _ := strings.Cut(path, "/")
		if at := slices.IndexFunc(s.disks, func(d *world.Disk) bool { return d.Name() == folder }); at >= 0 {
			s.disks[at].WriteFile(name, all[path])
		} else if folder+"/" == sampleBucket {
			s.bucket.WriteObject(name, all[path])
		}
	}
	return s
}

func (all sample) paths(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return !strings.HasPrefix(path, prefix) })
}

// objects lists those of a kind, as core.InspectObject names it.
func (all sample) objects(t *testing.T, kind string) []string {
	return slices.DeleteFunc(all.paths(sampleBucket+meta.DataFolder), func(path string) bool {
		found, err := core.InspectObject(path[strings.LastIndexByte(path, '/')+1:], all[path])
		require.NoError(t, err, path)
		return found.Kind != kind
	})
}
