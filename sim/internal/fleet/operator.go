package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const tierInterval = "tier-interval"

// operator makes the calls of the admin commands, each on any node that is running.
type operator struct {
	*Fleet
	// shrunk means that a vote or a disk has been taken away. A second could cost the majority for good.
	shrunk  bool
	rolling bool
	// doomed is a node that has been switched off, and is to be removed.
	doomed *node
	tunes  []*tune
	// tidying means that a call of the calm has yet to end.
	tidying bool
}

// tune is one change of the cluster's tier interval. Its times are zero until they come.
type tune struct {
	value           string
	sentAt, ackedAt time.Duration
}

// call does nothing if no node runs. Succeeded may be nil.
func (o *operator) call(what string, send func(via *node, done func(error)), succeeded func()) {
	running := o.idle()
	if len(running) == 0 {
		return
	}
	via := mix.OneOf(o.r, running...)
	o.world.Tracef("operator", "asks %s for %s", via.name, what)
	o.tidying = o.calm
	send(via, func(err error) {
		o.tidying = false
		if o.world.Tracef("operator", "%s has answered %s: %v", via.name, what, err); err == nil && succeeded != nil {
			succeeded()
		}
	})
}

func (o *operator) act(mishap mix.Mishap, n *node) {
	switch mishap {
	case mix.RollingRestart:
		if !o.rolling {
			o.roll(o.members())
		}
	case mix.SetState:
		o.setState(n, mix.OneOf(o.r, "draining", "draining", "draining", "read-only", "write-only"))
		o.during(o.spell(), func() { o.setState(n, "online"); o.during(o.spell(), o.rebalance) })
	case mix.Rebalance:
		o.rebalance()
	case mix.TransferMaster:
		o.call("a switch-over", func(via *node, done func(error)) { via.TransferMaster(mix.OneOf(o.r, 0, n.id), done) }, nil)
	case mix.Tune:
		o.tune(n)
	case mix.Flush:
		began := o.world.Now()
		o.call("a flush", func(via *node, done func(error)) { via.FlushTier(done) }, func() { o.History.FlushedAll(began) })
	case mix.GiveUp:
		o.giveUp(n)
	case mix.AddMaster:
		if !o.alone {
			o.spare().enlisted = o.spare() != o.doomed
			o.spare().boot()
		}
	default:
		o.shrink(mishap, n)
	}
}

// roll restarts each node once all the others are running.
func (o *operator) roll(left []*node) {
	if o.rolling = len(left) > 0; !o.rolling {
		return
	}
	if o.whole() {
		left[0].stop(o.r.Duration(100*time.Millisecond, 8*time.Second))
		left = left[1:]
	}
	o.during(o.r.Duration(200*time.Millisecond, 2*time.Second), func() { o.roll(left) })
}

func (o *operator) setState(n *node, state string) {
	o.call(fmt.Sprintf("%s to be %s", n.name, state), func(via *node, done func(error)) { via.SetState(n.id, state, done) }, nil)
}

func (o *operator) rebalance() {
	o.call("a rebalance", func(via *node, done func(error)) {
		via.Rebalance(false, func(_ []cluster.Move, err error) { done(err) })
	}, nil)
}

func (o *operator) tune(n *node) {
	change := &tune{value: fmt.Sprintf("%dms", 300+o.r.IntN(5000)), sentAt: o.world.Now()}
	o.tunes = append(o.tunes, change)
	o.call("an interval of "+change.value, func(via *node, done func(error)) { via.Tune(0, map[string]string{tierInterval: change.value}, done) },
		func() { change.ackedAt = o.world.Now() })
	o.call("a flush policy", func(via *node, done func(error)) { via.Tune(n.id, map[string]string{"flush": o.r.Policy()}, done) }, nil)
}

// checkSettings allows any value but one that a later change had certainly replaced.
func (o *operator) checkSettings(overview cluster.Overview) {
	value := overview.Settings[tierInterval]
	replaced := func(ackedAt time.Duration) bool {
		return slices.ContainsFunc(o.tunes, func(later *tune) bool { return later.ackedAt > 0 && later.sentAt > ackedAt })
	}
	possible := func(t *tune) bool { return t.value == value && (t.ackedAt == 0 || !replaced(t.ackedAt)) }
	if !slices.ContainsFunc(o.tunes, possible) && (value != "" || replaced(-1)) {
		o.History.Violate(check.Agreed, "the tier interval is %q, which had been replaced or was never set", value)
	}
}

// giveUp is sometimes wrong about the broker, which is only cut off and goes on serving.
func (o *operator) giveUp(n *node) {
	if o.r.Chance(0.5) {
		n.crash(world.PowerLoss, o.r.Duration(6*time.Second, 20*time.Second))
	} else {
		o.separate([]*node{n}, true, true)
	}
	o.History.Struck(check.GivenUp)
	o.shrunk = o.shrunk || n.roles.Has(cluster.MasterRole) // A master that is lost also loses its vote.
	o.call("the failure of "+n.name, func(via *node, done func(error)) {
		via.Fail(cluster.Failure{Node: n.id}, false, func(_ []cluster.AtRisk, err error) { done(err) })
	}, markGivenUp.Hit)
}

func (o *operator) shrink(mishap mix.Mishap, n *node) {
	forming := o.alone || slices.ContainsFunc(o.members(), func(other *node) bool { return !other.hasServed })
	if o.shrunk || forming || n.roles.Has(cluster.MasterRole) && len(o.masters) < 3 || mishap == mix.RemoveNode && n == o.nodes[0] {
		return
	}
	o.shrunk = true
	if mishap == mix.RemoveMaster {
		// Two masters have no majority while one of them restarts.
		o.History.Struck(check.Silence)
		o.call("the vote of "+n.name, func(via *node, done func(error)) { via.RemoveMaster(n.id, done) }, nil)
		return
	}
	o.History.Struck(check.GivenUp)
	n.crash(world.PowerLoss, o.spell())
	if mishap == mix.BlankDisk {
		markBlank.Hit()
		n.fitDisks("blank")
		n.rejoin = true
		return
	}
	n.enlisted, o.doomed = false, n
	o.remove()
}

func (o *operator) remove() {
	o.call("the removal of "+o.doomed.name, func(via *node, done func(error)) { via.Remove(o.doomed.id, true, done) }, markRemoved.Hit)
}

// tidy makes the next call that the calm needs, and reports whether none is left.
func (o *operator) tidy() bool {
	if o.tidying || !o.whole() {
		return false
	}
	for _, status := range o.nodes[0].Overview().Nodes {
		switch n := o.nodes[status.ID-1]; {
		case status.State == "online" && n != o.doomed || status.State == "removed":
			continue
		case n == o.doomed:
			o.remove()
		case status.State == "draining" || status.State == "read-only" || status.State == "write-only":
			o.setState(n, "online")
		}
		return false
	}
	return true
}
