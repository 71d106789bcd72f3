package flow

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// linger is how long a client stands for a group that it has left, or been expelled from. It may
	// go on fetching until it notices.
	linger = 30 * time.Second
	// inheritance is how long it does if it has not been seen since the group came to this broker. A
	// coordinator does not store who only commits, and those may do so seldom.
	inheritance = 15 * time.Minute
	// newsMax bounds the memberships of one report.
	newsMax = 512
)

// roll follows the named groups that this broker coordinates. Their clients may fetch from any
// broker, so it tells the master who they are.
type roll struct {
	groups *group.Coordinator
	named  []string
	// until is when each membership that the master has will end, unless its client is seen again.
	until map[meta.Membership]env.Instant
	// refused have tried to commit since the last report. The coordinator never hears of them.
	refused []meta.Membership
	warned  bool
}

func (r *roll) isNamed(id string) bool {
	_, named := slices.BinarySearch(r.named, id)
	return named
}

func (c *Control) groupChanged(id string) {
	if c.roll.isNamed(id) {
		c.reportSoon()
	}
}

// Refused notes a reader whose commit a control has refused. It stands for the group all the same.
func (c *Control) Refused(id string, reader group.Reader) {
	member := meta.Membership{Group: id, Client: clientOf(reader.Principal, reader.ClientID, reader.Host)}
	if r := &c.roll; r.isNamed(id) && len(r.refused) < newsMax && !slices.Contains(r.refused, member) {
		r.refused = append(r.refused, member)
		c.reportSoon()
	}
}

// callRoll gives what the master has yet to hear.
func (c *Control) callRoll() (joined, left []meta.Membership) {
	r, now := &c.roll, c.env.Clock.Now()
	until := make(map[meta.Membership]env.Instant, len(r.until))
	for _, id := range r.named {
		if owner, _ := group.Owner(c.master.State(), id); owner != c.config.Node {
			continue
		}
		known := c.state.MembersOf(id)
		for _, member := range r.present(id) {
			_, entered := slices.BinarySearchFunc(known, member, meta.Membership.Compare)
			if until[member] = now.Add(linger); !entered && len(joined) < newsMax && c.hasRoom(id) {
				joined = append(joined, member)
			}
		}
		for _, member := range known {
			end, seen := r.until[member]
			if !seen {
				end = now.Add(inheritance)
			}
			if _, present := until[member]; !present {
				until[member] = end
			}
			if now >= until[member] && len(left) < newsMax {
				left = append(left, member)
			}
		}
	}
	r.until, r.refused = until, nil
	return joined, left
}

func (r *roll) present(id string) (members []meta.Membership) {
	for _, reader := range r.groups.Readers(id) {
		members = append(members, meta.Membership{Group: id, Client: clientOf(reader.Principal, reader.ClientID, reader.Host)})
	}
	for _, member := range r.refused {
		if member.Group == id {
			members = append(members, member)
		}
	}
	return members
}

func (c *Control) hasRoom(id string) bool {
	room := c.state.HasRoom(id)
	if !room && !c.roll.warned {
		c.roll.warned = true
		c.env.Log.Warn("too many clients are in groups that rules and controls name, so the rest count as in none: have members share client ids",
			"group", id, "per_group_max", meta.GroupClientsMax, "max", meta.MembershipsMax)
	}
	return room
}
