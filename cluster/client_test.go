package cluster_test

import (
	"strings"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// exchange is one request, on a connection of its own.
type exchange struct {
	story   *story
	request kmsg.Request
	frame   []byte
}

func (n *node) send(request kmsg.Request) *exchange {
	e := &exchange{story: n.story, request: request}
	var replies kafkawire.Replies
	var peer *world.Peer
	peer = n.story.world.Network().Dial("client", n.Address(), world.PeerHandler{Data: func(data []byte) {
		replies.Add(data)
		if e.frame = replies.Next(); e.frame != nil {
			peer.Close()
		}
	}, Closed: func(error) {}})
	peer.Write(kafkawire.Frame(request, 1))
	return e
}

func await[R kmsg.Response](e *exchange) R {
	e.story.t.Helper()
	e.story.until(func() bool { return e.frame != nil })
	response := e.request.ResponseKind()
	require.NoError(e.story.t, kafkawire.Decode(e.frame, 1, response))
	return response.(R)
}

func ask[R kmsg.Response](n *node, request kmsg.Request) R {
	n.story.t.Helper()
	return await[R](n.send(request))
}

// create takes settings as "name=value", and gives the other nodes a moment to hear of it.
func (n *node) create(topic string, partitions int32, settings ...string) {
	n.story.t.Helper()
	asked := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	created := ask[*kmsg.CreateTopicsResponse](n, &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{asked}})
	require.NoError(n.story.t, kerr.ErrorForCode(created.Topics[0].ErrorCode))
	n.story.pass(moment)
}

// place is one partition of a topic.
type place struct {
	topic string
	index int32
}

// orders is where most stories happen.
var orders = place{"orders", 0}

// owner gives the broker that a node's copy of the metadata has for a partition, or nil.
func (n *node) owner(of place) *node {
	if id := n.OwnerOf(of.topic, of.index); id != 0 {
		return n.story.nodes[id-1]
	}
	return nil
}

// awaitOwnerOtherThan also gives the new owner a moment to open the partition.
func (n *node) awaitOwnerOtherThan(old *node, of place) *node {
	n.story.t.Helper()
	n.story.until(func() bool { return n.owner(of) != old && n.owner(of) != nil })
	n.story.pass(moment)
	return n.owner(of)
}

func (n *node) post(to place, producer *kafkawire.Producer, value string) *exchange {
	batch := kafkawire.Batch{Producer: producer, Records: []kafkawire.Record{{Millis: world.Epoch().Add(n.story.world.Now()).UnixMilli(), Value: []byte(value)}}}
	return n.send(&kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: to.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: to.index, Records: batch.Encode()}}}}})
}

func (e *exchange) receipt() (offset int64, err error) {
	e.story.t.Helper()
	receipt := await[*kmsg.ProduceResponse](e).Topics[0].Partitions[0]
	return receipt.BaseOffset, kerr.ErrorForCode(receipt.ErrorCode)
}

// offer gives why a value was refused.
func (n *node) offer(to place, value string) error {
	n.story.t.Helper()
	_, err := n.post(to, nil, value).receipt()
	return err
}

func (n *node) produce(to place, value string) (offset int64) {
	n.story.t.Helper()
	offset, err := n.post(to, nil, value).receipt()
	require.NoError(n.story.t, err)
	return offset
}

func (n *node) fetch(from place, offset int64) kmsg.FetchResponseTopicPartition {
	n.story.t.Helper()
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = from.index, offset, units.MiB
	request.Version, request.MinBytes, request.MaxWaitMillis = 12, 1, 200
	request.Topics = []kmsg.FetchRequestTopic{{Topic: from.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	return ask[*kmsg.FetchResponse](n, request).Topics[0].Partitions[0]
}

// read gives the records from an offset to the partition's end.
func (n *node) read(from place, next int64) (records []kafkawire.Record) {
	t := n.story.t
	t.Helper()
	n.story.soon(func() bool {
		fetched := n.fetch(from, next)
		require.NoError(t, kerr.ErrorForCode(fetched.ErrorCode))
		batches, err := kafkawire.ReadBatches(fetched.RecordBatches)
		require.NoError(t, err)
		for _, batch := range batches {
			for _, record := range batch.Records {
				if record.Offset >= next {
					records, next = append(records, record), record.Offset+1
				}
			}
		}
		return next >= fetched.HighWatermark
	})
	return records
}

func (n *node) readAll(from place) (values []string) {
	n.story.t.Helper()
	for _, record := range n.read(from, 0) {
		values = append(values, string(record.Value))
	}
	return values
}

// coordinator gives the broker that a node names for a group.
func (n *node) coordinator(group string) *node {
	n.story.t.Helper()
	found := ask[*kmsg.FindCoordinatorResponse](n, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: group})
	require.NoError(n.story.t, kerr.ErrorForCode(found.ErrorCode))
	return n.story.nodes[found.NodeID-1]
}

// postCommit commits an offset of orders from outside the group.
func (n *node) postCommit(group string, offset int64) *exchange {
	return n.send(&kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: orders.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: -1}}}}})
}

func (e *exchange) committed() {
	e.story.t.Helper()
	require.NoError(e.story.t, kerr.ErrorForCode(await[*kmsg.OffsetCommitResponse](e).Topics[0].Partitions[0].ErrorCode))
}

// offsetOf waits until the node serves the group, and gives its offset of orders.
func (n *node) offsetOf(group string) int64 {
	n.story.t.Helper()
	var fetched *kmsg.OffsetFetchResponse
	n.story.soon(func() bool {
		fetched = ask[*kmsg.OffsetFetchResponse](n, &kmsg.OffsetFetchRequest{Version: 7, Group: group,
			Topics: []kmsg.OffsetFetchRequestTopic{{Topic: orders.topic, Partitions: []int32{0}}}})
		return fetched.ErrorCode == 0
	})
	return fetched.Topics[0].Partitions[0].Offset
}
