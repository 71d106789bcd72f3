package group

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/assert"
)

// members is the members of a group. They always have a protocol in common.
type members struct {
	// list is in order of arrival.
	list       []*member
	byID       map[string]*member
	byInstance map[string]*member
	// supporters counts the members that know each protocol.
	supporters map[string]int
	bytes      int64
}

func (s *members) add(m *member) {
	if s.byID == nil {
		s.byID, s.byInstance, s.supporters = map[string]*member{}, map[string]*member{}, map[string]int{}
	}
	s.list = append(s.list, m)
	s.index(m)
}

func (s *members) remove(m *member) {
	s.unindex(m)
	at := slices.Index(s.list, m)
	if s.list = slices.Delete(s.list, at, at+1); len(s.list) == 0 {
		*s = members{}
	}
}

// update keeps the indexes and counts true across a change to a member.
func (s *members) update(m *member, change func()) {
	s.unindex(m)
	change()
	s.index(m)
}

func (s *members) index(m *member) {
	s.byID[m.ID] = m
	if m.Instance != "" {
		s.byInstance[m.Instance] = m
	}
	for _, protocol := range m.Protocols {
		s.supporters[protocol.Name]++
	}
	s.bytes += m.bytes()
}

func (s *members) unindex(m *member) {
	delete(s.byID, m.ID)
	delete(s.byInstance, m.Instance)
	for _, protocol := range m.Protocols {
		if s.supporters[protocol.Name]--; s.supporters[protocol.Name] == 0 {
			delete(s.supporters, protocol.Name)
		}
	}
	s.bytes -= m.bytes()
}

// where returns a list that stays good while members are removed.
func (s *members) where(match func(*member) bool) (found []*member) {
	for _, m := range s.list {
		if match(m) {
			found = append(found, m)
		}
	}
	return found
}

// support reports whether every member knows the protocol.
func (s *members) support(protocol string) bool { return s.supporters[protocol] == len(s.list) }

// vote has each member name its favourite of the protocols that all know. A tie goes to the
// one that the oldest member likes better.
func (s *members) vote() string {
	votes := map[string]int{}
	for _, m := range s.list {
		at := slices.IndexFunc(m.Protocols, func(p Protocol) bool { return s.support(p.Name) })
		assert.That(at >= 0, "members have a protocol in common")
		votes[m.Protocols[at].Name]++
	}
	return slices.MaxFunc(s.list[0].Protocols, func(a, b Protocol) int { return votes[a.Name] - votes[b.Name] }).Name
}

// rebalanceTimeout is as long as the slowest member needs.
func (s *members) rebalanceTimeout() (longest time.Duration) {
	for _, m := range s.list {
		longest = max(longest, m.RebalanceTimeout)
	}
	return longest
}
