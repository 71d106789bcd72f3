package fleet

import (
	"slices"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/mix"
)

// port is that of any node that runs, whatever its roles and whether or not it is cut off.
func (f *Fleet) port(r mix.Dice) *cluster.Node {
	running := slices.DeleteFunc(f.members(), func(n *node) bool { return !n.idle() })
	if len(running) == 0 {
		return nil
	}
	return mix.OneOf(r, running...).Node
}
