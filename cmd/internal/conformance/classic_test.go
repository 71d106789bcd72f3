package conformance

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// longMillis is a timeout that the script never reaches.
const longMillis = 600_000

// caller is who a request to a group claims to be.
type caller struct {
	id         string
	instance   *string
	generation int32
}

var outsider = caller{generation: -1}

func callerOf(response kmsg.Response, instance *string) caller {
	joined := response.(*kmsg.JoinGroupResponse)
	return caller{joined.MemberID, instance, joined.Generation}
}

func (m caller) in(generation int32) caller {
	m.generation = generation
	return m
}

func protocol(name string, topics ...string) kmsg.JoinGroupRequestProtocol {
	return kmsg.JoinGroupRequestProtocol{Name: name, Metadata: (&kmsg.ConsumerMemberMetadata{Topics: topics}).AppendTo(nil)}
}

func joinRequest(group string, m caller, protocols ...kmsg.JoinGroupRequestProtocol) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{Version: 9, Group: group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: longMillis,
		RebalanceTimeoutMillis: longMillis, ProtocolType: "consumer", Protocols: protocols}
}

// syncRequest takes member ids, each followed by its assignment.
func syncRequest(group string, m caller, shares ...string) *kmsg.SyncGroupRequest {
	request := &kmsg.SyncGroupRequest{Version: 5, Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation,
		ProtocolType: new("consumer"), Protocol: new("range")}
	for ; len(shares) > 0; shares = shares[2:] {
		request.GroupAssignment = append(request.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{MemberID: shares[0], MemberAssignment: []byte(shares[1])})
	}
	return request
}

func heartbeatRequest(group string, m caller) *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Version: 4, Group: group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func leaveRequest(group string, leavers ...caller) *kmsg.LeaveGroupRequest {
	request := &kmsg.LeaveGroupRequest{Version: 5, Group: group}
	for _, m := range leavers {
		request.MemberID, request.Members = m.id, append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: m.id, InstanceID: m.instance})
	}
	return request
}

func describeRequest(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Version: 5, Groups: groups}
}

func dissolveRequest(groups ...string) *kmsg.DeleteGroupsRequest {
	return &kmsg.DeleteGroupsRequest{Version: 2, Groups: groups}
}

// stable makes a group of one member.
func (c *client) stable(group string, topics ...string) caller {
	m := callerOf(do[kmsg.Response](c, at(3, joinRequest(group, caller{}, protocol("range", topics...)))), nil)
	c.must(syncRequest(group, m, m.id, "all"))
	return m
}

func (c *client) awaitState(group, state string) {
	c.until(func() bool {
		return do[*kmsg.DescribeGroupsResponse](c, describeRequest(group)).Groups[0].State == state
	})
}

// members takes one member through its life in each version, and then makes a lone member's mistakes.
func members(c *client) {
	byRange := protocol("range", "t")
	for version := range int16(10) {
		group, m := fmt.Sprint("members-", version), caller{}
		if version >= 4 {
			m = callerOf(c.ask("asking for an id", at(version, joinRequest(group, m, byRange))), nil)
		}
		m = callerOf(c.ask("joining", at(version, joinRequest(group, m, byRange))), nil)
		if version <= 5 {
			c.ask("assigning", at(version, syncRequest(group, m, m.id, "all")))
			c.ask("a stable group", at(version, describeRequest(group)))
			c.ask("leaving", at(version, leaveRequest(group, m)))
		}
	}

	const group = "members"
	m, stranger := c.stable(group, "t"), caller{id: "stranger", generation: 1}
	c.askAt(0, 4, "a member", heartbeatRequest(group, m))
	type joining = kmsg.JoinGroupRequest
	session := func(millis int32) *joining {
		return with(joinRequest("members-new", caller{}, byRange), func(r *joining) { r.SessionTimeoutMillis = millis })
	}
	c.askAt(6, 7, "a session of 10 ms", session(10))
	c.ask("a session of a day", session(86_400_000))
	c.ask("no protocols", joinRequest("members-bare", caller{}))
	c.ask("no protocol type", with(joinRequest("members-bare", caller{}, byRange), func(r *joining) { r.ProtocolType = "" }))
	c.ask("another protocol", joinRequest(group, caller{}, protocol("sticky", "t")))
	c.ask("another protocol type", with(joinRequest(group, caller{}, byRange), func(r *joining) { r.ProtocolType = "connect" }))
	for _, to := range []struct{ name, group string }{{"a stranger", group}, {"an unknown group", "members-unknown"}, {"an empty group id", ""}} {
		c.ask(to.name, joinRequest(to.group, stranger, byRange))
		c.ask(to.name, syncRequest(to.group, stranger))
		c.ask(to.name, heartbeatRequest(to.group, stranger))
		c.askAt(2, 3, to.name, leaveRequest(to.group, stranger))
	}
	for _, wrong := range []struct {
		name string
		m    caller
	}{{"a past generation", m.in(0)}, {"a future generation", m.in(2)}, {"no member id", caller{generation: 1}}, {"an unknown instance", caller{m.id, new("other"), 1}}} {
		c.ask(wrong.name, syncRequest(group, wrong.m))
		c.ask(wrong.name, heartbeatRequest(group, wrong.m))
	}
	type syncing = kmsg.SyncGroupRequest
	c.ask("assigning again", syncRequest(group, m, m.id, "other"))
	c.ask("another protocol", with(syncRequest(group, m), func(r *syncing) { r.Protocol = new("sticky") }))
	c.ask("another protocol type", with(syncRequest(group, m), func(r *syncing) { r.ProtocolType = new("connect") }))
	c.ask("no protocol", with(syncRequest(group, m), func(r *syncing) { r.Protocol, r.ProtocolType = nil, nil }))
	c.ask("an unknown group and an empty id", describeRequest("members-unknown", ""))
	c.ask("one group twice", describeRequest(group, group))
	c.ask("with rights", with(describeRequest(group, "members-unknown"), func(r *kmsg.DescribeGroupsRequest) { r.IncludeAuthorizedOperations = true }))
	c.askAt(0, 2, "a live group, an unknown one and an empty id", dissolveRequest(group, "members-unknown", ""))
	c.ask("nobody", leaveRequest(group))
	c.ask("a member twice, and a stranger", leaveRequest(group, m, m, stranger))
	c.ask("an empty group", describeRequest(group))
	c.ask("a member that has left", heartbeatRequest(group, m))
	c.ask("an empty group takes another protocol type", at(3, with(joinRequest("members-0", caller{}, protocol("any")), func(r *joining) { r.ProtocolType = "connect" })))
	c.ask("an empty group twice", dissolveRequest(group, group))
	c.ask("a deleted group", describeRequest(group))
	do[kmsg.Response](c, joinRequest("members-invited", caller{}, byRange))
	c.ask("a group that has only given out an id", describeRequest("members-invited"))
	c.ask("a session of 2 s", session(2000))

	// No other chapter may make the group whose id is empty.
	c.create(group, 1)
	c.ask("an empty group id", groupRequest(""))
	c.ask("an empty group id", commitRequest("", outsider, offsetAt(group, 0, 0)))
	c.ask("an empty group id", committedRequest(""))
	c.ask("an empty group id", forgetRequest("", group, 0))
}

func rebalance(c *client) {
	const group, topic = "rebalance", "rebalance"
	c.create(topic, 1)
	byRange, sticky, second := protocol("range", topic), protocol("sticky", topic), c.connect()
	commit := func(name string, m caller) { c.ask(name, commitRequest(group, m, offsetAt(topic, 0, 0))) }
	ann := c.stable(group, topic)
	bob := callerOf(second.ask("a second member asks for an id", joinRequest(group, caller{}, sticky, byRange)), nil)
	c.ask("an id alone starts no rebalance", heartbeatRequest(group, ann))
	c.ask("one that has only an id", heartbeatRequest(group, bob))
	joining := second.send(joinRequest(group, bob, sticky, byRange))
	c.awaitState(group, "PreparingRebalance")
	c.ask("while members join", describeRequest(group))
	c.ask("while members join", heartbeatRequest(group, ann))
	c.ask("while members join", syncRequest(group, ann))
	commit("while members join", ann)
	old := ann
	ann = callerOf(c.ask("the leader joins again", joinRequest(group, ann, byRange)), nil)
	bob = callerOf(joining.answers("the follower has joined"), nil)

	c.ask("while the leader assigns", describeRequest(group))
	c.ask("while the leader assigns", heartbeatRequest(group, bob))
	commit("while the leader assigns", bob)
	c.ask("the follower joins again while the leader assigns", joinRequest(group, bob, sticky, byRange))
	c.ask("the last generation", heartbeatRequest(group, old))
	commit("the last generation", old)
	syncing := second.send(syncRequest(group, bob, bob.id, "a follower has no say"))
	c.ask("the leader leaves itself out", syncRequest(group, ann, bob.id, "bob's", "stranger", "nobody's"))
	syncing.answers("the follower's share")
	c.ask("two members", describeRequest(group))
	c.ask("the follower joins again with no news", joinRequest(group, bob, sticky, byRange))
	c.ask("that starts no rebalance", heartbeatRequest(group, ann))

	joining = second.send(joinRequest(group, bob, sticky, protocol("range", topic, "more")))
	c.awaitState(group, "PreparingRebalance")
	c.ask("the leader leaves in a rebalance", leaveRequest(group, ann))
	bob = callerOf(joining.answers("the follower leads"), nil)
	c.ask("the vote has changed", with(syncRequest(group, bob, bob.id, "all"), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
	invited := callerOf(do[kmsg.Response](c, joinRequest(group, caller{}, sticky)), nil)
	c.ask("one that has only an id", leaveRequest(group, invited))
	c.ask("an id that was given up", joinRequest(group, invited, sticky))

	hasty := func(r *kmsg.JoinGroupRequest) { r.RebalanceTimeoutMillis = 300 }
	late := callerOf(do[kmsg.Response](c, at(3, with(joinRequest("rebalance-late", caller{}, byRange), hasty))), nil)
	c.awaitState("rebalance-late", "Empty")
	c.ask("a leader that never assigned", heartbeatRequest("rebalance-late", late))
}

func staticMembers(c *client) {
	const group, topic = "static", "static"
	c.create(topic, 1)
	byRange, second := protocol("range", topic), c.connect()
	join := func(name string, version int16, instance string) caller {
		return callerOf(c.ask(name, at(version, joinRequest(group, caller{instance: &instance}, byRange))), &instance)
	}
	ann := join("a static member needs no id", 9, "ann")
	c.must(syncRequest(group, ann, ann.id, "all"))
	joining := second.send(joinRequest(group, caller{instance: new("bob")}, byRange))
	c.awaitState(group, "PreparingRebalance")
	ann = callerOf(c.ask("the leader sees both instances", joinRequest(group, ann, byRange)), ann.instance)
	old := callerOf(joining.answers("the second has joined"), new("bob"))
	c.must(syncRequest(group, ann, ann.id, "ann's", old.id, "bob's"))
	c.must(syncRequest(group, old))

	bob := join("the follower returns", 9, "bob")
	c.ask("it has its share", syncRequest(group, bob))
	c.ask("that starts no rebalance", heartbeatRequest(group, ann))
	c.ask("its former self", joinRequest(group, old, byRange))
	c.ask("its former self", syncRequest(group, old))
	c.ask("its former self", heartbeatRequest(group, old))
	c.ask("its former self", commitRequest(group, old, offsetAt(topic, 0, 0)))
	c.ask("its former self", leaveRequest(group, old))
	c.ask("its former self without the instance", heartbeatRequest(group, caller{old.id, nil, old.generation}))
	c.ask("a member without its instance", heartbeatRequest(group, caller{bob.id, nil, bob.generation}))
	c.ask("a member with another's instance", heartbeatRequest(group, caller{bob.id, ann.instance, bob.generation}))
	join("the leader returns", 8, "ann")
	ann = join("the leader returns", 9, "ann")
	c.ask("it has its share too", syncRequest(group, ann))
	c.askAt(3, 4, "static members", describeRequest(group))
	c.ask("removed by instance", leaveRequest(group, caller{instance: new("bob")}, caller{instance: new("nobody")}))
	c.ask("that starts a rebalance", heartbeatRequest(group, ann))
}
