package faults_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// tiered is a scenario in which only the array is lost, with more tables or options.
func tiered(t *testing.T, more string) (path string) {
	return write(t, "tiered.toml", `
workload = {rate = 100, record_size = "100B", batch_records = 2, arrivals = "even", retention = "1d"}
faults = {array_loss = 0.5}
run = {crashes = 4, measure = "1s"}
`+more)
}

// An upload every T takes two puts of p each, for the object and the journal's entry. The second
// counts from when it arrives, which is after half its time. So r(T/2 + 1.5p) records are lost on average.
func TestALostArrayTakesWhatTheClosedFormsSayOfItsUploadInterval(t *testing.T) {
	const r, T, p = 100, 2.0, 0.020
	const mean = r * (T/2 + 1.5*p)
	report := run(t, tiered(t, `
hardware = {drive = "ideal"}
broker = {durability = "synced", tier_interval = "2s", tier_latency = "20ms"}`), "run.crashes=160", "workload.batch_records=5")
	row := report.Rows[0]
	loss := row.Faults[0]
	t.Logf("%.1f (%.1f to %.1f), closed form %.1f; worst %d", loss.Lost.Mean, loss.Lost.Low, loss.Lost.High, mean, loss.Worst)
	margin := loss.Lost.High - loss.Lost.Mean
	require.Less(t, margin, 0.1*mean, "the interval is within 10%")
	require.InDelta(t, mean, loss.Lost.Mean, margin)
	require.InEpsilon(t, r*(T+1.5*p), loss.Worst, 0.05)
	require.Zero(t, loss.Silent)
	require.Positive(t, loss.Unread)
	require.Greater(t, loss.Read, loss.Unread)
	require.InEpsilon(t, 0.5*loss.Lost.Mean, row.LostPerYear.Mean, 1e-9)
	require.InEpsilon(t, 2/T, *row.Speed.PutsPerSecond, 1e-9)
	require.Empty(t, row.Warnings)
	require.Contains(t, strings.Join(report.Assumptions, " "), "the object store takes 20 ms")
}

// A store this slow gives empty replies to fetches, which must not pass for the end of the log.
func TestTheLevelTierLosesNothingHoweverSlowTheStore(t *testing.T) {
	report := run(t, tiered(t, `broker = {durability = "tier", tier_interval = "1s", tier_latency = ["30ms", "1s"]}`),
		"faults.power_loss=1", "run.warmup=6s")
	for _, row := range report.Rows {
		for _, fault := range row.Faults {
			require.Positive(t, fault.Samples[0].Acked)
			require.Zero(t, fault.Worst, "%s, %s", row.Name, fault.Name)
		}
	}
	require.Greater(t, report.Rows[1].Speed.LatencyP50Millis, 1000.0, "an ack waits for two puts")
}

func TestATierSavesTheRetentionAndUnreadableSectors(t *testing.T) {
	rows := run(t, tiered(t, `
hardware = {raid = "raid1", disks = 2, disk_size = "100MB"}
broker = {tier_interval = ["none", "1s"]}`), "faults.disk_failures=true").Rows
	worst := map[string]int64{}
	for _, row := range rows {
		for _, fault := range row.Faults {
			worst[row.Name+": "+fault.Name] = fault.Worst
		}
	}
	require.Greater(t, worst["no tier: array_loss"], int64(10_000))
	require.Less(t, worst["tier every 1s: array_loss"], int64(200))
	require.Positive(t, worst["no tier: unreadable_sector"])
	require.Contains(t, worst, "tier every 1s: unreadable_sector")
	require.Zero(t, worst["tier every 1s: unreadable_sector"])
	require.Nil(t, rows[0].Speed.PutsPerSecond)
	require.Equal(t, [][]string{{"capacity"}, {}}, [][]string{rows[0].Misses, rows[1].Misses})
}

func TestAStoreThatIsTooSlowLosesMoreAndIsWarnedOf(t *testing.T) {
	rows := run(t, tiered(t, `broker = {tier_interval = "1s", tier_bandwidth = ["100MB/s", "20kB/s"]}`), "workload.record_size=2kB").Rows
	require.Empty(t, rows[0].Warnings)
	require.Greater(t, rows[1].LostPerYear.Mean, 2*rows[0].LostPerYear.Mean)
	require.Contains(t, rows[1].Warnings[0], "faster than one request uploads")
	require.Contains(t, rows[1].Warnings[1], "no record had reached the bucket")
}
