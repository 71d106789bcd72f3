package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/promise"
	"github.com/sluice/sluice/sim/world"
)

// A sample here has what only a cluster stores. It holds a folder for each node, the bucket, and
// the facts that the cluster told. The samples of package core have the formats of records.
const sampleBucket, sampleFacts = "bucket", "facts.txt"

var samplePartitions = []place{{"orders", 0}, {"orders", 1}, {"orders", 2}, {"orders", 3}, {"orders", 4}, {"copy", 0}}

// sampleCluster is three masters, an archiver and a further broker. None has started.
func sampleCluster(t *testing.T, w *world.World) (*story, *world.Upstream) {
	s := storyIn(t, w, 3)
	s.addNodes(3, cluster.MasterRole|cluster.BrokerRole)
	s.addNode(cluster.ArchiverRole)
	s.addNode(cluster.BrokerRole)
	source := s.world.AddUpstream("kafka:9092")
	return s, source
}

func writeSample(t *testing.T) promise.Sample {
	s, source := sampleCluster(t, world.New(1))
	s.startAll(s.nodes)
	first, doomed := s.nodes[0], s.nodes[4]
	first.awaitVoters(1, 2, 3)
	first.changeTopics()
	source.CreateTopic("copy", 1)
	source.Skip("copy", 0, 5)
	source.Append("copy", 0, world.UpstreamRecord{Millis: s.millis(), Value: []byte("archived")})
	first.create("copy", 1, "archive.source=kafka:9092", "retention.ms=-1")
	s.soon(func() bool { return first.TierEndOf("copy", 0) > 5 })
	first.coordinator("billing").postCommit("billing", 1).committed()
	s.do(first.FlushTier)

	doomed.kill()
	first.awaitState(doomed, "offline")
	_, err := first.fail(cluster.Failure{Node: doomed.id()}, false)
	require.NoError(t, err)
	require.NoError(t, first.set(s.nodes[2], "draining"))
	s.soon(func() bool { return first.sees(s.nodes[2]).Partitions == 0 })
	require.NoError(t, first.tune(2, "flush", "stripe"))
	s.do(func(done func(error)) { first.FreezeGroup("billing", true, done) })
	night := cluster.Rule{Name: "night", Group: "billing", Zone: "UTC", During: []cluster.Window{{From: 23 * 60, To: 90}}, PauseMillis: new(int64(20))}
	s.do(func(done func(error)) { first.SetRule(night, time.UTC, done) })
	outcomeOf(s, func(done func(cluster.Acknowledgement, error)) { first.Acknowledge(nil, first.Losses()[0].ID, done) })
	s.pass(5 * time.Second)
	s.do(first.FlushTier)

	all := promise.Sample{sampleFacts: []byte(strings.Join(slices.Concat(first.nodeFacts(), first.dataFacts()), "\n") + "\n")}
	for _, n := range s.nodes[:4] {
		n.kill()
		for _, file := range n.disk.Files() {
			all[n.machine.Name()+"/"+file.Name] = n.disk.ReadFile(file.Name)
		}
	}
	for _, object := range s.bucket.Objects("") {
		all[sampleBucket+"/"+object.Key] = s.bucket.ReadObject(object.Key)
	}
	return all
}

// changeTopics leaves orders with five partitions, of which the first has lost its first record.
func (n *node) changeTopics() {
	t := n.story.t
	n.create("gone", 1)
	require.Zero(t, ask[*kmsg.DeleteTopicsResponse](n, &kmsg.DeleteTopicsRequest{TopicNames: []string{"gone"}}).Topics[0].ErrorCode)
	n.create("orders", 4)
	require.Zero(t, ask[*kmsg.CreatePartitionsResponse](n, &kmsg.CreatePartitionsRequest{
		Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "orders", Count: 5}}}).Topics[0].ErrorCode)
	require.Zero(t, ask[*kmsg.IncrementalAlterConfigsResponse](n, &kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "orders",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "retention.ms", Value: new("-1")}}}}}).Resources[0].ErrorCode)
	n.story.pass(time.Second)
	for _, to := range samplePartitions[:5] {
		n.owner(to).produce(to, "first")
		n.owner(to).produce(to, "second")
	}
	require.Zero(t, ask[*kmsg.DeleteRecordsResponse](n.owner(orders), &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: "orders",
		Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}}}}}).Topics[0].Partitions[0].ErrorCode)
}

// nodeFacts and dataFacts are kept in the samples, so the form of their lines cannot change.
func (n *node) nodeFacts() (facts []string) {
	for _, node := range n.Overview().Nodes {
		facts = append(facts, fmt.Sprintf("node %d is %s as %v, votes: %t, flush: %q", node.ID, node.State, node.Roles, node.Voter, node.Settings["flush"]))
	}
	return facts
}

func (n *node) dataFacts() (facts []string) {
	note := func(format string, values ...any) { facts = append(facts, fmt.Sprintf(format, values...)) }
	for _, of := range samplePartitions {
		start := ask[*kmsg.ListOffsetsResponse](n.owner(of), &kmsg.ListOffsetsRequest{Version: 1, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: of.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: of.index, Timestamp: -2}}}}}).Topics[0].Partitions[0].Offset
		note("%s/%d starts at %d", of.topic, of.index, start)
		for _, record := range n.owner(of).read(of, start) {
			note("%s/%d has %s at %d", of.topic, of.index, record.Value, record.Offset)
		}
	}
	note("gone has an owner: %t", n.owner(place{"gone", 0}) != nil)
	note("billing is at %d, and frozen are %v", n.coordinator("billing").offsetOf("billing"), n.FrozenGroups())
	for _, rule := range n.Rules() {
		note("rule %s pauses %s for %d ms during %v in %s", rule.Name, rule.Group, *rule.PauseMillis, rule.During, rule.Zone)
	}
	for _, loss := range n.Losses() {
		note("loss %d is %s/%d from %d to %d, by %s, acknowledged: %t", loss.ID, loss.Topic, loss.Partition, loss.FirstOffset, loss.LastOffset, loss.Cause, loss.Acknowledged)
	}
	return facts
}

// lay gives a cluster whose next start finds the sample, an hour after that was written.
func lay(t *testing.T, all promise.Sample) *story {
	s, _ := sampleCluster(t, world.New(2)) // The writer's seed would draw the same ids again.
	s.pass(time.Hour)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		folder, name, _ := strings.Cut(path, "/")
		if at := slices.IndexFunc(s.nodes, func(n *node) bool { return n.machine.Name() == folder }); at >= 0 {
			s.nodes[at].disk.WriteFile(name, all[path])
		} else if folder == sampleBucket {
			s.bucket.WriteObject(name, all[path])
		}
	}
	return s
}

func opensWhole(t *testing.T, all promise.Sample) {
	facts := strings.Split(strings.TrimSpace(string(all[sampleFacts])), "\n")
	t.Run("the directories with their bucket", func(t *testing.T) {
		s := lay(t, all)
		s.startAll(s.nodes[:4])
		first := s.nodes[0]
		require.Subset(t, slices.Concat(first.nodeFacts(), first.dataFacts()), facts)
		first.owner(orders).produce(orders, "new")
		s.do(first.FlushTier)
	})
	t.Run("the bucket alone", func(t *testing.T) {
		s := lay(t, all)
		for _, n := range s.nodes {
			n.replaceDisk()
		}
		first := s.nodes[0]
		first.restore()
		s.startAll(s.nodes[:3])
		require.Subset(t, first.dataFacts(), slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return strings.HasPrefix(fact, "node ") }))
	})
}

func TestWhatClustersOfEarlierReleasesStoredOpensWhole(t *testing.T) {
	promise.EachSample(t, opensWhole)
}

func TestWhatThisVersionStoresOpensWhole(t *testing.T) {
	written := writeSample(t)
	opensWhole(t, written)
	written.KeepIfAsked(t)
}
