package fleet

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

var (
	markGrown   = cover.New("fault: cluster: a single node grows")
	markBlank   = cover.New("fault: cluster: a node returns on a blank disk")
	markRemoved = cover.New("fault: cluster: a node is removed")
	markGivenUp = cover.New("fault: cluster: a broker is declared lost")
	markPaused  = cover.New("fault: cluster: pause")
)

// unleash has mishaps come in clumps, so that one often strikes inside the work that another began.
func (f *Fleet) unleash() {
	var at time.Duration
	for i := range f.mix.Cluster.Count {
		if i > 0 && f.r.Chance(0.4) {
			at += f.r.Duration(time.Millisecond, 6*time.Second)
		} else {
			at = time.Duration(f.r.Int64N(int64(f.mix.Storm * 9 / 10)))
		}
		mishap := mix.OneOf(f.r, f.mix.Cluster.Mishaps...)
		f.during(at, func() { f.cause(mishap, f.victim()) })
	}
}

// during acts after a while, unless the calm has begun.
func (f *Fleet) during(after time.Duration, act func()) {
	f.world.After(after, func() {
		if !f.calm {
			act()
		}
	})
}

// spell is how long a fault lasts: as often longer than a lease as shorter.
func (f *Fleet) spell() time.Duration {
	if f.r.Chance(0.5) {
		return f.r.Duration(5*time.Second, 20*time.Second)
	}
	return f.r.Duration(50*time.Millisecond, 6*time.Second)
}

// victim is often the active master.
func (f *Fleet) victim() *node {
	n := mix.OneOf(f.r, f.members()...)
	if n.serving && f.r.Chance(0.3) {
		if active := n.Overview().ActiveMaster; active != 0 && f.nodes[active-1].enlisted {
			return f.nodes[active-1]
		}
	}
	return n
}

func (f *Fleet) cause(mishap mix.Mishap, n *node) {
	f.world.Tracef("storm", "%s (%s)", mishap, n.name)
	switch mishap {
	case mix.Crash:
		n.crash(mix.OneOf(f.r, f.mix.Faults.Kinds...), f.spell())
	case mix.Blackout:
		for _, each := range f.nodes {
			each.crash(world.PowerLoss, f.r.Duration(100*time.Millisecond, 8*time.Second))
		}
	case mix.Isolation:
		f.separate([]*node{n}, f.r.Chance(0.8), f.r.Chance(0.8))
	case mix.Split:
		f.separate(mix.SomeOf(f.r, 0.4, f.nodes...), true, f.r.Chance(0.5))
	case mix.Resets:
		f.world.Network().ResetConnections(n.name)
	case mix.Pause:
		f.pause(n)
	case mix.ClockStep, mix.ClockDrift:
		f.upsetClock(mishap, n)
	case mix.FailedWrite:
		f.History.Struck(check.FailedWrite)
		f.History.Struck(check.Silence)
		mix.OneOf(f.r, n.disks...).Inject(mix.OneOf(f.r, world.FailedWrite, world.FailedSync), world.Target{File: "data-*.log"})
		f.during(f.spell(), n.repair)
	case mix.Outage, mix.Throttling, mix.SlowStore, mix.LostReplies, mix.LateWrites:
		fault, rate := mishap.InBucket()
		f.History.Struck(check.Silence)
		f.bucket.SetRate(fault, rate)
		f.during(f.spell(), func() { f.bucket.SetRate(fault, 0) })
	default:
		f.operator.act(mishap, n)
	}
}

// separate cuts the ways out of a side and into it. Clients still reach every node.
func (f *Fleet) separate(side []*node, out, in bool) {
	network, spell, partial := f.world.Network(), f.spell(), f.r.Chance(0.2)
	cut := func(from, to *node) {
		f.History.Struck(check.Silence)
		network.Partition(from.name, to.name)
		f.during(spell, func() { network.Heal(from.name, to.name) })
	}
	for _, inside := range side {
		for _, other := range f.nodes {
			if slices.Contains(side, other) || partial && f.r.Chance(0.5) {
				continue
			}
			if out {
				cut(inside, other)
			}
			if in {
				cut(other, inside)
			}
		}
	}
}

func (f *Fleet) pause(n *node) {
	if n.process == nil || n.process.Paused() {
		return
	}
	markPaused.Hit()
	f.History.Struck(check.Silence)
	f.History.Struck(check.Stall)
	n.process.Pause()
	f.during(f.spell(), n.resume)
}

func (f *Fleet) upsetClock(mishap mix.Mishap, n *node) {
	const driftMax, offByDriftMax = 5000, 5 * time.Second
	f.History.Struck(check.ClockError)
	if mishap == mix.ClockDrift {
		n.machine.SetDrift(f.r.Int64N(2*driftMax) - driftMax)
	} else {
		step := f.r.Duration(time.Second, 3*time.Minute) * mix.OneOf[time.Duration](f.r, 1, -1)
		n.machine.StepWall(step)
		n.ahead += step
	}
	f.History.WallAhead(n.ahead + offByDriftMax)
	f.History.WallAhead(n.ahead - offByDriftMax)
}
