package client

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// gated is the warden's own topic, which no other client knows.
const gated = "gated"

// closure is one way to close a topic.
type closure struct {
	name   string
	change cluster.GateChange
	shows  func(cluster.Gate) bool
	// passes tries to get round it.
	passes func(*actor) bool
}

var closures = []*closure{
	{"closed to publishing", cluster.GateChange{NoPublishing: new(true)}, func(g cluster.Gate) bool { return g.NoPublishing }, writeGated},
	{"closed to subscribing", cluster.GateChange{NoSubscribing: new(true)}, func(g cluster.Gate) bool { return g.NoSubscribing }, readGated},
	{"open only to others", cluster.GateChange{Groups: &[]string{"absent"}}, func(g cluster.Gate) bool { return len(g.Groups) > 0 }, readGated},
}

// closeGate closes the topic in one way, for good, and then tries each broker that shows it.
func (w *warden) closeGate() {
	c := mix.OneOf(w.r, closures...)
	if w.createGated(); !slices.Contains(w.closed, c) {
		w.closed = append(w.closed, c)
		_ = w.order("has its topic "+c.name, func(n *cluster.Node, done func(error)) { n.ChangeGate(gated, c.change, done) }) // Each broker is asked below.
	}
	w.onEachBroker(func(node *cluster.Node) {
		if slices.ContainsFunc(node.Controls().Gates, c.shows) && c.passes(w.actor) && w.nodeOn(w.broker()) == node {
			w.history.Violate(check.Barred, "%s has served %s a topic that is %s", w.broker(), w.name, c.name)
		}
	})
}

func (w *warden) createGated() {
	if !w.gatedMade {
		w.gatedMade = true
		ask[*kmsg.CreateTopicsResponse](w.actor, &kmsg.CreateTopicsRequest{Version: w.version(4, 7),
			Topics: []kmsg.CreateTopicsRequestTopic{{Topic: gated, NumPartitions: 1, ReplicationFactor: -1}}})
		w.onEachBroker(func(*cluster.Node) { writeGated(w.actor) })
	}
}

func (w *warden) onEachBroker(visit func(*cluster.Node)) {
	for _, broker := range w.brokers {
		if node := w.nodeOn(broker); node != nil && (!w.clustered() || w.turnTo(broker)) {
			visit(node)
		}
	}
}

func gatedProduce(a *actor, value []byte) *kmsg.ProduceRequest {
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Millis: -1, Value: value}}}.Encode()
	return produceTo(a.version(3, 12), -1, gated, 0, batch)
}

func writeGated(a *actor) (stored bool) {
	response, _, ok := ask[*kmsg.ProduceResponse](a, gatedProduce(a, []byte("secret")))
	return ok && response.Topics[0].Partitions[0].ErrorCode == 0
}

func readGated(a *actor) (read bool) {
	response, _, ok := ask[*kmsg.FetchResponse](a, fetchFrom(a.version(4, 12), gated, 0, 0, units.KiB))
	return ok && len(response.Topics[0].Partitions[0].RecordBatches) > 0
}

func (w *warden) deleteGated() bool {
	response, _, ok := ask[*kmsg.DeleteTopicsResponse](w.actor, &kmsg.DeleteTopicsRequest{Version: w.version(0, 5), TopicNames: []string{gated}})
	return ok && (response.Topics[0].ErrorCode == 0 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code)
}
