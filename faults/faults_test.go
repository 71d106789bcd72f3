package faults_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults"
)

const closedForms = "testdata/closed-forms.toml"

func run(t *testing.T, scenario string, overrides ...string) *faults.Report {
	t.Helper()
	report, err := faults.Run(t.Context(), scenario, faults.Options{Set: overrides})
	require.NoError(t, err)
	return report
}

func write(t *testing.T, name, text string) (path string) {
	path = filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// small is a scenario that is quick to run, with more tables or options.
func small(t *testing.T, more string) (path string) {
	return write(t, "small.toml", `
workload = {rate = 2000, record_size = "100B", batch_records = 10}
faults = {power_loss = 2}
run = {crashes = 6, warmup = "100ms", window = "300ms", measure = "1s"}
`+more)
}

// With r records a second and a sync that takes f, a sync every T loses r(T/2+f) on average and
// r(T+f) at worst. A sync every N records loses (N-1)/2+rf, and N-1+rf at worst.
func TestTimedAndCountedFlushingLoseWhatTheClosedFormsSay(t *testing.T) {
	const r, f, T, N = 1000, 0.020, 0.040, 40.0
	for i, row := range run(t, closedForms).Rows {
		mean, worst := []float64{r * (T/2 + f), (N-1)/2 + r*f}[i], []float64{r * (T + f), N - 1 + r*f}[i]
		cut := row.Faults[0]
		t.Logf("%s: %.1f (%.1f to %.1f), closed form %.1f; worst %d, closed form %.0f", row.Name, cut.Lost.Mean, cut.Lost.Low, cut.Lost.High, mean, cut.Worst, worst)
		margin := cut.Lost.High - cut.Lost.Mean
		require.Less(t, margin, 0.05*mean, "the interval is within 5%")
		require.InDelta(t, mean, cut.Lost.Mean, margin, row.Name)
		require.InDelta(t, worst, cut.Worst, 1, row.Name)
		require.Zero(t, cut.Silent)
		require.InEpsilon(t, 3*cut.Lost.Mean, row.LostPerYear.Mean, 1e-9)
		require.InDelta(t, 1/T, row.Speed.SyncsPerSecond, 1)
	}
}

func TestEachLevelSurvivesWhatItPromises(t *testing.T) {
	report := run(t, small(t, `broker = {durability = ["memory", "written", "synced"]}`), "faults.process_kill=1", "workload.rate=10000")
	lossy := map[string][]string{}
	for _, row := range report.Rows {
		for _, fault := range row.Faults {
			if fault.Lossy > 0 {
				lossy[row.Durability] = append(lossy[row.Durability], fault.Name)
			}
			require.Zero(t, fault.Silent)
		}
	}
	require.Equal(t, map[string][]string{"memory": {"power_loss", "process_kill"}, "written": {"power_loss"}}, lossy)
}

func TestALyingCacheLosesSyncedRecordsSilently(t *testing.T) {
	rows := run(t, "write-cache", "run.crashes=3", "run.measure=1s", "workload.rate=500", "broker.durability=synced").Rows
	require.Zero(t, rows[0].Faults[0].Worst+rows[1].Faults[0].Worst)
	require.Positive(t, rows[2].Faults[0].Silent)
	require.Equal(t, []string{"yearly loss"}, rows[2].Misses)
}

func TestStripeWritesWholeStripesOnParityArrays(t *testing.T) {
	rows := run(t, small(t, `
hardware = {raid = ["raid5", "raid6"], disks = 6, chunk = "64KiB"}
broker = {policy = ["every:interval=250ms", "stripe"]}`),
		"workload.rate=20000", "workload.record_size=1KiB", "workload.batch_records=32", "run.crashes=1").Rows
	for i := 0; i < len(rows); i += 2 {
		atOnce, stripe := rows[i].Speed, rows[i+1].Speed
		require.True(t, stripe.KeepsUp)
		require.GreaterOrEqual(t, *stripe.FullStripeShare, 0.95, rows[i+1].Name)
		require.Less(t, *atOnce.FullStripeShare, 0.8, rows[i].Name)
		require.Less(t, stripe.WriteAmplification, atOnce.WriteAmplification)
	}
}

func TestACapKeepsTubeMQsEstimateAndItsShippedBuffersDoNot(t *testing.T) {
	report := run(t, "tubemq", "run.crashes=12", "run.measure=500ms")
	capped, shipped := report.Rows[0], report.Rows[2]
	require.Positive(t, capped.Faults[0].Worst)
	require.LessOrEqual(t, capped.Faults[0].Worst, int64(1020))
	require.Greater(t, shipped.Faults[0].Lost.Mean, 1020.0)
	require.Equal(t, capped.Number, report.Recommended)
}

func TestRAID6LosesFewerArraysAndRAID10AnswersSooner(t *testing.T) {
	rows := run(t, "raid-levels", `hardware.raid=["raid6", "raid10"]`, "broker.durability=written", "broker.tier_interval=none", "workload.rate=2000", "run.crashes=3", "run.measure=2s").Rows
	raid6, raid10 := rows[0], rows[1]
	require.Less(t, raid6.LostPerYear.High, raid10.LostPerYear.Low)
	require.Less(t, raid10.Speed.LatencyP50Millis, raid6.Speed.LatencyP50Millis)
	require.Equal(t, []int64{32e12, 24e12}, []int64{raid6.UsableBytes, raid10.UsableBytes})
}

func TestAScenarioGivesTheSameFilesOnAnyNumberOfCores(t *testing.T) {
	scenario := small(t, `broker = {policy = ["adaptive", "every:records=100"]}`)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	save := func(cores int, overrides ...string) map[string]string {
		runtime.GOMAXPROCS(cores)
		folder, files := t.TempDir(), map[string]string{}
		_, err := faults.Run(t.Context(), scenario, faults.Options{Out: folder, Set: overrides})
		require.NoError(t, err)
		for _, name := range []string{"report.html", "report.json", "report.csv", "samples.csv", "loss-against-latency.svg", "power-loss.svg"} {
			content, err := os.ReadFile(filepath.Join(folder, name))
			require.NoError(t, err)
			files[name] = string(content)
		}
		return files
	}
	first := save(1)
	require.Equal(t, first, save(4))
	require.NotEqual(t, first["report.csv"], save(4, "run.seed=2")["report.csv"])
}

func TestOptionsMeetTheSameCrashesAndASeedReplaysOne(t *testing.T) {
	scenario := small(t, `broker = {policy = ["every:interval=300ms", "every:records=100"]}`)
	rows := run(t, scenario).Rows
	timed, counted := rows[0].Faults[0], rows[1].Faults[0]
	for i, sample := range timed.Samples {
		require.Equal(t, sample.AtSeconds, counted.Samples[i].AtSeconds)
	}
	replayed := run(t, scenario, "run.replay="+strconv.FormatUint(timed.WorstSeed, 10)).Rows[0].Faults[0]
	require.Equal(t, 1, replayed.Crashes)
	require.Equal(t, timed.Worst, replayed.Worst)
}

func TestATraceIsReplayedAtItsOwnRate(t *testing.T) {
	trace := write(t, "trace.csv", "time,bytes,topic\n0,100,a\n0.01,300,b\n0.02,200,a\n0.03,200,a\n")
	speed := run(t, small(t, ""), "workload.trace="+trace, "workload.speed=2").Rows[0].Speed
	require.InEpsilon(t, 200, speed.OfferedRecordsPerSecond, 0.02)
	require.InEpsilon(t, 40_000, speed.BytesPerSecond, 0.05)
}

func TestAnOptionThatCannotKeepUpIsNeverRecommended(t *testing.T) {
	report := run(t, small(t, `
goals = {lost_per_year = 1e9}
option.cheap = {write_bandwidth = "100kB/s"}
option.dear = {disk_price = 5}
option.dearer = {disk_price = 6, durability = "synced"}`))
	require.Equal(t, []string{"throughput"}, report.Rows[0].Misses)
	require.Contains(t, report.Rows[0].Warnings[0], "cannot keep up")
	require.Equal(t, 2, report.Recommended)
	require.Contains(t, report.Verdict[0], "“dear”")
}

type policyFunc func(flush.Status) flush.Decision

func (f policyFunc) Decide(s flush.Status) flush.Decision { return f(s) }

func runPolicy(ctx context.Context, scenario string, decide policyFunc) (*faults.Report, error) {
	return faults.Run(ctx, scenario, faults.Options{Set: []string{"broker.policy=mine"},
		Policies: flush.Catalog{"mine": func(*flush.Parameters) (flush.Policy, error) { return decide, nil }}})
}

func TestAPolicyThatNeverFlushesCannotBreakTheCap(t *testing.T) {
	report, err := runPolicy(t.Context(), small(t, `broker = {durability = "memory", max_exposed = "records=100"}`),
		func(flush.Status) flush.Decision { return flush.Decision{} })
	require.NoError(t, err)
	row := report.Rows[0]
	require.Positive(t, row.Faults[0].Worst)
	require.LessOrEqual(t, row.Faults[0].Worst, int64(100))
	require.Positive(t, row.Speed.CapSyncsPerSecond)
}

func TestAPolicysPanicIsAnErrorThatNamesTheOption(t *testing.T) {
	_, err := runPolicy(t.Context(), small(t, ""), func(s flush.Status) flush.Decision {
		if s.Arrived.Records > 100 {
			panic("unfinished")
		}
		return flush.Decision{Write: true}
	})
	require.ErrorContains(t, err, `option "mine"`)
	require.ErrorContains(t, err, "unfinished")
}

func TestACancelledRunGivesNoReport(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	report, err := faults.Run(ctx, closedForms, faults.Options{Progress: func(int, int) { cancel() }})
	require.ErrorIs(t, err, context.Canceled)
	require.Nil(t, report)
}

func TestMeasuredHardwareReplacesTheScenarios(t *testing.T) {
	var profile strings.Builder
	require.NoError(t, faults.Hardware{Drive: "nvme", Level: env.RAID5, Disks: 3, DiskBytes: 2e12, ChunkBytes: 64 << 10, Journal: true,
		WriteLatency: 30 * time.Microsecond, SyncLatency: 1500 * time.Microsecond, WriteBytesPerSecond: 700e6}.WriteTOML(&profile))
	report := run(t, small(t, `hardware = {cache = "lying"}`), "hardware.file="+write(t, "hardware.toml", profile.String()))
	require.Equal(t, "3 × 2 TB nvme, RAID 5, 64 KiB chunks, journal", report.Rows[0].Hardware)
	require.Contains(t, strings.Join(report.Assumptions, " "), "a write takes 0.03 ms and a sync 1.5 ms, and it writes 700 MB/s")
}
