package client

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/mix"
)

// beFreezer freezes groups of both protocols, thaws them and has them rebalance. In the calm it
// thaws them until their members have finished, because a freeze that had no answer may come late.
func beFreezer(a *actor) {
	for a.rest(a.r.Duration(time.Second, a.mix.Storm/4)); !a.stopping; a.rest(a.r.Duration(time.Second, a.mix.Storm/4)) {
		if nodes := a.Nodes(); len(nodes) > 0 {
			group, action := mix.OneOf(a.r, balancedGroup, balancedGroup, "readers"), mix.OneOf(a.r, "freeze", "unfreeze", "rebalance")
			a.steer(mix.OneOf(a.r, nodes...).Node, group, action)
		}
	}
	inGroup := func(name string) bool {
		return strings.HasPrefix(name, "member") || strings.HasPrefix(name, "subscriber")
	}
	for ; slices.ContainsFunc(a.busy, inGroup); a.sleep(time.Second) {
		for _, node := range a.Nodes() {
			for _, group := range node.FrozenGroups() {
				a.steer(node.Node, group, "unfreeze")
			}
		}
	}
}

func (a *actor) steer(node *cluster.Node, group, action string) {
	done := func(err error) { a.world.Tracef(a.name, "has asked to %s %s: %v", action, group, err) }
	if action == "rebalance" {
		node.RebalanceGroup(group, done)
	} else {
		node.FreezeGroup(group, action == "freeze", done)
	}
}
