package admin

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Reader is a client that has lately fetched a topic. Processes with the same principal, client id and
// host are one reader.
type Reader struct {
	inquiry.Client
	Topic string `json:"topic"`
	// Groups has those that it is a member of or commits to. One that keeps its own offsets has none.
	Groups     []string `json:"groups"`
	Partitions int      `json:"partitions"`
	// Lag counts from its latest fetches, and not from commits.
	Lag      Lag       `json:"lag"`
	LastSeen time.Time `json:"last_seen"`
	Bytes    int64     `json:"bytes"`
	// Held is what last slowed it down or refused it, or null.
	Held *inquiry.Hold `json:"held"`

	positions []inquiry.Position
}

// Consumers is who reads a topic.
type Consumers struct {
	// Groups has each one's lag in this topic alone.
	Groups []GroupSummary `json:"groups"`
	// Readers has those without a group only for who may describe the cluster.
	Readers []Reader `json:"readers"`
	// Views names those of the topic, which have consumers of their own.
	Views []string `json:"views"`
	// Silent lists the brokers that did not answer, whose groups and readers are missing.
	Silent []meta.NodeID `json:"silent_brokers"`
}

// Consumers says who reads a topic or a view.
func (s *Session) Consumers(t *env.Task, name string) (Consumers, error) {
	topic, err := s.topic(kmsg.ACLOperationDescribe, name)
	if err != nil {
		return Consumers{}, err
	}
	c := Consumers{Groups: []GroupSummary{}, Views: []string{}}
	for _, view := range s.state().ViewsOf(topic.ID) {
		if s.mayTopic(kmsg.ACLOperationDescribe, view.Name) {
			c.Views = append(c.Views, view.Name)
		}
	}
	answers, silent := s.inquireAll(t, inquiry.Question{Groups: &inquiry.Groups{Topic: new(topic.ID)}, Readers: &inquiry.Readers{Topics: []string{name}}})
	groups := s.groupsOn(answers)
	for _, g := range s.progress(t, groups...) {
		c.Groups = append(c.Groups, g.GroupSummary)
	}
	strangers := s.deputy.Allows(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	c.Readers, c.Silent = s.readersOn(t, answers, groups, strangers), s.withAbsentCoordinators(silent)
	return c, nil
}

func compareReaders(a, b inquiry.Reader) int {
	return cmp.Or(strings.Compare(a.Topic, b.Topic), strings.Compare(a.ClientID, b.ClientID), strings.Compare(a.Principal, b.Principal), strings.Compare(a.Host, b.Host))
}

// readersOn joins what each broker has seen of a reader. It gives those of the groups, and with strangers the rest.
func (s *Session) readersOn(t *env.Task, answers []inquiry.Answer, groups []inquiry.Group, strangers bool) []Reader {
	groupsOf := map[inquiry.Client][]string{}
	for _, g := range groups {
		for _, m := range slices.Concat(g.Members, g.Committers) {
			groupsOf[m.Client] = slices.Compact(append(groupsOf[m.Client], g.ID))
		}
	}
	var seen []inquiry.Reader
	for _, answer := range answers {
		seen = append(seen, answer.Readers...)
	}
	seen = slices.DeleteFunc(seen, func(r inquiry.Reader) bool { return !strangers && groupsOf[r.Client] == nil })
	s.addNamedGroups(groupsOf)
	slices.SortStableFunc(seen, func(a, b inquiry.Reader) int { return cmp.Or(compareReaders(a, b), b.LastSeen.Compare(a.LastSeen)) })
	readers := []Reader{}
	for i, r := range seen {
		if i == 0 || compareReaders(seen[i-1], r) != 0 {
			readers = append(readers, Reader{Client: r.Client, Topic: r.Topic, Groups: append([]string{}, groupsOf[r.Client]...), LastSeen: r.LastSeen})
		}
		joined := &readers[len(readers)-1]
		joined.Bytes, joined.positions = joined.Bytes+r.Bytes, append(joined.positions, r.Positions...)
		if r.Held != nil && (joined.Held == nil || r.Held.At.After(joined.Held.At)) {
			joined.Held = r.Held
		}
	}
	s.addReaderLags(t, readers)
	return readers
}

// addNamedGroups adds the groups whose rules and bars fall on each client, whatever those are reading.
func (s *Session) addNamedGroups(groupsOf map[inquiry.Client][]string) {
	for _, m := range s.state().Flow.Members {
		client := inquiry.Client{Principal: m.Principal, ClientID: m.ID, Host: m.Host}
		if groups := groupsOf[client]; !slices.Contains(groups, m.Group) && s.mayGroup(kmsg.ACLOperationDescribe, m.Group) {
			groupsOf[client] = append(groups, m.Group)
		}
	}
}

func (s *Session) addReaderLags(t *env.Task, readers []Reader) {
	var positions []inquiry.Position
	for i := range readers {
		// After a move two brokers know of a partition, and the one that has seen the reader last is first.
		own := readers[i].positions
		slices.SortStableFunc(own, func(a, b inquiry.Position) int { return a.Key.Compare(b.Key) })
		own = slices.CompactFunc(own, func(a, b inquiry.Position) bool { return a.Key == b.Key })
		readers[i].Partitions, readers[i].positions, positions = len(own), nil, append(positions, own...)
	}
	lags := s.lagsAt(t, positions)
	for i := range readers {
		r := &readers[i]
		r.Lag, lags = totalOf(lags[:r.Partitions]...), lags[r.Partitions:]
	}
}
