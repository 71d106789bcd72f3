package flow

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
)

const (
	// namesakesPeriod is how often all of a broker's groups are looked through.
	namesakesPeriod = 10 * time.Second
	// namesakesMax bounds the groups that are warned of at one time.
	namesakesMax = 64
)

// namesakes are groups with a client that also stands for another, which a rule or a control names.
// Only their own coordinator can find them, since the master knows nothing of groups without either.
type namesakes struct {
	due env.Instant
	// groups are those that were found last time, and so are in the log already.
	groups []string
}

func (c *Control) warnOfNamesakes(now env.Instant) {
	if now < c.namesakes.due || len(c.state.Members) == 0 {
		return
	}
	c.derive()
	warned := c.namesakes.groups
	c.namesakes = namesakes{due: now.Add(namesakesPeriod)}
	listed, _ := c.roll.groups.List() // A broker that does not serve has no groups.
	for _, g := range listed {
		for _, member := range c.roll.present(g.ID) {
			named := c.groupsOf[member.Client]
			other := slices.IndexFunc(named, func(id string) bool { return id != g.ID })
			if other < 0 || len(c.namesakes.groups) == namesakesMax {
				continue
			}
			if c.namesakes.groups = append(c.namesakes.groups, g.ID); !slices.Contains(warned, g.ID) {
				c.env.Log.Warn("the fetches of two groups cannot be told apart, so a rule or a bar on one falls on both: give each its own client id",
					"group", g.ID, "mistaken_for", named[other], "principal", member.Principal, "client_id", member.ID, "host", member.Host)
			}
			break
		}
	}
}
