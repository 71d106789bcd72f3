package run

import (
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/watch"
)

func (r *Run) watch() {
	watch.Start(r.world, r.History, r.mix.Storm, func() []*cluster.Node {
		if !r.host.serving {
			return nil
		}
		return []*cluster.Node{r.host.node}
	})
}
