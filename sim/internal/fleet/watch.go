package fleet

import (
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/watch"
)

func (f *Fleet) watch() {
	watch.Start(f.world, f.History, f.mix.Storm, func() (serving []*cluster.Node) {
		for _, n := range f.members() {
			if n.idle() {
				serving = append(serving, n.Node)
			}
		}
		return serving
	})
}
