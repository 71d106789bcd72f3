package campaign

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/faults/internal/trial"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

var outcomes = map[world.Outcome]string{
	world.LoseUnsynced: "A power loss drops every write that was not synced, which is the worst that an honest drive may do.",
	world.TearWrites:   "A power loss keeps each write that was not synced whole or only in part, at random.",
	world.KeepUnsynced: "A power loss keeps every write that reached the drive, which is the best that a drive may do.",
}

func assumptions(s *scenario.Scenario, entrants []*entrant) []string {
	each := func(describe func(*entrant) string) (distinct []string) {
		for _, e := range entrants {
			if text := describe(e); text != "" && !slices.Contains(distinct, text) {
				distinct = append(distinct, text)
			}
		}
		return distinct
	}
	var speedSegments, crashSegments []int64
	for _, e := range entrants {
		speedSegments = append(speedSegments, cmp.Or(e.option.SegmentBytes, core.DefaultConfig().SegmentBytes))
		crashSegments = append(crashSegments, e.crashSegmentBytes(trial.PowerLoss), e.crashSegmentBytes(trial.ArrayLoss))
	}
	all := []string{
		"The real broker runs on simulated drives and a simulated 10 Gbit/s network. Its CPU is never the limit. " +
			"A record is lost if its producer got an ack and it cannot be read at that offset after the real recovery. It is reported if the loss ledger covers its offset.",
		fmt.Sprintf("Each sample is a fresh broker that is struck at a random instant, %s to %s after its traffic began. All options get the same arrivals and instants, from seed %d. "+
			"Arrivals never slow down for the broker, and producers do not retry. One consumer reads everything, and pauses for %s between fetches.",
			s.Run.Warmup, s.Run.Warmup+s.Run.Window, s.Run.Seed, s.Workload.PollInterval),
		"Yearly loss is the events a year times the mean loss per event. The rates of crashes are the scenario's own. Events are the samples, not records, " +
			"and intervals cover sampling alone. A fault that lost nothing in its samples adds nothing, though it may lose with the chance given.",
		"A goal for yearly loss is held against the top of its interval. Cheapest means the lowest price (by default the number of disks), then the most usable capacity, then the fewest puts to a tier, then the fewest syncs.",
		outcomes[s.Faults.Unsynced],
		fmt.Sprintf("Speed is measured for %s, with segments of %s. Crashes run with segments of %s and journals of %s, since recovery reads them whole. A full segment is synced, so it can only lessen a loss.",
			s.Run.Measure.Round(time.Millisecond),
			sizes(speedSegments), sizes(crashSegments), units.Bytes(trial.JournalBytes).Rounded()),
		"The speeds of drives are round figures and not measurements, unless the scenario has them from sluice doctor. " + strings.Join(each(describeDrive), " "),
	}
	all = append(all, each(describeCache)...)
	if s.Faults.DiskFailures {
		all = append(all,
			"The rates of disk faults come from a Markov model, since they are too low to sample. Disks fail independently and are rebuilt one at a time. Real disks of one batch fail together more often. "+
				strings.Join(each(describeWear), " "),
			"An unreadable sector counts only in the part of the array that holds data. With a tier it strikes records that the bucket has, as nearly all of a real array's are.",
			"In a degraded RAID 5 or 6 with no journal and no protected cache, the simulator opens the write hole with a chance of one half for each write that a power loss interrupts. That chance is assumed, not measured.")
	}
	if s.Faults.LosesArrays() && slices.ContainsFunc(entrants, func(e *entrant) bool { return !e.option.Tier.Exists() }) {
		all = append(all, fmt.Sprintf("Without a tier, a failed array loses all that it retains: %s hours of records, or what fits. That figure is arithmetic, and only its unread part is measured. "+
			"The ledger is lost with the array, but nobody can overlook that, so it counts as reported.", report.Figure(s.Workload.Retention.Hours())))
	}
	if stores := each(describeStore); len(stores) > 0 {
		all = append(all, tierAssumption+strings.Join(stores, " "), restoreAssumption)
	}
	return all
}

func sizes(all []int64) string {
	least, most := units.Bytes(slices.Min(all)), units.Bytes(slices.Max(all))
	if least == most {
		return least.Rounded()
	}
	return least.Rounded() + " to " + most.Rounded()
}

func describeDrive(e *entrant) string {
	p := e.option.Disk.Profile
	parts := []string{"a write takes " + report.Millis(millis(p.Write)), "a sync " + report.Millis(millis(p.Flush))}
	if p.Journal > 0 {
		parts = append(parts, "the file system's journal "+report.Millis(millis(p.Journal))+" more")
	}
	if p.Seek > 0 {
		parts = append(parts, "a seek "+report.Millis(millis(p.Seek)))
	}
	text := fmt.Sprintf("On one %s drive %s", e.option.Drive, report.List(parts))
	if p.WriteBytesPerSecond > 0 {
		text += ", and it writes " + report.Size(p.WriteBytesPerSecond) + "/s"
	}
	return text + "."
}

func describeCache(e *entrant) string {
	switch disk := e.option.Disk; {
	case disk.Cache == world.ProtectedCache:
		return "A protected cache holds 256 MiB and its battery always works. A short measurement may end before an overload has filled it."
	case disk.Cache == world.LyingCache:
		return "A lying cache answers a sync at once, and stores the data a second later."
	case disk.RAID.Journal:
		return "An array's journal closes the write hole. What it costs in speed and in writes is not simulated."
	case disk.Buffered:
		return "With buffered I/O the kernel writes a page back after 30 s, or once 64 MiB are dirty."
	}
	return ""
}

func describeWear(e *entrant) string {
	a := e.option.Array
	return fmt.Sprintf("Of the disks %s%% fail in a year, a rebuild takes %s hours, and a bit that it reads is unreadable with a chance of %s.",
		report.Figure(100*a.AnnualFailureRate), report.Figure(a.Rebuild.Hours()), report.Figure(a.UnreadablePerBit))
}
