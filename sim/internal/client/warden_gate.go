package client

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// gated is the warden's own topic. No other client knows it, and it stays empty.
const gated = "gated"

// closeGate closes the topic to one kind of request, for good, and then tries that.
func (w *warden) closeGate() {
	key := mix.OneOf(w.r, kmsg.Produce, kmsg.Fetch)
	if !slices.Contains(w.gates, key) {
		w.gates = append(w.gates, key)
		ask[*kmsg.CreateTopicsResponse](w.actor, &kmsg.CreateTopicsRequest{Version: w.version(4, 7),
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: gated, NumPartitions: 1, ReplicationFactor: -1}}})
		change := cluster.GateChange{NoPublishing: new(true)}
		if key == kmsg.Fetch {
			change = cluster.GateChange{NoSubscribing: new(true)}
		}
		_ = w.order("closes its topic to "+key.Name(), func(n *cluster.Node, done func(error)) { n.ChangeGate(gated, change, done) }) // Each broker is asked below.
	}
	for _, broker := range w.brokers {
		if node := w.nodeOn(broker); node != nil && isClosed(node, key) && (!w.clustered() || w.turnTo(broker)) {
			if w.isServed(key) && w.nodeOn(broker) == node {
				w.history.Violate(check.Barred, "%s has served a %s of a topic that is closed to that", broker, key.Name())
			}
		}
	}
}

func isClosed(node *cluster.Node, to kmsg.Key) bool {
	return slices.ContainsFunc(node.Controls().Gates, func(gate cluster.Gate) bool {
		return to == kmsg.Produce && gate.NoPublishing || to == kmsg.Fetch && gate.NoSubscribing
	})
}

func (w *warden) isServed(key kmsg.Key) bool {
	if key == kmsg.Produce {
		batch := kafkawire.Batch{Records: []kafkawire.Record{{Value: []byte("never stored")}}}.Encode()
		response, _, ok := ask[*kmsg.ProduceResponse](w.actor, &kmsg.ProduceRequest{Version: w.version(3, 12), Acks: 1,
			Topics: []kmsg.ProduceRequestTopic{{Topic: gated, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}}}})
		return ok && response.Topics[0].Partitions[0].ErrorCode == 0
	}
	request := kmsg.NewPtrFetchRequest()
	request.Version = w.version(4, 12)
	request.Topics = []kmsg.FetchRequestTopic{{Topic: gated, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	response, _, ok := ask[*kmsg.FetchResponse](w.actor, request)
	return ok && response.Topics[0].Partitions[0].ErrorCode == 0
}

func (w *warden) deleteGated() bool {
	response, _, ok := ask[*kmsg.DeleteTopicsResponse](w.actor, &kmsg.DeleteTopicsRequest{Version: w.version(0, 5), TopicNames: []string{gated}})
	return ok && (response.Topics[0].ErrorCode == 0 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code)
}
