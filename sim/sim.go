// Package sim runs the whole node, as it ships, on a simulated disk, network and clock.
//
// One seed decides everything: the configuration, the workload, and each fault. The same seed
// always gives the same run, so a failure can be replayed and traced. Package world has the
// simulated drivers on their own.
package sim

import (
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/fleet"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/internal/run"
	"github.com/sluice/sluice/sim/world"
)

// Result is the outcome of one seed.
type Result struct {
	Seed uint64 `json:"seed"`
	OK   bool   `json:"ok"`
	// TraceHash covers the order of all events, and every byte written or sent.
	TraceHash        string  `json:"trace_hash"`
	SimulatedSeconds float64 `json:"simulated_seconds"`
	// Acknowledged counts the records that producers had acks for, and Lost those that clients
	// knew of and that were then lost, rightly or not.
	Acknowledged int64 `json:"acknowledged"`
	Lost         int64 `json:"lost"`
	Crashes      int   `json:"crashes"`
	// Faults names the kinds of fault that struck and so excuse some checks.
	Faults []string `json:"faults"`
	// Violations describes each broken promise, earliest first.
	Violations []string `json:"violations"`
}

// Run plays one seed. If trace is not nil it gets a readable account, which changes nothing
// else. Any number of seeds may run at once.
func Run(seed uint64, trace io.Writer) Result {
	w := world.New(seed)
	w.SetTrace(trace)
	return play(seed, w, mix.Draw(w.Rand("mix")))
}

// RunCluster is Run for a seed of whole clusters, which has nothing to do with Run's of that number.
func RunCluster(seed uint64, trace io.Writer) Result {
	w := world.New(seed)
	defer w.Close()
	w.SetTrace(trace)
	m := mix.DrawCluster(w.Rand("cluster mix"))
	traceMix(w, m)
	w.Tracef("mix", "cluster %+v", *m.Cluster)
	f := fleet.New(w, m)
	panicked := survive(f.Play)
	return conclude(seed, w, f.History, f.Crashes, panicked)
}

func play(seed uint64, w *world.World, m mix.Mix) Result {
	defer w.Close()
	traceMix(w, m)
	r := run.New(w, m)
	panicked := survive(r.Play)
	return conclude(seed, w, r.History, r.Crashes, panicked)
}

func traceMix(w *world.World, m mix.Mix) {
	if w.Tracing() {
		w.Tracef("mix", "flush %s, cap %s, memory %d, segments %d, buffers %d", m.Node.Flush, m.Node.MaxExposed, m.Node.MemoryBytes, m.Node.SegmentBytes, m.Node.BufferBytes)
		w.Tracef("mix", "disks %+v", m.Disks)
		w.Tracef("mix", "tier %+v, every %s, cold after %d bytes, at %d a second", m.Tier, m.Node.TierInterval, m.Node.ColdLagBytes, m.Node.ColdBytesPerSecond)
		w.Tracef("mix", "access %+v", m.Node.Access)
		w.Tracef("mix", "workload %+v", m.Workload)
		w.Tracef("mix", "faults %+v, for %s", m.Faults, m.Storm)
	}
}

func conclude(seed uint64, w *world.World, history *check.History, crashes int, panicked string) Result {
	result := Result{Seed: seed, Faults: []string{}, Violations: []string{}}
	for _, violation := range history.Verdict() {
		result.Violations = append(result.Violations, violation.String())
	}
	if panicked != "" {
		result.Violations = append(result.Violations, fmt.Sprintf("panic, at %s: %s", w.Now(), panicked))
	}
	for _, fault := range history.Faults() {
		result.Faults = append(result.Faults, string(fault))
	}
	result.OK, result.TraceHash, result.SimulatedSeconds = len(result.Violations) == 0, fmt.Sprintf("%016x", w.Hash()), w.Now().Seconds()
	result.Acknowledged, result.Lost, result.Crashes = history.Acknowledged, history.Lost, crashes
	return result
}

func survive(body func()) (panicked string) {
	defer func() {
		if cause := recover(); cause != nil {
			panicked = assert.WithStack(cause)
		}
	}()
	body()
	return ""
}
