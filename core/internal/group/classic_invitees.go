package group

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

var (
	markInviteeExpired   = cover.New("group: a member id is never used")
	markInviteeDisplaced = cover.New("group: too many member ids are unused")
)

// invitee is what Kafka calls a pending member: an id that was given out for a client to join with.
type invitee struct {
	id      string
	expires env.Instant
}

func (i invitee) bytes() int64 { return inviteeBytes + int64(len(i.id)) }

// invitees is a group's invitees, oldest first.
type invitees struct {
	list  []invitee
	bytes int64
}

// add makes room at the cost of the oldest, whose client, if it is alive, asks for another id.
func (s *invitees) add(i invitee) {
	if len(s.list) == inviteesMax {
		markInviteeDisplaced.Hit()
		s.remove(s.list[0].id)
	}
	s.list = append(s.list, i)
	s.bytes += i.bytes()
}

func (s *invitees) has(id string) bool {
	return slices.ContainsFunc(s.list, func(i invitee) bool { return i.id == id })
}

func (s *invitees) remove(id string) bool {
	return s.drop(func(i invitee) bool { return i.id == id })
}

func (s *invitees) expire(now env.Instant) {
	if s.drop(func(i invitee) bool { return i.expires <= now }) {
		markInviteeExpired.Hit()
	}
}

func (s *invitees) drop(unwanted func(invitee) bool) (dropped bool) {
	s.list = slices.DeleteFunc(s.list, func(i invitee) bool {
		if !unwanted(i) {
			return false
		}
		s.bytes, dropped = s.bytes-i.bytes(), true
		return true
	})
	if len(s.list) == 0 {
		s.list = nil
	}
	return dropped
}
