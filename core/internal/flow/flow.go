// Package flow enforces the master's flow rules and controls on one broker, and keeps a table of
// who has been reading.
//
// It holds no records and no requests. A fetch asks its connection's Tap what it may read, before it
// reads, and waits if that is nothing. A produce is stored at once, and pays afterwards.
package flow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/meta"
)

// tickPeriod is how often a broker reconsiders what it has told the others, while there are rules or controls.
const tickPeriod = time.Second

// Config is what a Control needs to know of its broker.
type Config struct {
	Node meta.NodeID
	// MemoryBytes is split evenly between the table of readers and what is kept to limit them.
	MemoryBytes int64
	// Lapsed is how long ago the broker's lease ended. It is negative while that holds.
	Lapsed func() time.Duration
	// RulesChanged is called when a rule has been set or deleted, so that what waits can be let go.
	RulesChanged func()
}

// Control is one broker's part in flow control.
type Control struct {
	env    env.Env
	config Config
	master meta.Master
	state  *meta.Flow

	// rules and groupsOf are derived from the state at edition. The most specific rule is first.
	edition  uint64
	rules    []*rule
	groupsOf map[meta.Client][]string
	// paced means that some rule has a pause or a back-off.
	paced bool
	// heldBytes counts the lanes, and the buckets of single clients.
	heldBytes int64
	// serials are those of the rules when RulesChanged was last called.
	serials []uint64

	readers   readers
	roll      roll
	namesakes namesakes
	// reporting means that a report is on its way to the master, and due that another may be needed.
	reporting, due bool
	ticker         env.Timer
	ticked         env.Instant
	stopped        bool
}

// New puts the coordinator's groups under the controls, and begins to follow the master.
func New(e env.Env, master meta.Master, groups *group.Coordinator, config Config) *Control {
	c := &Control{env: e, config: config, master: master, state: &master.State().Flow,
		readers: newReaders(config.MemoryBytes / 2), roll: roll{groups: groups}}
	groups.UseGate(c.state.Admits)
	groups.WatchReaders(c.groupChanged)
	master.Subscribe(func(id meta.TopicID) {
		if id == meta.Shared {
			c.follow()
		}
	})
	c.follow()
	return c
}

// Stop ends the reports to the master.
func (c *Control) Stop() {
	if c.stopped = true; c.ticker != nil {
		c.ticker.Stop()
	}
}

func (c *Control) follow() {
	c.derive()
	c.roll.named = c.state.Named()
	var serials []uint64
	for _, r := range c.rules {
		serials = append(serials, r.Serial)
	}
	if !slices.Equal(serials, c.serials) {
		c.serials = serials
		c.config.RulesChanged()
	}
	if c.ticker == nil && !c.stopped && !c.state.Idle() {
		c.ticked, c.ticker = c.env.Clock.Now(), c.env.Clock.After(tickPeriod, c.tick)
	}
	c.reportSoon()
}

func (c *Control) tick() {
	now := c.env.Clock.Now()
	for _, r := range c.rules {
		r.tick(now.Sub(c.ticked))
	}
	if c.ticked, c.ticker = now, nil; !c.state.Idle() {
		c.ticker = c.env.Clock.After(tickPeriod, c.tick)
	}
	c.warnOfNamesakes(now)
	c.report()
}

// derive keeps the buckets of the rules that have not changed.
func (c *Control) derive() {
	if c.edition == c.state.Edition {
		return
	}
	old := c.rules
	c.edition, c.rules, c.groupsOf = c.state.Edition, nil, map[meta.Client][]string{}
	for _, stored := range c.state.Rules {
		if at := slices.IndexFunc(old, func(r *rule) bool { return r.Serial == stored.Serial }); at >= 0 {
			c.rules, old = append(c.rules, old[at]), slices.Delete(old, at, at+1)
		} else {
			c.rules = append(c.rules, newRule(c, stored))
		}
	}
	for _, gone := range old {
		gone.drop()
	}
	slices.SortStableFunc(c.rules, precedence)
	c.paced = slices.ContainsFunc(c.rules, func(r *rule) bool { return r.PauseMillis != nil || r.ViewPauseMillis != nil || len(r.Backoff) > 0 })
	for _, member := range c.state.Members {
		c.groupsOf[member.Client] = append(c.groupsOf[member.Client], member.Group)
	}
}

// hold reserves memory if there is room.
func (c *Control) hold(bytes int64) bool {
	if c.heldBytes+bytes > c.config.MemoryBytes/2 {
		return false
	}
	c.heldBytes += bytes
	return true
}

// reportSoon makes one report do for a batch of events.
func (c *Control) reportSoon() {
	if c.due || c.state.Idle() {
		return
	}
	if c.due = true; !c.reporting {
		c.env.Clock.After(0, c.report)
	}
}

// report has one command under way at most, so that nothing piles up while no master answers.
func (c *Control) report() {
	if c.reporting || c.stopped {
		return
	}
	c.due = false
	report := meta.FlowReport{Claims: c.newClaims()}
	report.Joined, report.Left = c.callRoll()
	if report.Claims == nil && len(report.Joined)+len(report.Left) == 0 {
		return
	}
	c.reporting = true
	c.master.Propose(meta.Command{FlowReport: &report}, func(meta.Result, error) {
		// What failed is still news at the next tick.
		if c.reporting = false; c.due {
			c.report()
		}
	})
}

// clientOf gives a client as the master's state can hold it.
func clientOf(principal, id, host string) meta.Client {
	fit := func(text string) string {
		return strings.Clone(strings.ToValidUTF8(text[:min(len(text), meta.FlowNameBytesMax)], "?"))
	}
	return meta.Client{Principal: fit(principal), ID: fit(id), Host: fit(host)}
}

func bytesOf(client meta.Client) int64 {
	return int64(len(client.Principal) + len(client.ID) + len(client.Host))
}

// precedence puts a rule that names a group before all that do not, then likewise for a principal,
// a client id and a topic. Among equals the higher lag is first, and then one that has windows.
func precedence(a, b *rule) int {
	named := func(a, b string) int { return min(len(b), 1) - min(len(a), 1) }
	return cmp.Or(named(a.Group, b.Group), named(a.Principal, b.Principal), named(a.ClientID, b.ClientID), named(a.Topic, b.Topic),
		cmp.Compare(b.AboveLag, a.AboveLag), min(len(b.During), 1)-min(len(a.During), 1))
}
