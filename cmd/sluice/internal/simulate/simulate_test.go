package simulate

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/sim"
)

func execute(t *testing.T, command *cobra.Command, line string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	command.SetArgs(strings.Fields(line))
	command.SetOut(&out)
	command.SetErr(&errs)
	status = program.Run(t.Context(), command)
	return status, out.String(), errs.String()
}

// failingFives is the command over a simulator in which every fifth seed fails.
func failingFives() *cobra.Command {
	return newCommand(options{play: func(seed uint64, _ io.Writer) sim.Result {
		if seed%5 == 0 {
			return sim.Result{Seed: seed, Violations: []string{"synced, at 3s: a batch is gone"}}
		}
		return sim.Result{Seed: seed, OK: true}
	}})
}

func TestJSONHasOneObjectForEachSeedInOrder(t *testing.T) {
	status, stdout, stderr := execute(t, Command(), "--seeds 3 --first-seed 7 --json")
	require.Equal(t, program.Succeeded, status, stderr)
	require.Contains(t, stderr, "3 of 3 seeds passed")
	lines := strings.Split(strings.TrimSpace(stdout), "\n")
	require.Len(t, lines, 3)
	for i, line := range lines {
		var object map[string]any
		require.NoError(t, json.Unmarshal([]byte(line), &object))
		require.EqualValues(t, 7+i, object["seed"])
		require.Equal(t, true, object["ok"])
		require.Regexp(t, "^[0-9a-f]{16}$", object["trace_hash"])
		require.Positive(t, object["simulated_seconds"])
	}

	_, alone, trace := execute(t, Command(), "--seed 8 --json --trace")
	require.Equal(t, lines[1]+"\n", alone)
	require.True(t, strings.Contains(trace, "the broker is ready"), "the trace is on standard error")
}

func TestAFailurePrintsTheCommandThatReplaysIt(t *testing.T) {
	status, stdout, stderr := execute(t, failingFives(), "--seeds 12")
	require.Equal(t, program.Failed, status)
	require.Contains(t, stdout, "seed 5 FAILED\n  synced, at 3s: a batch is gone\n  replay it with: sluice sim --seed 5 --trace\n")
	require.Contains(t, stdout, "10 of 12 seeds passed")
	require.Contains(t, stderr, "2 seeds failed")

	status, _, _ = execute(t, failingFives(), "--seed 5 --trace")
	require.Equal(t, program.Failed, status)
}

func TestFailFastEndsAtTheFirstFailure(t *testing.T) {
	status, stdout, _ := execute(t, failingFives(), "--seeds 1000 --fail-fast")
	require.Equal(t, program.Failed, status)
	require.Contains(t, stdout, "4 of 5 seeds passed")
}

func TestCoverageNamesWhatWasNotReached(t *testing.T) {
	_, stdout, _ := execute(t, Command(), "--seed 1 --coverage")
	require.Regexp(t, `[1-9]\d* of \d+ rare paths were reached.\n  never: \w`, stdout)
	require.NotContains(t, stdout, "never: fault: half-open connection")
}

func TestBadFlagsAreRefused(t *testing.T) {
	for line, complaint := range map[string]string{
		"--seeds 0":               "at least 1",
		"--seed -1":               "invalid argument",
		"--seed one":              "invalid argument",
		"--trace":                 "--trace is for one seed",
		"--seed 1 --seeds 2":      "seeds",
		"--seed 1 --first-seed 2": "first-seed",
		"42":                      "unexpected argument",
		"--first-seed 18446744073709551615 --seeds 2": "64 bits",
	} {
		status, stdout, stderr := execute(t, Command(), line)
		require.Equal(t, program.Misused, status, line)
		require.Contains(t, stderr, complaint, line)
		require.Empty(t, stdout, line)
	}
}

func TestASeedThatHangsFailsAndTheRestGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		status, stdout, _ := execute(t, newCommand(options{play: func(seed uint64, _ io.Writer) sim.Result {
			if seed == 2 {
				<-never
			}
			return sim.Result{Seed: seed, OK: true}
		}}), "--seeds 100")
		require.Equal(t, program.Failed, status)
		require.Contains(t, stdout, "seed 2 FAILED\n  hang, after 5m0s")
		require.Contains(t, stdout, "99 of 100 seeds passed")
	})
}
