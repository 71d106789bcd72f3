package meta

import (
	"cmp"
	"slices"
	"strings"
)

// The most clients that are known to be in groups: in all, and in one.
const (
	MembershipsMax  = 8192
	GroupClientsMax = 1024
)

// RateParts is how many parts a rate has, for brokers to claim.
const RateParts = 32

// Client is all that a fetch or a produce tells of who sent it.
type Client struct {
	Principal string `json:"principal"`
	ID        string `json:"client_id"`
	Host      string `json:"host"`
}

// Compare orders clients.
func (c Client) Compare(other Client) int {
	return cmp.Or(strings.Compare(c.Principal, other.Principal), strings.Compare(c.ID, other.ID), strings.Compare(c.Host, other.Host))
}

// Membership says that a client reads for a group.
type Membership struct {
	Group string `json:"group"`
	Client
}

// Compare orders memberships by group first.
func (m Membership) Compare(other Membership) int {
	return cmp.Or(strings.Compare(m.Group, other.Group), m.Client.Compare(other.Client))
}

// Claim is how much of a rate one broker's clients ask for.
type Claim struct {
	Node NodeID `json:"node"`
	// Rule is a serial, and Write tells its two rates apart.
	Rule  uint64 `json:"rule"`
	Write bool   `json:"write,omitempty"`
	Parts int    `json:"parts"`
}

// FlowReport is what a broker tells the others, so that they can enforce the rules.
type FlowReport struct {
	Joined []Membership `json:"joined,omitempty"`
	Left   []Membership `json:"left,omitempty"`
	// Claims replaces all those of the proposer.
	Claims *[]Claim `json:"claims,omitempty"`
}

// MembersOf gives the part of Members that is about one group.
func (f *Flow) MembersOf(group string) []Membership {
	first, _ := slices.BinarySearchFunc(f.Members, Membership{Group: group}, Membership.Compare)
	end, _ := slices.BinarySearchFunc(f.Members, Membership{Group: group + "\x00"}, Membership.Compare)
	return f.Members[first:end]
}

// HasRoom reports whether another client of the group can be entered.
func (f *Flow) HasRoom(group string) bool {
	return len(f.Members) < MembershipsMax && len(f.MembersOf(group)) < GroupClientsMax
}

func (s *State) reportFlow(r FlowReport, by NodeID) {
	f := &s.Flow
	for _, left := range r.Left {
		if at, found := slices.BinarySearchFunc(f.Members, left, Membership.Compare); found {
			f.Members = slices.Delete(f.Members, at, at+1)
		}
	}
	for _, joined := range r.Joined {
		if at, found := slices.BinarySearchFunc(f.Members, joined, Membership.Compare); !found && f.HasRoom(joined.Group) {
			f.Members = slices.Insert(f.Members, at, joined)
		}
	}
	if len(r.Left)+len(r.Joined) > 0 {
		f.Edition++
		f.dropUnnamed()
	}
	if r.Claims != nil {
		f.Claims = append(slices.DeleteFunc(f.Claims, func(c Claim) bool { return c.Node == by }), *r.Claims...)
		slices.SortStableFunc(f.Claims, func(a, b Claim) int { return cmp.Compare(a.Node, b.Node) })
		s.dropStaleClaims()
	}
}

func (f *Flow) dropUnnamed() {
	named := f.Named()
	f.Members = slices.DeleteFunc(f.Members, func(m Membership) bool {
		_, found := slices.BinarySearch(named, m.Group)
		return !found
	})
}

func (s *State) dropStaleClaims() {
	f := &s.Flow
	f.ClaimsEdition++
	f.Claims = slices.DeleteFunc(f.Claims, func(c Claim) bool {
		return s.Broker(c.Node) == nil || !slices.ContainsFunc(f.Rules, func(r *StoredRule) bool { return r.Serial == c.Rule })
	})
}
