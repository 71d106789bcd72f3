package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

// spreading is how long, in the calm, a change may take to reach a node.
const spreading = time.Minute

// warden is an operator who sets and removes flow rules and controls, through any node.
type warden struct {
	*actor
	made     int
	doubtful bool
	// bars and closed are those that have been set, and must not be again.
	bars   []cluster.Bar
	closed []*closure
	// gatedMade means that its own topic may exist, and limitedWrites that it has been given a rate.
	gatedMade, limitedWrites bool
	// kept has the rules that were acknowledged, and that nothing has been done to delete.
	kept []keptRule
}

type keptRule struct {
	name       string
	generation int
}

func beWarden(a *actor) {
	w := &warden{actor: a}
	for w.pause(); !w.stopping; w.pause() {
		mix.OneOf(w.r, w.limitSippers, w.limitSippers, w.limitAnybody, w.limitAnybody, w.bar, w.closeGate, w.limitWrites, w.deleteRule, w.deleteRule, w.unbar)()
	}
	w.checkKept()
	w.removeAll()
	w.lastBar()
}

func (w *warden) pause() { w.rest(w.r.Duration(300*time.Millisecond, w.mix.Storm/6)) }

// order makes one try, through a node that may die before it answers.
func (w *warden) order(what string, call func(node *cluster.Node, done func(error))) error {
	err := errUnanswered
	if node := w.someNode(); node != nil {
		call(node, func(outcome error) {
			err = outcome
			w.world.After(0, w.rouse)
		})
		w.until(requestTimeout, func() bool { return !errors.Is(err, errUnanswered) })
	}
	w.world.Tracef(w.name, "%s: %v", what, err)
	return err
}

func (w *warden) someNode() *cluster.Node {
	if nodes := w.Nodes(); len(nodes) > 0 {
		return mix.OneOf(w.r, nodes...).Node
	}
	return nil
}

func (w *warden) set(rule cluster.Rule) (acknowledged bool) {
	w.made++
	rule.Name = fmt.Sprintf("rule%03d", w.made)
	generation := w.history.Generation()
	if w.order(fmt.Sprintf("sets %s for %q", rule.Name, rule.Group), func(n *cluster.Node, done func(error)) { n.SetRule(rule, nil, done) }) == nil {
		w.kept = append(w.kept, keptRule{rule.Name, generation})
		return true
	}
	return false
}

// limitSippers never puts a rule before one that is in force. Of equal rules the first by name
// counts, and it sets no more once one may yet arrive late.
func (w *warden) limitSippers() {
	if w.doubtful || w.someNode() == nil {
		return
	}
	rate := int64(w.r.Size(units.KiB/2, 32*units.KiB))
	w.doubtful = !w.set(cluster.Rule{Group: sippers, ReadRate: new(mix.OneOf(w.r, 0, rate, rate, rate, rate)), Each: w.r.Chance(0.3)})
}

// limitAnybody slows the other clients down, whose own checks must still hold.
func (w *warden) limitAnybody() {
	maybe := func(least, most int) *int64 {
		if w.r.Chance(0.6) {
			return nil
		}
		return new(int64(w.r.Size(least, most)))
	}
	rule := cluster.Rule{ReadRate: maybe(8*units.KiB, units.MiB), WriteRate: maybe(4*units.KiB, 256*units.KiB),
		PauseMillis: maybe(1, 3000), ViewPauseMillis: maybe(1, 3000), ColdLagBytes: maybe(1, units.MiB)}
	if rule.ReadRate != nil {
		rule.AboveLag = mix.OneOf[int64](w.r, 0, 10, 200)
	}
	if rule.Backoff = []cluster.Backoff{{Empty: w.r.Size(1, 5), PauseMillis: int64(w.r.Size(1, 3000))}}; w.r.Chance(0.3) {
		now := world.Epoch().Add(w.world.Now()).UTC()
		minute := now.Hour()*60 + now.Minute()
		rule.During = []cluster.Window{{From: (minute + w.r.IntN(2)) % (24 * 60), To: (minute + 2) % (24 * 60)}}
	}
	if partitions := w.partitions(); len(partitions) > 0 && w.r.Chance(0.5) {
		rule.Topic = mix.OneOf(w.r, partitions...).Topic.Name
	}
	w.set(rule)
}

func (w *warden) deleteRule() {
	if node := w.someNode(); node != nil && len(node.Rules()) > 0 {
		w.delete(mix.OneOf(w.r, node.Rules()...).Name)
	}
}

func (w *warden) delete(name string) {
	w.kept = slices.DeleteFunc(w.kept, func(kept keptRule) bool { return kept.name == name })
	_ = w.order("deletes "+name, func(n *cluster.Node, done func(error)) { n.DeleteRule(name, done) }) // The calm tries again.
}

func (w *warden) bar() {
	bar := cluster.Bar{Group: sippers}
	if partitions := w.partitions(); len(partitions) > 0 && w.r.Chance(0.7) {
		bar.Topic = mix.OneOf(w.r, partitions...).Topic.Name
	}
	if !slices.Contains(w.bars, bar) {
		w.bars = append(w.bars, bar)
		_ = w.order(fmt.Sprint("bars ", bar), func(n *cluster.Node, done func(error)) { n.Bar(bar, done) }) // The sipper asks whether it holds.
	}
}

func (w *warden) unbar() {
	_ = w.order("lifts the bars", func(n *cluster.Node, done func(error)) { n.Unbar(cluster.Bar{Group: sippers}, done) }) // There may be none.
}

// checkKept allows a restore to have gone back to before a rule.
func (w *warden) checkKept() {
	deadline := w.world.Now() + spreading
	for _, kept := range w.kept {
		for kept.generation == w.history.Generation() {
			node := w.someNode()
			if node != nil && slices.ContainsFunc(node.Rules(), func(rule cluster.Rule) bool { return rule.Name == kept.name }) {
				break
			}
			if node != nil && w.world.Now() > deadline {
				w.history.Violate(check.Metadata, "the flow rule %s was acknowledged, and is gone", kept.name)
				break
			}
			w.backOff()
		}
	}
}

func (w *warden) removeAll() {
	for {
		if node := w.someNode(); node == nil {
			w.backOff()
		} else if rules := node.Rules(); len(rules) > 0 {
			w.delete(rules[0].Name)
			w.sleep(10 * time.Millisecond)
		} else {
			break
		}
	}
	w.unbar()
	for w.gatedMade && !w.deleteGated() {
		w.backOff()
	}
}

// lastBar shows, without asking any node, that a bar takes effect and that lifting it does.
func (w *warden) lastBar() {
	s, bar := newSipper(w.actor, "wardens"), cluster.Bar{Group: "wardens"}
	readUntil := func(holds func() bool) {
		for len(w.partitions()) > 0 && !holds() {
			s.commit()
			s.assign(s.partitions())
			s.sessionConn = nil
			s.poll()
		}
	}
	for w.order("bars itself", func(n *cluster.Node, done func(error)) { n.Bar(bar, done) }) != nil {
		w.backOff()
	}
	readUntil(func() bool { return s.refused })
	readUntil(func() bool {
		_ = w.order("lifts its bar", func(n *cluster.Node, done func(error)) { n.Unbar(bar, done) }) // It may be gone already.
		return s.served
	})
}
