package client

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// passingClusterErrors come from a node that lags, or has no master. Stock clients try again.
var passingClusterErrors = []*kerr.Error{kerr.UnknownTopicOrPartition, kerr.RequestTimedOut, kerr.LeaderNotAvailable}

// routes is what a client has learnt of a cluster. It forgets that at any failure.
type routes struct {
	// facing is the broker that the actor's connection is to, and parked has those to the others.
	facing       string
	parked       map[string]*connection
	leaders      map[*check.Partition]leadership
	coordinators map[string]string
}

type leadership struct {
	broker string
	epoch  int32
}

func (c *Crowd) clustered() bool { return c.mix.Cluster != nil }

// mayLag reports whether a node may rightly have yet to learn of a change.
func (c *Crowd) mayLag() bool { return c.clustered() && !c.auditing }

func (a *actor) broker() string {
	if a.clustered() {
		return a.facing
	}
	return a.brokers[0]
}

func (a *actor) forgetRoutes() { a.leaders, a.coordinators = nil, nil }

// turnTo makes the actor's connection that to a broker, unless none is named.
func (a *actor) turnTo(broker string) bool {
	if broker != "" && broker != a.facing {
		if a.parked == nil {
			a.parked = map[string]*connection{}
		}
		a.parked[a.facing] = a.conn
		a.facing, a.conn = broker, a.parked[broker]
	}
	return broker != ""
}

func (a *actor) closeParked() {
	for _, broker := range a.brokers {
		if a.parked[broker] != nil && a.turnTo(broker) {
			a.hangUp()
		}
	}
}

// route turns to the broker that a request is for, and reports whether that is known.
func (a *actor) route(request kmsg.Request) bool {
	if !a.clustered() {
		return true
	}
	switch r := request.(type) {
	case *kmsg.FetchRequest, *kmsg.ProduceRequest:
		return true // Their senders have split them by leader.
	case *kmsg.ListOffsetsRequest:
		return a.turnTo(a.latestLeader(a.partition(r.Topics[0].Topic, r.Topics[0].Partitions[0].Partition)))
	case *kmsg.DeleteRecordsRequest:
		return a.turnTo(a.latestLeader(a.partition(r.Topics[0].Topic, r.Topics[0].Partitions[0].Partition)))
	}
	if group := groupOf(request); group != "" {
		return a.turnTo(a.coordinator(group))
	}
	return a.turnTo(mix.OneOf(a.r, a.brokers...))
}

func groupOf(request kmsg.Request) string {
	switch r := request.(type) {
	case *kmsg.JoinGroupRequest:
		return r.Group
	case *kmsg.SyncGroupRequest:
		return r.Group
	case *kmsg.HeartbeatRequest:
		return r.Group
	case *kmsg.ConsumerGroupHeartbeatRequest:
		return r.Group
	case *kmsg.LeaveGroupRequest:
		return r.Group
	case *kmsg.OffsetCommitRequest:
		return r.Group
	case *kmsg.OffsetFetchRequest:
		return r.Group
	case *kmsg.OffsetDeleteRequest:
		return r.Group
	case *kmsg.DeleteGroupsRequest:
		return r.Groups[0]
	}
	return ""
}

func (a *actor) coordinator(group string) string {
	if a.coordinators[group] == "" {
		response, _, ok := ask[*kmsg.FindCoordinatorResponse](a, &kmsg.FindCoordinatorRequest{Version: a.version(0, 3), CoordinatorKey: group})
		if !ok || !a.expect(check.Committed, "a coordinator", response.ErrorCode, kerr.CoordinatorNotAvailable) {
			return ""
		}
		a.coordinators = map[string]string{group: response.Host}
	}
	return a.coordinators[group]
}

// leader believes any node, so that producers go on writing to owners that have been replaced.
func (a *actor) leader(p *check.Partition) string {
	if _, known := a.leaders[p]; !known {
		a.findLeaders()
	}
	return a.leaders[p].broker
}

// latestLeader passes over an owner of an earlier epoch, as a stock consumer does.
func (a *actor) latestLeader(p *check.Partition) string {
	if broker := a.leader(p); a.leaders[p].epoch >= a.epochs[p] {
		return broker
	}
	delete(a.leaders, p)
	return ""
}

func (a *actor) findLeaders() {
	response, _, ok := ask[*kmsg.MetadataResponse](a, &kmsg.MetadataRequest{Version: a.version(7, 13)})
	if !ok {
		return
	}
	a.leaders = map[*check.Partition]leadership{}
	for _, topic := range response.Topics {
		for _, listed := range topic.Partitions {
			if p := a.partition(*topic.Topic, listed.Partition); p != nil {
				a.leaders[p], a.epochs[p] = leadership{hostOf(response, listed.Leader), listed.LeaderEpoch}, max(a.epochs[p], listed.LeaderEpoch)
			}
		}
	}
}

func hostOf(response *kmsg.MetadataResponse, node int32) string {
	if at := slices.IndexFunc(response.Brokers, func(b kmsg.MetadataResponseBroker) bool { return b.NodeID == node }); at >= 0 {
		return response.Brokers[at].Host
	}
	return ""
}

// Node is one that serves, and the machine that it runs on.
type Node struct {
	*cluster.Node
	Host string
}

func (c *Crowd) nodeOn(host string) *cluster.Node {
	for _, node := range c.Nodes() {
		if node.Host == host {
			return node.Node
		}
	}
	return nil
}

var errUnanswered = errors.New("no node has answered")
