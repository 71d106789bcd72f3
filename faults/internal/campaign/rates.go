package campaign

import (
	"github.com/sluice/sluice/faults/internal/trial"
)

var (
	crashFaults = []trial.Fault{trial.PowerLoss, trial.KernelPanic, trial.ProcessKill, trial.DegradedPowerLoss}
	allFaults   = append(crashFaults[:len(crashFaults):len(crashFaults)], trial.MemberFailure, trial.UnreadableSector, trial.ArrayLoss)
)

// eventsPerYear takes the rates of crashes from the scenario, and those of disks from the model.
func (e *entrant) eventsPerYear(fault trial.Fault) float64 {
	given, model := e.scenario.Faults, e.option.Reliability
	if !given.DiskFailures {
		model.DegradedShare, model.MemberFailuresPerYear, model.SectorLossesPerYear, model.ArrayLossesPerYear = 0, 0, 0, 0
	}
	switch fault {
	case trial.ProcessKill:
		return given.ProcessKill
	case trial.KernelPanic:
		return given.KernelPanic
	case trial.PowerLoss:
		return given.PowerLoss * (1 - model.DegradedShare)
	case trial.DegradedPowerLoss:
		return given.PowerLoss * model.DegradedShare
	case trial.MemberFailure:
		if e.isRedundant() {
			return model.MemberFailuresPerYear - model.ArrayLossesPerYear
		}
	case trial.UnreadableSector:
		// A sector in free space costs nothing.
		return model.SectorLossesPerYear * model.SectorsPerLoss * min(1, e.fill())
	case trial.ArrayLoss:
		return model.ArrayLossesPerYear + given.ArrayLoss
	}
	return 0
}

// fill is the share of the usable capacity that the retention needs. It may be above one.
func (e *entrant) fill() float64 {
	return e.storedBytesPerSecond() * e.scenario.Workload.Retention.Seconds() / float64(e.option.Reliability.UsableBytes)
}

// retainedRecords is what the array holds in the long run.
func (e *entrant) retainedRecords() int64 {
	w := e.scenario.Workload
	return int64(w.Arrivals.Mean().RecordsPerSecond * w.Retention.Seconds() / max(1, e.fill()))
}
