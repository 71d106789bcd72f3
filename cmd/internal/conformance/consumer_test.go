package conformance

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

type beating = kmsg.ConsumerGroupHeartbeatRequest

// subscriber is a member under the consumer protocol. The brokers take different numbers of
// heartbeats to move a partition, so the script compares where they end.
type subscriber struct {
	*client
	group, id string
	epoch     int32
	owned     []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func subscribeRequest(group, id string, topics ...string) *beating {
	return &beating{Version: 1, Group: group, MemberID: id, RebalanceTimeoutMillis: longMillis, SubscribedTopicNames: topics,
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{}}
}

func groupRequest(groups ...string) *kmsg.ConsumerGroupDescribeRequest {
	return &kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: groups}
}

func (c *client) subscriber(group, id string, topics ...string) *subscriber {
	return c.joined(subscribeRequest(group, id, topics...))
}

func (c *client) joined(request *beating) *subscriber {
	m := &subscriber{client: c, group: request.Group, owned: request.Topics}
	return m.hear(do[kmsg.Response](c, request))
}

func (m *subscriber) hear(response kmsg.Response) *subscriber {
	answer := response.(*kmsg.ConsumerGroupHeartbeatResponse)
	if answer.ErrorCode != 0 {
		m.t.Fatalf("a heartbeat got error %d after %q", answer.ErrorCode, m.transcript.last())
	}
	if m.id, m.epoch = *answer.MemberID, answer.MemberEpoch; answer.Assignment != nil {
		m.owned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, topic := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
		}
	}
	return m
}

// beat says nothing new.
func (m *subscriber) beat(epoch int32) *beating {
	return &beating{Version: 1, Group: m.group, MemberID: m.id, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

func (m *subscriber) caller() caller { return caller{id: m.id, generation: m.epoch} }

// report says what the member owns, and gives how many partitions it then has.
func (m *subscriber) report() (count int) {
	m.hear(do[kmsg.Response](m.client, with(m.beat(m.epoch), func(r *beating) { r.Topics = m.owned })))
	for _, topic := range m.owned {
		count += len(topic.Partitions)
	}
	return count
}

// settle sends heartbeats until the group is stable, and the member and the others have that many partitions each.
func (m *subscriber) settle(count int, others ...*subscriber) *subscriber {
	all := append([]*subscriber{m}, others...)
	m.until(func() bool {
		settled := do[*kmsg.ConsumerGroupDescribeResponse](m.client, groupRequest(m.group)).Groups[0].State == "Stable"
		for _, each := range all {
			settled = each.report() == count && settled
		}
		return settled
	})
	return m
}

func consumers(c *client) {
	const group, topic = "consumers", "consumers"
	id := c.create(topic, 2)
	c.askAt(0, 1, "a first member", with(subscribeRequest("consumers-first", "ann", topic), func(r *beating) { r.ServerAssignor = new("range") }))
	c.ask("the broker chooses the id", at(0, subscribeRequest("consumers-unnamed", "", topic)))
	for _, bad := range []struct {
		name   string
		change func(*beating)
	}{
		{"no member id", func(r *beating) { r.MemberID = "" }},
		{"a blank member id", func(r *beating) { r.MemberID = " " }},
		{"an empty group id", func(r *beating) { r.Group = "" }},
		{"an empty instance id", func(r *beating) { r.InstanceID = new("") }},
		{"an empty rack", func(r *beating) { r.RackID = new("") }},
		{"no rebalance timeout", func(r *beating) { r.RebalanceTimeoutMillis = -1 }},
		{"no subscription", func(r *beating) { r.SubscribedTopicNames = nil }},
		{"null for what it owns", func(r *beating) { r.Topics = nil }},
		{"a join that owns partitions", func(r *beating) {
			r.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{{TopicID: id, Partitions: []int32{0}}}
		}},
		{"an unknown assignor", func(r *beating) { r.ServerAssignor = new("random") }},
		{"a bad regular expression", func(r *beating) { r.SubscribedTopicRegex = new("[") }},
		{"an epoch below all", func(r *beating) { r.MemberEpoch = -3 }},
		{"an epoch in an unknown group", func(r *beating) { r.MemberEpoch = 5 }},
		{"leaving an unknown group", func(r *beating) { r.MemberEpoch = -1 }},
		{"pausing without an instance id", func(r *beating) { r.MemberEpoch = -2 }},
	} {
		c.ask(bad.name, with(subscribeRequest("consumers: "+bad.name, "ann", topic), bad.change))
	}

	ann := c.joined(with(subscribeRequest(group, "ann", topic, "consumers-unknown"), func(r *beating) { r.RackID = new("east") })).settle(2)
	c.ask("no news", ann.beat(ann.epoch))
	c.ask("what it owns", with(ann.beat(ann.epoch), func(r *beating) { r.Topics = ann.owned }))
	c.ask("everything again", with(subscribeRequest(group, "ann", topic, "consumers-unknown"), func(r *beating) { r.MemberEpoch, r.Topics = ann.epoch, ann.owned }))
	c.ask("a stranger", with(ann.beat(ann.epoch), func(r *beating) { r.MemberID = "stranger" }))
	c.ask("a stranger leaves", with(ann.beat(-1), func(r *beating) { r.MemberID = "stranger" }))
	c.ask("a future epoch", ann.beat(ann.epoch+9))
	c.askAt(0, 1, "a stable group", groupRequest(group))
	c.ask("with rights", with(groupRequest(group, "consumers-unknown"), func(r *kmsg.ConsumerGroupDescribeRequest) { r.IncludeAuthorizedOperations = true }))
	c.ask("an unknown group twice", groupRequest("consumers-unknown", "consumers-unknown"))
	c.ask("to an old tool", describeRequest(group))
	c.ask("a live group", dissolveRequest(group))
	c.ask("a subscribed topic", forgetRequest(group, topic, 0))
	c.ask("a classic heartbeat", heartbeatRequest(group, ann.caller()))
	c.ask("a classic sync", syncRequest(group, ann.caller()))
	consumerOffsets(c, ann, topic)

	bob := c.subscriber(group, "bob", topic).settle(1, ann)
	c.ask("leaving", bob.beat(-1))
	c.ask("one that has left", bob.beat(bob.epoch))
	ann.settle(2)
	c.must(growRequest(topic, 3))
	ann.settle(3)
	c.ask("a topic that has grown", groupRequest(group))
	ann.hear(do[kmsg.Response](c, with(ann.beat(ann.epoch), func(r *beating) { r.SubscribedTopicNames = []string{} }))).settle(0)
	c.ask("no topics", groupRequest(group))
	c.ask("the last member leaves", ann.beat(-1))
	c.ask("an empty group", groupRequest(group))
	c.ask("an empty group", commitRequest(group, outsider, offsetAt(topic, 0, 2)))
	c.ask("an empty group turns classic", at(3, joinRequest(group, caller{}, protocol("range", topic))))
	c.ask("it keeps its offsets", committedRequest(group, topic))
	c.ask("a classic group", groupRequest(group))

	c.joined(with(subscribeRequest("consumers-pattern", "ann"), func(r *beating) { r.SubscribedTopicRegex = new("consumer.") })).settle(3)
	c.ask("a regular expression", groupRequest("consumers-pattern"))
	staticConsumers(c, topic)
	mixedGroups(c, topic)
}

func consumerOffsets(c *client, m *subscriber, topic string) {
	offset := offsetAt(topic, 0, 1)
	c.askAt(8, 9, "a member", commitRequest(m.group, m.caller(), offset))
	for _, who := range []struct {
		name   string
		caller caller
	}{{"the member's epoch", m.caller()}, {"a future epoch", m.caller().in(m.epoch + 9)}, {"epoch zero", m.caller().in(0)},
		{"a stranger", caller{id: "stranger", generation: 1}}, {"an outsider", outsider}, {"a member without an epoch", m.caller().in(-1)}} {
		c.ask(who.name, commitRequest(m.group, who.caller, offset))
		c.ask(who.name, with(committedRequest(m.group, topic), func(r *kmsg.OffsetFetchRequest) {
			if r.Groups[0].MemberEpoch = who.caller.generation; who.caller.id != "" {
				r.Groups[0].MemberID = &who.caller.id
			}
		}))
	}
}

func staticConsumers(c *client, topic string) {
	const group = "consumers-static"
	static := func(r *beating) { r.InstanceID = new("only") }
	first := c.joined(with(subscribeRequest(group, "first", topic), static)).settle(3)
	c.ask("an instance that is in use", with(subscribeRequest(group, "second", topic), static))
	c.ask("another member with the instance", with(with(first.beat(first.epoch), static), func(r *beating) { r.MemberID = "second" }))
	c.ask("an unknown instance", with(first.beat(first.epoch), func(r *beating) { r.InstanceID = new("other") }))
	c.ask("a static member pauses", with(first.beat(-2), static))
	c.ask("a member that has paused", groupRequest(group))
	c.ask("a static member returns", with(subscribeRequest(group, "second", topic), static))
	c.ask("its former self", with(first.beat(first.epoch), static))
	c.ask("removed by instance", leaveRequest(group, caller{instance: new("only")}, caller{instance: new("nobody")}))
}

func mixedGroups(c *client, topic string) {
	classic := callerOf(do[kmsg.Response](c, at(3, joinRequest("consumers-upgraded", caller{}, protocol("range", topic)))), nil)
	c.must(syncRequest("consumers-upgraded", classic, classic.id, string((&kmsg.ConsumerMemberAssignment{}).AppendTo(nil))))
	c.ask("an epoch in a classic group", with(subscribeRequest("consumers-upgraded", "bob", topic), func(r *beating) { r.MemberEpoch = 5 }))
	c.create("consumers-own", 1) // Kafka would share out a common topic by the hashes of ids.
	c.ask("joining a live classic group", subscribeRequest("consumers-upgraded", "bob", "consumers-own"))
	c.subscriber("consumers-downgraded", "ann", topic).settle(3)
	c.ask("a classic member joins a live group", joinRequest("consumers-downgraded", caller{}, protocol("range", topic)))
}
