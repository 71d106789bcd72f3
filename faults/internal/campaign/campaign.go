// Package campaign runs all the trials of a scenario on all cores, and draws the report from
// them. Each trial has a world and a place for its result of its own, so neither the number of
// cores nor the order in which trials end can show in a figure.
package campaign

import (
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/faults/internal/trial"
	"github.com/sluice/sluice/internal/units"
)

// Progress hears how many of the trials have ended. Its calls do not overlap.
type Progress func(done, total int)

// entrant is an option with all that is measured of it.
type entrant struct {
	scenario   *scenario.Scenario
	option     *scenario.Option
	speed      trial.Speed
	rebuilding *trial.Speed
	series     []series
}

// series is the samples of one fault.
type series struct {
	fault   trial.Fault
	samples []trial.Sample
}

func (s series) count(holds func(trial.Sample) bool) (count int) {
	for _, sample := range s.samples {
		if holds(sample) {
			count++
		}
	}
	return count
}

// Run measures every option of a scenario.
func Run(ctx context.Context, s *scenario.Scenario, progress Progress) (*report.Report, error) {
	var speeds, crashes []func() error
	entrants := make([]*entrant, len(s.Options))
	for i := range s.Options {
		entrants[i] = newEntrant(s, &s.Options[i])
		speeds, crashes = append(speeds, entrants[i].speedTrials()...), append(crashes, entrants[i].crashTrials()...)
	}
	// Speed comes first, since it tells how large a crash's segment must be.
	all := pool{progress: progress, total: len(speeds) + len(crashes)}
	for _, trials := range [][]func() error{speeds, crashes} {
		if err := all.run(ctx, trials); err != nil {
			return nil, err
		}
	}
	return newReport(s, entrants), nil
}

func newEntrant(s *scenario.Scenario, o *scenario.Option) *entrant {
	e := &entrant{scenario: s, option: o}
	count := o.Crashes
	if s.Run.Replay != 0 {
		count = 1
	}
	for _, fault := range allFaults {
		if e.eventsPerYear(fault) > 0 {
			e.series = append(e.series, series{fault, make([]trial.Sample, count)})
		}
	}
	if s.Faults.DiskFailures && e.isRedundant() {
		e.rebuilding = new(trial.Speed)
	}
	return e
}

func (e *entrant) isRedundant() bool {
	return e.option.Array.Level != env.NoRAID && e.option.Array.Level != env.RAID0
}

func (e *entrant) speedTrials() []func() error {
	measure := func(into *trial.Speed, rebuilding bool) func() error {
		return func() (err error) {
			setup := trial.Setup{Scenario: e.scenario, Option: e.option, SegmentBytes: e.option.SegmentBytes}
			if *into, err = trial.Measure(setup, rebuilding); err != nil {
				return fmt.Errorf("option %q, without a fault: %w", e.option.Name, err)
			}
			if into.Offered.Records == 0 {
				return fmt.Errorf("no record arrives in the %s after the warm-up: raise run.measure", into.Span)
			}
			return nil
		}
	}
	if e.rebuilding == nil {
		return []func() error{measure(&e.speed, false)}
	}
	return []func() error{measure(&e.speed, false), measure(e.rebuilding, true)}
}

func (e *entrant) crashTrials() (trials []func() error) {
	for _, s := range e.series {
		for i := range s.samples {
			trials = append(trials, func() (err error) {
				setup := trial.Setup{Scenario: e.scenario, Option: e.option, SegmentBytes: e.crashSegmentBytes(s.fault)}
				if s.samples[i], err = trial.Crash(setup, s.fault, e.seed(i)); err != nil {
					return fmt.Errorf("option %q, %s with seed %d: %w", e.option.Name, s.fault, e.seed(i), err)
				}
				return nil
			})
		}
	}
	return trials
}

func (e *entrant) seed(sample int) uint64 {
	if run := e.scenario.Run; run.Replay != 0 {
		return run.Replay
	}
	return e.scenario.Run.Seed*scenario.CrashesMax + uint64(sample)
}

// crashSegmentBytes is as small as it can be, since recovery reads all of two segments, yet
// large enough that a run seldom fills one: a roll syncs, which would hide loss.
func (e *entrant) crashSegmentBytes(fault trial.Fault) int64 {
	if e.option.SegmentBytes > 0 {
		return e.option.SegmentBytes
	}
	const headroom = 1.25
	run := trial.Setup{Scenario: e.scenario, Option: e.option}.Timing(fault)
	bytes := headroom * e.storedBytesPerSecond() * (run.Warmup + run.Window).Seconds()
	return min((int64(bytes)/units.MiB+1)*units.MiB, core.DefaultConfig().SegmentBytes)
}

// storedBytesPerSecond is how fast the log grows, with the headers and padding of this option.
func (e *entrant) storedBytesPerSecond() float64 {
	return e.scenario.Workload.Arrivals.Mean().BytesPerSecond * max(1, ratio(e.speed.StoreBytes, e.speed.Acked.Bytes))
}

type pool struct {
	progress    Progress
	mutex       sync.Mutex
	done, total int
}

func (p *pool) run(ctx context.Context, trials []func() error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, run := range trials {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			defer p.count()
			return run()
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func (p *pool) count() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.done++; p.progress != nil {
		p.progress(p.done, p.total)
	}
}
