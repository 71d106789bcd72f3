package campaign

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/array"
	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/faults/internal/trial"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// keepUpShare leaves room for the acks that straddle the ends of a measurement.
const keepUpShare = 0.95

func (e *entrant) row(number int) report.Row {
	o := e.option
	row := report.Row{
		Number: number, Name: o.Name, Policy: o.Policy, Durability: o.Durability, Visibility: o.Visibility,
		MaxExposed: o.Cap.String(), IO: "direct", Hardware: describeHardware(o), UsableBytes: o.Reliability.UsableBytes,
		Tier: e.tier(), Price: o.Price(), Speed: e.describeSpeed(e.speed), Faults: []report.Fault{},
	}
	if o.Cap == flush.NoCap() {
		row.MaxExposed = "unlimited"
	}
	if o.Disk.Buffered {
		row.IO = "buffered"
	}
	if e.rebuilding != nil {
		row.Rebuilding = new(e.describeSpeed(*e.rebuilding))
	}
	for _, s := range e.series {
		f := summarise(string(s.fault), e.eventsPerYear(s.fault), e.samples(s))
		row.Faults = append(row.Faults, f)
		// The faults share their seeds, so their errors go together and the bounds add up.
		total := &row.LostPerYear
		total.Mean, total.Low, total.High = total.Mean+f.LostPerYear.Mean, total.Low+f.LostPerYear.Low, total.High+f.LostPerYear.High
	}
	row.LossRate = row.LostPerYear.Mean / (e.scenario.Workload.Arrivals.Mean().RecordsPerSecond * array.Year.Seconds())
	row.Misses, row.Warnings = e.misses(row), e.warnings(row)
	return row
}

func (e *entrant) samples(s series) []report.Sample {
	samples := make([]report.Sample, len(s.samples))
	for i, got := range s.samples {
		samples[i] = report.Sample{Seed: e.seed(i), AtSeconds: got.At.Seconds(), Acked: got.Acked, Lost: got.Lost, Silent: got.Silent, Unread: got.Unread}
		if got.Down {
			// A trial lasts moments, but a real broker would have had its whole retention to lose.
			samples[i].Acked = max(got.Acked, e.retainedRecords())
			samples[i].Lost = samples[i].Acked
		}
	}
	return samples
}

func (e *entrant) describeSpeed(s trial.Speed) report.Speed {
	perSecond := func(count int64) float64 { return float64(count) / s.Span.Seconds() }
	speed := report.Speed{
		KeepsUp:                 s.Unanswered == 0 && ratio(s.Acked.Bytes, s.Offered.Bytes) >= keepUpShare,
		OfferedRecordsPerSecond: perSecond(s.Offered.Records),
		RecordsPerSecond:        perSecond(s.Acked.Records), BytesPerSecond: perSecond(s.Acked.Bytes),
		LatencyP50Millis: millis(s.P50), LatencyP99Millis: millis(s.P99), LatencyWorstMillis: millis(s.Worst),
		SyncsPerSecond: perSecond(s.Syncs), CapSyncsPerSecond: perSecond(s.CapSyncs),
		WriteAmplification: ratio(s.DriveBytes, s.Acked.Bytes),
	}
	if e.option.Tier.Exists() {
		speed.PutsPerSecond = new(perSecond(s.Puts))
	}
	if isStriped(e.option) {
		speed.FullStripeShare = new(min(1, ratio(s.FullStripeBytes, s.FileBytes)))
	}
	return speed
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func isStriped(o *scenario.Option) bool {
	return o.Array.Level != env.NoRAID && o.Array.Level != env.RAID1
}

func describeHardware(o *scenario.Option) string {
	text := fmt.Sprintf("%d × %s %s", o.Array.Disks, report.Size(o.Array.DiskBytes), o.Drive)
	if o.Array.Level != env.NoRAID {
		text += ", RAID " + strings.TrimPrefix(string(o.Array.Level), "raid")
	}
	if isStriped(o) {
		text += ", " + units.Bytes(o.Disk.RAID.ChunkBytes).Rounded() + " chunks"
	}
	if o.Disk.RAID.Journal {
		text += ", journal"
	}
	return text + map[world.Cache]string{world.ProtectedCache: ", protected cache", world.LyingCache: ", lying cache"}[o.Disk.Cache]
}

func (e *entrant) misses(row report.Row) []string {
	goals, misses := e.scenario.Goals, []string{}
	miss := func(missed bool, name string) {
		if missed {
			misses = append(misses, name)
		}
	}
	miss(!row.Speed.KeepsUp, "throughput")
	miss(goals.LatencyP99 != nil && row.Speed.LatencyP99Millis > millis(*goals.LatencyP99), "latency")
	miss(goals.LostPerYear != nil && row.LostPerYear.High > *goals.LostPerYear, "yearly loss")
	miss(goals.LostPerCrash != nil && float64(worstCrash(row)) > *goals.LostPerCrash, "loss per crash")
	miss(e.fill() > 1 && !e.option.Tier.Exists(), "capacity")
	return misses
}

func worstCrash(row report.Row) (worst int64) {
	for _, f := range row.Faults {
		if slices.Contains(crashFaults, trial.Fault(f.Name)) {
			worst = max(worst, f.Worst)
		}
	}
	return worst
}

func (e *entrant) warnings(row report.Row) []string {
	warnings, run := []string{}, e.scenario.Run
	if s := row.Speed; !s.KeepsUp {
		warnings = append(warnings, fmt.Sprintf("It cannot keep up: it acknowledged %s of %s records a second, so its latency grows for as long as the load lasts.",
			report.Figure(s.RecordsPerSecond), report.Figure(s.OfferedRecordsPerSecond)))
	}
	// A sync that begins just outside the measurement goes uncounted.
	if float64(e.speed.Syncs+1)*run.Window.Seconds() < e.speed.Span.Seconds() && worstCrash(row) > 0 {
		warnings = append(warnings, fmt.Sprintf("It syncs less often than once in the %s in which crashes come, so its loss is understated. Raise run.warmup and run.window.", run.Window))
	}
	for _, s := range e.series {
		down := s.count(func(got trial.Sample) bool { return got.Down })
		if down > 0 && (s.fault != trial.ArrayLoss || e.option.Tier.Exists()) {
			warnings = append(warnings, fmt.Sprintf("The broker refused to start after %d of the samples of %s. All that it held counts as lost in those.", down, s.fault))
		}
	}
	return append(warnings, e.tierWarnings()...)
}
