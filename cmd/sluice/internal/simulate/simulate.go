// Package simulate is the command that runs seeds of the simulator.
package simulate

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/sim"
)

const (
	defaultSeeds = 100
	// gcPercent trades memory, of which a seed needs little, for time in the collector.
	gcPercent = 800
	// seedTimeMax is in real time, of which the slowest seeds take some seconds.
	seedTimeMax = 5 * time.Minute
)

type options struct {
	seed, firstSeed, seeds                   uint64
	json, trace, coverage, failFast, cluster bool
	play                                     func(seed uint64, trace io.Writer) sim.Result
}

// Command returns sluice sim.
func Command() *cobra.Command { return newCommand(options{play: sim.Run}) }

func newCommand(o options) *cobra.Command {
	command := &cobra.Command{
		Use:   "sim",
		Short: "Run the broker through simulated crashes and faults, and check its promises",
		Long: `Run the whole broker on a simulated disk, network and clock. A seed decides the configuration,
the workload and every fault, and always gives the same run. Seeds run on all cores. The exit
status is 1 if any seed breaks a promise.`,
		Example: `  sluice sim --seeds 1000
  sluice sim --seeds 5000 --first-seed 1000000 --coverage
  sluice sim --cluster --seeds 200
  sluice sim --seed 42 --trace | less`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("seed") {
				o.firstSeed, o.seeds = o.seed, 1
			}
			if o.cluster {
				o.play = sim.RunCluster
			}
			switch {
			case o.seeds == 0 || o.seeds-1 > math.MaxUint64-o.firstSeed:
				return program.Usagef("--seeds must be at least 1, and the last seed must fit in 64 bits")
			case o.trace && o.seeds > 1:
				return program.Usagef("--trace is for one seed: give --seed N")
			}
			return o.run(command)
		},
	}
	flags := command.Flags()
	flags.Uint64Var(&o.seed, "seed", 0, "run only seed `N`")
	flags.Uint64Var(&o.seeds, "seeds", defaultSeeds, "run `N` seeds")
	flags.Uint64Var(&o.firstSeed, "first-seed", 1, "begin with seed `N`")
	flags.BoolVar(&o.cluster, "cluster", false, "run whole clusters, which have seeds of their own")
	flags.BoolVar(&o.json, "json", false, "print one JSON object for each seed, in order")
	flags.BoolVar(&o.trace, "trace", false, "print all that happens in the seed (with --json, on standard error)")
	flags.BoolVar(&o.coverage, "coverage", false, "list the rare paths that no seed reached")
	flags.BoolVar(&o.failFast, "fail-fast", false, "stop at the first seed that fails")
	command.MarkFlagsMutuallyExclusive("seed", "seeds")
	command.MarkFlagsMutuallyExclusive("seed", "first-seed")
	return command
}

func (o options) run(command *cobra.Command) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	r := newReport(o, command.OutOrStdout(), command.ErrOrStderr())
	if o.trace {
		trace := bufio.NewWriter(r.prose)
		result := o.play(o.firstSeed, trace)
		if err := trace.Flush(); err != nil {
			return err
		}
		r.add(result)
		return r.finish()
	}
	ctx, cancel := context.WithCancel(command.Context())
	defer cancel()
	for pending := range o.start(ctx) {
		if result := <-pending; !r.add(result) || !result.OK && o.failFast {
			break
		}
	}
	if err := r.finish(); err != nil {
		return err
	}
	return command.Context().Err()
}

// start runs the seeds on all cores, and gives their results in order.
func (o options) start(ctx context.Context) <-chan chan sim.Result {
	cores := runtime.GOMAXPROCS(0)
	ordered, running := make(chan chan sim.Result, 16*cores), make(chan struct{}, cores)
	go func() {
		defer close(ordered)
		for i := uint64(0); i < o.seeds && ctx.Err() == nil; i++ {
			pending := make(chan sim.Result, 1)
			select {
			case ordered <- pending:
			case <-ctx.Done():
				return
			}
			running <- struct{}{}
			go func() {
				pending <- o.playOrAbandon(o.firstSeed + i)
				<-running
			}()
		}
	}()
	return ordered
}

// playOrAbandon fails a seed that loops within one event, which no simulated clock can notice.
// Nothing can stop its goroutine.
func (o options) playOrAbandon(seed uint64) sim.Result {
	played := make(chan sim.Result, 1)
	go func() { played <- o.play(seed, nil) }()
	select {
	case result := <-played:
		return result
	case <-time.After(seedTimeMax):
		return sim.Result{Seed: seed, Faults: []string{},
			Violations: []string{fmt.Sprintf("hang, after %s of real time: SIGQUIT during a replay shows where it loops", seedTimeMax)}}
	}
}
