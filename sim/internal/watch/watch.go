// Package watch is an operator who looks on during a storm: asks for the status, the metrics and the
// charts, and acknowledges entries of the ledger.
package watch

import (
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/health"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/client"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const looks = 8

var markAcknowledged = cover.New("operator: acknowledges entries of the ledger")

type watcher struct {
	world   *world.World
	history *check.History
	r       mix.Dice
}

// Start looks a few times during the storm, each time through any of the nodes that serve then.
func Start(w *world.World, history *check.History, storm time.Duration, serving func() []client.Node) {
	o := watcher{w, history, mix.Dice{Rand: w.Rand("watcher")}}
	for range looks {
		w.After(time.Duration(o.r.Int64N(int64(storm))), func() {
			if nodes := serving(); len(nodes) > 0 {
				mix.OneOf(o.r, o.status, o.figures, o.acknowledge)(mix.OneOf(o.r, nodes...).Node)
			}
		})
	}
}

func (o watcher) status(n *cluster.Node) {
	n.Health(func(status health.Status, _ error) {
		o.world.Tracef("operator", "is told %+v", status)
		fresh := len(slices.DeleteFunc(n.Losses(), func(entry core.Loss) bool { return entry.Acknowledged }))
		fenced := slices.ContainsFunc(n.Status().Directories, check.IsFenced)
		if status.UnacknowledgedLosses != fresh || status.Health == health.OK && (fenced || fresh > 0 || status.Unserved > 0) {
			o.history.Violate(check.Reported, "with %d new entries in the ledger and fenced=%t, the status is %+v", fresh, fenced, status)
		}
	})
}

func (o watcher) figures(n *cluster.Node) {
	n.Reading(func(reading measure.Reading, _ error) { o.world.Tracef("operator", "reads the lags %+v", reading.Lags) })
	n.Activity(0, time.Minute, func(activity measure.Activity, _ error) {
		o.world.Tracef("operator", "is shown %d points, without %v", len(activity.Points), activity.SilentBrokers)
	})
}

func (o watcher) acknowledge(n *cluster.Node) {
	ledger := n.Losses()
	if len(ledger) == 0 {
		return
	}
	ids, through := []int64{mix.OneOf(o.r, ledger...).ID}, mix.OneOf(o.r, 0, mix.OneOf(o.r, ledger...).ID)
	succeeded := o.history.Acknowledging(ids, through)
	n.Acknowledge(ids, through, func(_ cluster.Acknowledgement, err error) {
		if o.world.Tracef("operator", "has acknowledged %v and all up to %d: %v", ids, through, err); err == nil {
			markAcknowledged.Hit()
			succeeded()
		}
	})
}
