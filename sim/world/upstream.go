package world

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/network"
	"github.com/sluice/sluice/sim/world/internal/upstream"
)

type (
	// Upstream is another Kafka cluster, as a test or a scenario controls it. A process reaches
	// it through Process.Upstreams.
	Upstream = upstream.Cluster
	// UpstreamRecord is a record in an Upstream.
	UpstreamRecord = upstream.Record
)

// ErrUpstreamUnavailable is in the error of every request or partition that an Upstream failed.
var ErrUpstreamUnavailable = upstream.ErrUnavailable

// AddUpstream adds a cluster without topics, which processes must name by exactly this source.
func (w *World) AddUpstream(source string) *Upstream {
	return network.Upstreams(w.network).Add(w.sched, source)
}

// Upstreams returns the process's driver for every Upstream, also those that are added later.
func (p *Process) Upstreams() env.Upstreams {
	w := p.machine.world
	return network.Upstreams(w.network).Connect(w.sched, p.scope)
}
