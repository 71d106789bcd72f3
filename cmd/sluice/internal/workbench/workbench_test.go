package workbench

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/faults"
)

func execute(t *testing.T, arguments ...string) (out, messages string, status int) {
	var output, errors strings.Builder
	command := Command()
	command.SetArgs(arguments)
	command.SetOut(&output)
	command.SetErr(&errors)
	status = program.Run(t.Context(), command)
	return output.String(), errors.String(), status
}

func succeed(t *testing.T, arguments ...string) string {
	t.Helper()
	out, messages, status := execute(t, arguments...)
	require.Zero(t, status, messages)
	return out
}

func quickly(arguments ...string) []string {
	return append(arguments, "--set", "run.crashes=2", "--set", "run.measure=200ms", "--set", "workload.rate=500")
}

func TestEveryListedScenarioRunsFromACopy(t *testing.T) {
	var listed []faults.Builtin
	require.NoError(t, json.Unmarshal([]byte(succeed(t, "list", "--json")), &listed))
	require.NotEmpty(t, listed)
	table := succeed(t, "list")
	for _, builtin := range listed {
		require.Contains(t, table, builtin.Description)
		path := filepath.Join(t.TempDir(), "mine.toml")
		require.NoError(t, os.WriteFile(path, []byte(succeed(t, "show", builtin.Name)), 0o600))
		var report faults.Report
		require.NoError(t, json.Unmarshal([]byte(succeed(t, quickly("run", path, "--json")...)), &report))
		require.Equal(t, builtin.Description, report.Description)
		require.Equal(t, 2, report.Rows[0].Faults[0].Crashes)
	}
}

func TestARunPrintsItsVerdictAndWritesTheReport(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "new", "report")
	out, messages, status := execute(t, quickly("run", "power-loss", "--out", folder)...)
	require.Zero(t, status, messages)
	require.Contains(t, out, "The cheapest option that meets the goals is")
	require.Contains(t, out, "sluice faults run power-loss --set run.crashes=2")
	require.Contains(t, messages, filepath.Join(folder, "report.html"))
	for _, name := range []string{"report.html", "report.json", "report.csv", "samples.csv", "loss-against-latency.svg"} {
		require.FileExists(t, filepath.Join(folder, name))
	}
}

func TestAMistakeFailsBeforeAnythingRuns(t *testing.T) {
	occupied := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(occupied, nil, 0o600))
	for message, arguments := range map[string][]string{
		"SCENARIO":                     {"run"},
		"there is no file power-los":   {"run", "power-los"},
		"use disk-failure, power-loss": {"show", "power-los"},
		"the nearest is run.crashes":   {"run", "power-loss", "--set", "run.crash=2"},
		"make the report's folder":     {"run", "power-loss", "--out", occupied},
	} {
		out, messages, status := execute(t, arguments...)
		require.NotZero(t, status, message)
		require.Empty(t, out)
		require.Contains(t, messages, message)
	}
}

func TestProgressInALogIsALineNowAndThen(t *testing.T) {
	var out strings.Builder
	var now time.Time
	p := newProgress(&out, func() time.Time { return now })
	for done := 1; done <= 12; done++ {
		now = now.Add(time.Second)
		p.show(done, 20)
	}
	p.clear()
	require.Equal(t, "5 of 20 trials (25%) after 5s\n10 of 20 trials (50%) after 10s\n", out.String())
}
