package campaign

import (
	"fmt"

	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/trial"
)

const (
	tierAssumption = "A tier is a remote object store that never fails, loses nothing and has no price. Records do not compress, which is the worst case for uploads. " +
		"Puts are counted in a short run, which may end before small objects are merged. "
	restoreAssumption = "With a tier, a lost array is replaced by one that the real restore prepares from the bucket, and every record is looked for there. The time that this takes costs nothing. " +
		"That fault and the measurement of speed come later than the others: after one upload interval and at least a second more, in a span of whole intervals."
)

func (e *entrant) tier() *report.Tier {
	t := e.option.Tier
	if !t.Exists() {
		return nil
	}
	return &report.Tier{IntervalMillis: millis(t.Interval), LatencyMillis: millis(t.Latency), BytesPerSecond: t.BytesPerSecond}
}

func describeStore(e *entrant) string {
	t := e.option.Tier
	if !t.Exists() {
		return ""
	}
	return fmt.Sprintf("A request to the object store takes %s on average and at least half of that, and then moves %s/s however many others run.",
		report.Millis(millis(t.Latency)), report.Size(t.BytesPerSecond))
}

func (e *entrant) tierWarnings() (warnings []string) {
	t := e.option.Tier
	if !t.Exists() {
		return nil
	}
	if e.scenario.Workload.Arrivals.Mean().BytesPerSecond > float64(t.BytesPerSecond) {
		warnings = append(warnings, "Records arrive faster than one request uploads them. If the backlog grows for as long as the load lasts, a lost array takes more than these short runs show.")
	}
	for _, s := range e.series {
		restored := s.count(func(got trial.Sample) bool { return got.Restored })
		bare := s.count(func(got trial.Sample) bool { return got.Lost > 0 && got.Lost == got.Acked })
		switch {
		case s.fault == trial.ArrayLoss && bare > 0:
			warnings = append(warnings, fmt.Sprintf("In %d of the samples of %s no record had reached the bucket yet, so its loss is understated. Raise run.warmup.", bare, s.fault))
		case s.fault != trial.ArrayLoss && restored > 0:
			warnings = append(warnings, fmt.Sprintf("The broker refused to start after %d of the samples of %s, and was restored from the tier. After a longer run, each would lose as much as a lost array.", restored, s.fault))
		}
	}
	return warnings
}
