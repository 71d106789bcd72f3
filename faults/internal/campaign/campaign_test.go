package campaign

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
)

func TestAnIntervalCountsCrashesAndNotRecords(t *testing.T) {
	f := summarise("power_loss", 2, []report.Sample{
		{Seed: 1, Lost: 1000, Unread: 1000}, {Seed: 2, Lost: 3000, Silent: 300}, {Seed: 3, Lost: 2000, Unread: 500},
	})
	// Student's t for two degrees of freedom is 4.303, and the standard error is 577.4.
	require.InDelta(t, 2000+2484.1, f.Lost.High, 0.1)
	require.Equal(t, []float64{2000, 0, 4000}, []float64{f.Lost.Mean, f.Lost.Low, f.LostPerYear.Mean})
	require.Equal(t, []float64{1900, 100, 1500, 500}, []float64{f.Reported, f.Silent, f.Read, f.Unread})
	require.Equal(t, []any{int64(3000), uint64(2)}, []any{f.Worst, f.WorstSeed})
}

func TestNoLossInManyCrashesGivesTheRuleOfThree(t *testing.T) {
	require.InEpsilon(t, 3.0/1000, summarise("power_loss", 1, make([]report.Sample, 1000)).LossChanceMax, 0.01)
}

func newRow(number int, price, lost, latency float64, misses ...string) report.Row {
	loss := report.Estimate{Mean: lost}
	return report.Row{Number: number, Price: price, LostPerYear: loss, Misses: misses,
		Speed: report.Speed{KeepsUp: true, LatencyP99Millis: latency}, Faults: []report.Fault{{EventsPerYear: 2, LostPerYear: loss}}}
}

func TestABestTradeOffIsBeatenByNoRowThatKeepsUp(t *testing.T) {
	rows := []report.Row{newRow(1, 1, 100, 1), newRow(2, 1, 0, 50), newRow(3, 1, 100, 2), newRow(4, 1, 0, 0), newRow(5, 1, 0, 50)}
	rows[3].Speed.KeepsUp = false
	markBestTradeOffs(rows)
	for i, best := range []bool{true, true, false, false, true} {
		require.Equal(t, best, rows[i].BestTradeOff, "row %d", i+1)
	}
}

func TestTheVerdictNamesTheCheapestRowThatMeetsTheGoalsOrSaysThatNoneDoes(t *testing.T) {
	goals := report.Goals{LostPerYear: new(50.0)}
	rows := []report.Row{newRow(1, 1, 100, 1, "yearly loss"), newRow(2, 3, 0, 1), newRow(3, 2, 40, 1)}
	recommended, verdict := decide(rows, goals)
	require.Equal(t, 3, recommended)
	require.Contains(t, verdict[2], "2 of 3")

	recommended, verdict = decide(rows[:1], goals)
	require.Zero(t, recommended)
	require.Equal(t, "No option will do.", verdict[0])
	require.Contains(t, verdict[1], "misses on yearly loss")
}

func TestTheCommandThatRepeatsARunSurvivesAShell(t *testing.T) {
	s := &scenario.Scenario{Source: "Ann's file.toml", Overrides: []string{"run.crashes=5", "name=$HOME"}}
	require.Equal(t, `sluice faults run 'Ann'\''s file.toml' --set run.crashes=5 --set 'name=$HOME'`, command(s))
}
