package sim

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

func TestTheFirstSeedsKeepEveryPromise(t *testing.T) {
	const seeds = 25
	var acknowledged, lost int64
	var crashes int
	hashes := map[string]bool{}
	for seed := uint64(1); seed <= seeds; seed++ {
		result := Run(seed, nil)
		require.Empty(t, result.Violations, "replay it with: sluice sim --seed %d --trace", seed)
		acknowledged, lost, crashes = acknowledged+result.Acknowledged, lost+result.Lost, crashes+result.Crashes
		hashes[result.TraceHash] = true
	}
	// Seeds that did nothing would pass too.
	require.Greater(t, acknowledged, int64(1000*seeds))
	require.Greater(t, crashes, 3*seeds)
	require.Positive(t, lost)
	require.Len(t, hashes, seeds)
}

func TestTheFirstClusterSeedsKeepEveryPromise(t *testing.T) {
	const seeds = 8
	var acknowledged int64
	var crashes int
	for seed := uint64(1); seed <= seeds; seed++ {
		result := RunCluster(seed, nil)
		require.Empty(t, result.Violations, "replay it with: sluice sim --cluster --seed %d --trace", seed)
		acknowledged, crashes = acknowledged+result.Acknowledged, crashes+result.Crashes
		if seed == 1 {
			require.Equal(t, result, RunCluster(seed, io.Discard))
		}
	}
	require.Greater(t, acknowledged, int64(500*seeds))
	require.Positive(t, crashes)
}

func TestATraceChangesNothing(t *testing.T) {
	var first, second strings.Builder
	require.Equal(t, Run(1, nil), Run(1, &first))
	Run(1, &second)
	require.Contains(t, first.String(), "the calm begins")
	require.True(t, first.String() == second.String(), "two traces of one seed differ")
}

func TestASeedRunsTheSameInAnotherProcess(t *testing.T) {
	const child = "SLUICE_TEST_PRINT_SEEDS"
	results := fmt.Sprint(Run(2, nil), Run(3, nil), Run(4, nil))
	if os.Getenv(child) != "" {
		fmt.Println(results)
		return
	}
	for _, threads := range []string{"1", "8"} {
		command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), child+"=1", "GOMAXPROCS="+threads)
		output, err := command.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), results)
	}
}

func TestAQuietRunLosesNothing(t *testing.T) {
	result := play(1, world.New(1), mix.Light(10*time.Second))
	require.Empty(t, result.Violations)
	require.Empty(t, result.Faults)
	require.Positive(t, result.Acknowledged)
	require.Zero(t, result.Lost)
}

func TestABrokerThatNeverServesFailsTheRun(t *testing.T) {
	m := mix.Light(time.Second)
	m.Disks[0].Profile = world.FixedLatency(time.Hour, time.Hour)
	result := play(1, world.New(1), m)
	require.False(t, result.OK)
	require.Regexp(t, "^progress.*the broker to start", result.Violations[0])
}

func TestAPanicFailsTheRunAndNotTheProcess(t *testing.T) {
	w := world.New(1)
	w.After(time.Second, func() { panic("an assertion") })
	result := play(1, w, mix.Light(time.Minute))
	require.False(t, result.OK)
	require.Regexp(t, "^panic, at 1s: an assertion", result.Violations[0])
}

// BenchmarkLightLoad has ten produce requests a second, a consumer and a member of a group.
func BenchmarkLightLoad(b *testing.B) {
	var simulated float64
	for b.Loop() {
		result := play(1, world.New(1), mix.Light(10*time.Minute))
		require.Empty(b, result.Violations)
		simulated += result.SimulatedSeconds
	}
	b.ReportMetric(simulated/b.Elapsed().Seconds(), "simulated-s/s")
}

// BenchmarkSeeds runs default seeds on one core, from the first.
func BenchmarkSeeds(b *testing.B) {
	var records, crashes []float64
	for seed := uint64(1); b.Loop(); seed++ {
		result := Run(seed, nil)
		records, crashes = append(records, float64(result.Acknowledged)), append(crashes, float64(result.Crashes))
	}
	slices.Sort(records)
	slices.Sort(crashes)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "seeds/s")
	b.ReportMetric(records[b.N/2], "median-records")
	b.ReportMetric(crashes[b.N/2], "median-crashes")
}
