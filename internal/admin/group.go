package admin

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// GroupSummary is a consumer group as it is listed.
type GroupSummary struct {
	Name string `json:"name"`
	// Protocol is "classic" or "consumer".
	Protocol string `json:"protocol"`
	// State is as Kafka names it, such as "Stable" or "Empty".
	State       string      `json:"state"`
	Coordinator meta.NodeID `json:"coordinator"`
	MemberCount int         `json:"member_count"`
	// Frozen means that its assignment is kept as it is.
	Frozen bool `json:"frozen"`
	// Lag is null in a list that was not asked to have it.
	Lag *Lag `json:"lag"`
}

// Group is a consumer group in full, but for the topics that the principal may not describe.
type Group struct {
	GroupSummary
	Assignor string       `json:"assignor"`
	Members  []Member     `json:"members"`
	Topics   []GroupTopic `json:"topics"`
	// Readers has the fetches of its members, and of those who only commit to it.
	Readers []Reader `json:"readers"`
	// Partitions is in order of topic and number.
	Partitions []GroupPartition `json:"-"`
}

// Member is a client of a group.
type Member struct {
	// Kind is "member", or "committer" for one that assigns its own partitions and has no id.
	Kind     string `json:"kind"`
	ID       string `json:"id"`
	Instance string `json:"instance_id"`
	inquiry.Client
	// Partitions counts those that it is assigned, or last committed.
	Partitions int `json:"partitions"`
}

// GroupTopic is a group's progress in one topic.
type GroupTopic struct {
	Topic      string `json:"topic"`
	Partitions int    `json:"partitions"`
	Lag        Lag    `json:"lag"`
}

// GroupPartition is a group's progress in one partition.
type GroupPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Committed is null before the first commit. The lag then counts from the start.
	Committed *int64 `json:"committed_offset"`
	// End and Lag are null while the partition is not served.
	End *int64 `json:"end_offset"`
	Lag *Lag   `json:"lag"`
	// Expired means that records were deleted before the group had read them.
	Expired bool `json:"expired"`
	// Member is the id of the one that it is assigned to, and ClientID that of a member or a committer.
	Member   string `json:"member"`
	ClientID string `json:"client_id"`

	key meta.Key
}

func (s *Session) summaryOf(g inquiry.Group) GroupSummary {
	return GroupSummary{Name: g.ID, Protocol: g.Type, State: g.State, Coordinator: core.Coordinator(s.state(), g.ID), MemberCount: g.MemberCount,
		Frozen: s.state().GroupControl(g.ID).Frozen}
}

// groupsOn gives those that the principal may describe, by name.
func (s *Session) groupsOn(answers []inquiry.Answer) (groups []inquiry.Group) {
	for _, answer := range answers {
		groups = append(groups, answer.Groups...)
	}
	groups = slices.DeleteFunc(groups, func(g inquiry.Group) bool { return !s.mayGroup(kmsg.ACLOperationDescribe, g.ID) })
	slices.SortStableFunc(groups, func(a, b inquiry.Group) int { return strings.Compare(a.ID, b.ID) })
	// One that is handed over meanwhile may be listed by both brokers.
	return slices.CompactFunc(groups, func(a, b inquiry.Group) bool { return a.ID == b.ID })
}

// Groups lists those whose names have a text in them, and the brokers whose groups are missing.
func (s *Session) Groups(t *env.Task, text string) (groups []GroupSummary, silent []meta.NodeID) {
	answers, silent := s.inquireAll(t, inquiry.Question{Groups: &inquiry.Groups{}})
	for _, g := range s.groupsOn(answers) {
		if strings.Contains(strings.ToLower(g.ID), strings.ToLower(text)) {
			groups = append(groups, s.summaryOf(g))
		}
	}
	return groups, s.withAbsentCoordinators(silent)
}

func (s *Session) withAbsentCoordinators(silent []meta.NodeID) []meta.NodeID {
	for _, owner := range s.state().GroupOwners {
		if !s.state().Broker(owner).Serves(meta.BrokerRole) && !slices.Contains(silent, owner) {
			silent = append(silent, owner)
		}
	}
	return silent
}

// describersMax is how many groups are asked about side by side.
const describersMax = 4

// AddLags passes over a group that cannot be described just now.
func (s *Session) AddLags(t *env.Task, groups []GroupSummary) {
	deadline := s.env.Clock.Now().Add(retryMax)
	wait.Limited(t, s.env.Tasks, describersMax, groups, func(t *env.Task, i int, summary GroupSummary) {
		if s.env.Clock.Now() >= deadline {
			return
		}
		if g, err := s.inquireGroup(t, summary.Name); err == nil {
			groups[i].Lag = s.progress(t, g)[0].Lag
		}
	})
}

func (s *Session) inquireGroup(t *env.Task, name string) (inquiry.Group, error) {
	answer, err := s.deputy.Inquire(t, core.Coordinator(s.state(), name), inquiry.Question{Groups: &inquiry.Groups{ID: &name}})
	if err == nil && len(answer.Groups) == 0 {
		err = unknownGroup(name)
	}
	return only(answer.Groups), err
}

// Group describes one.
func (s *Session) Group(t *env.Task, name string) (Group, error) {
	if !s.mayGroup(kmsg.ACLOperationDescribe, name) {
		return Group{}, s.deny(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeGroup, name)
	}
	var found inquiry.Group
	if err := s.persist(t, func() (err error) { found, err = s.inquireGroup(t, name); return err }); err != nil {
		return Group{}, err
	}
	group := s.progress(t, found)[0]
	var topics []string
	for _, topic := range group.Topics {
		topics = append(topics, topic.Topic)
	}
	answers, _ := s.inquireAll(t, inquiry.Question{Readers: &inquiry.Readers{Topics: topics}})
	group.Readers = s.readersOn(t, answers, []inquiry.Group{found}, false)
	return group, nil
}

// progress describes groups but for their readers, with one question to each broker.
func (s *Session) progress(t *env.Task, found ...inquiry.Group) []Group {
	groups := make([]Group, len(found))
	var positions []inquiry.Position
	for i, g := range found {
		groups[i] = Group{GroupSummary: s.summaryOf(g), Assignor: g.Assignor, Members: membersOf(g), Topics: []GroupTopic{}, Partitions: s.partitionsOf(g)}
		for _, p := range groups[i].Partitions {
			positions = append(positions, inquiry.Position{Key: p.key, Offset: meta.Offset(*cmp.Or(p.Committed, new(int64)))})
		}
	}
	lags := s.lagsAt(t, positions)
	for i := range groups {
		g := &groups[i]
		g.Lag = new(totalOf(lags[:len(g.Partitions)]...))
		for j := range g.Partitions {
			p, lag := &g.Partitions[j], lags[j]
			if j == 0 || g.Partitions[j-1].Topic != p.Topic {
				g.Topics = append(g.Topics, GroupTopic{Topic: p.Topic, Lag: noLag()})
			}
			topic := &g.Topics[len(g.Topics)-1]
			topic.Partitions++
			if topic.Lag.add(lag); lag != nil {
				p.End, p.Lag, p.Expired = new(int64(lag.End)), new(totalOf(lag)), p.Committed != nil && *p.Committed < int64(lag.Start)
			}
		}
		lags = lags[len(g.Partitions):]
	}
	return groups
}

func membersOf(g inquiry.Group) []Member {
	members := []Member{}
	for i, m := range slices.Concat(g.Members, g.Committers) {
		members = append(members, Member{Kind: "member", ID: m.ID, Instance: m.Instance, Client: m.Client, Partitions: len(m.Partitions)})
		if i >= len(g.Members) {
			members[i].Kind = "committer"
		}
	}
	return members
}

// partitionsOf gives those that a group has committed to or is assigned.
func (s *Session) partitionsOf(g inquiry.Group) []GroupPartition {
	byKey, names := map[meta.Key]GroupPartition{}, map[meta.TopicID]string{}
	note := func(key meta.Key, change func(*GroupPartition)) {
		name, known := names[key.Topic]
		if topic := s.state().Topic(key.Topic); !known && topic != nil && s.mayTopic(kmsg.ACLOperationDescribe, topic.Name) {
			name = topic.Name
		}
		if names[key.Topic] = name; name != "" {
			p := byKey[key]
			p.Topic, p.Partition, p.key = name, int32(key.Index), key
			change(&p)
			byKey[key] = p
		}
	}
	for _, offset := range g.Offsets {
		if offset.Offset >= 0 {
			note(offset.Key, func(p *GroupPartition) { p.Committed = new(int64(offset.Offset)) })
		}
	}
	for _, m := range slices.Concat(g.Committers, g.Members) {
		for _, key := range m.Partitions {
			note(key, func(p *GroupPartition) { p.Member, p.ClientID = m.ID, m.ClientID })
		}
	}
	return slices.SortedFunc(maps.Values(byKey), func(a, b GroupPartition) int {
		return cmp.Or(strings.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
}
