package run

import (
	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/mix"
)

func (r *Run) port(mix.Dice) *cluster.Node {
	if !r.host.serving {
		return nil
	}
	return r.host.node
}
