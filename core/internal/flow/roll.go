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
	// commitGap is how long a reader that only commits may go without doing so. A coordinator does
	// not store those, so a client that has not been seen since the group came here is kept as long.
	commitGap = 15 * time.Minute
	// newsMax bounds the memberships of one report.
	newsMax = 512
	// refusedMax bounds the readers that are known only by commits that were refused.
	refusedMax = 256
)

// roll follows the named groups that this broker coordinates. Their clients may fetch from any
// broker, so it tells the master who they are.
type roll struct {
	groups *group.Coordinator
	named  []string
	// until is when each membership that the master has will end, unless its client is seen again.
	until map[meta.Membership]env.Instant
	// refused have lately tried to commit without joining. The coordinator never hears of them.
	refused []attempt
	warned  bool
}

type attempt struct {
	meta.Membership
	at env.Instant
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

// Refused notes a reader that is no member, and whose commit a control has refused. It stands for
// the group all the same.
func (c *Control) Refused(id string, reader group.Reader) {
	member := meta.Membership{Group: id, Client: clientOf(reader.Principal, reader.ClientID, reader.Host)}
	r, now := &c.roll, c.env.Clock.Now()
	if at := slices.IndexFunc(r.refused, func(a attempt) bool { return a.Membership == member }); at >= 0 {
		r.refused[at].at = now
	} else if r.isNamed(id) && len(r.refused) < refusedMax {
		r.refused = append(r.refused, attempt{member, now})
		c.reportSoon()
	}
}

// callRoll gives what the master has yet to hear.
func (c *Control) callRoll() (joined, left []meta.Membership) {
	r, now := &c.roll, c.env.Clock.Now()
	r.refused = slices.DeleteFunc(r.refused, func(a attempt) bool { return now.Sub(a.at) > commitGap || !r.isNamed(a.Group) })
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
				end = now.Add(commitGap)
			}
			if _, present := until[member]; !present {
				until[member] = end
			}
			if now >= until[member] && len(left) < newsMax {
				left = append(left, member)
			}
		}
	}
	r.until = until
	return joined, left
}

func (r *roll) present(id string) (members []meta.Membership) {
	for _, reader := range r.groups.Readers(id) {
		members = append(members, meta.Membership{Group: id, Client: clientOf(reader.Principal, reader.ClientID, reader.Host)})
	}
	for _, refused := range r.refused {
		if refused.Group == id {
			members = append(members, refused.Membership)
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
