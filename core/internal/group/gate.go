package group

import (
	"slices"

	"github.com/sluice/sluice/internal/cover"
)

var markMemberBarred = cover.New("group: a classic member loses a topic that it reads")

// Gate decides whether a group may read a topic, which need not exist. It must be quick.
type Gate func(group, topic string) (admitted bool)

// UseGate has the gate asked when a member joins or subscribes, and again for every member after
// each change that Master.Subscribe reports. A member loses a topic at its next heartbeat.
func (c *Coordinator) UseGate(gate Gate) { c.gate = gate }

// Admits asks the gate, if there is one.
func (c *Coordinator) Admits(group, topic string) bool { return c.gate == nil || c.gate(group, topic) }

// admitsProfile lets in a member whose subscription cannot be read.
func (c *Coordinator) admitsProfile(group, protocolType string, profile Profile) bool {
	if c.gate == nil {
		return true
	}
	topics, _ := profile.topics(protocolType)
	return !slices.ContainsFunc(topics, func(topic string) bool { return !c.gate(group, topic) })
}

// expelIfBarred takes everything from the member, since only the leader could take one topic.
func (k *classic) expelIfBarred(m *member) (expelled bool) {
	c := k.group.coordinator
	if m.admitted == c.revision {
		return false
	}
	if m.admitted = c.revision; c.admitsProfile(k.group.id, k.protocolType, m.Profile) {
		return false
	}
	markMemberBarred.Hit()
	k.expel(m, "its group may no longer read a topic that it subscribes to")
	k.prepare()
	k.completeIfJoined()
	k.group.account()
	return true
}
