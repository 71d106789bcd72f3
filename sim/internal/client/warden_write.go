package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/mix"
)

// The warden writes to its own topic in runs of pouredMax batches, each a quarter of a second's worth.
const (
	gatedRate   = 4 * units.KiB
	pouredBytes = gatedRate / 4
	pouredMax   = 8
)

// limitWrites gives the warden's topic a write rate, and then offers each broker that shows it more.
func (w *warden) limitWrites() {
	if w.createGated(); !w.limitedWrites {
		w.limitedWrites = true
		w.set(cluster.Rule{Topic: gated, WriteRate: new(int64(gatedRate))})
	}
	w.onEachBroker(w.pour)
}

func (w *warden) pour(node *cluster.Node) {
	limited := func() bool {
		return w.nodeOn(w.broker()) == node && slices.ContainsFunc(node.Rules(), func(rule cluster.Rule) bool { return rule.Topic == gated })
	}
	began, meter := w.world.Now(), w.history.NewMeter(w.name, gatedRate)
	for poured := 0; poured < pouredMax && limited(); poured++ {
		request := gatedProduce(w.actor, make([]byte, pouredBytes))
		request.TimeoutMillis = int32(mix.OneOf(w.r, 0, requestTimeout/2).Milliseconds())
		response, _, ok := ask[*kmsg.ProduceResponse](w.actor, request)
		if !ok || response.Topics[0].Partitions[0].ErrorCode != 0 || !limited() {
			return
		}
		// A change to any rule lets the ack in hand go early, so that one is not counted.
		meter.Wrote(began, time.Duration(response.ThrottleMillis)*time.Millisecond, poured*pouredBytes)
	}
}
