package campaign

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sluice/sluice/faults/internal/report"
)

const confidence = 0.95

// summarise treats each event as one sample. The records lost in one go together, so counting
// them as samples would claim far too much certainty.
func summarise(name string, eventsPerYear float64, samples []report.Sample) report.Fault {
	f := report.Fault{Name: name, EventsPerYear: eventsPerYear, Crashes: len(samples), Samples: samples, WorstSeed: samples[0].Seed}
	losses := make([]float64, len(samples))
	var lost, silent, unread float64
	for i, s := range samples {
		losses[i] = float64(s.Lost)
		lost, silent, unread = lost+losses[i], silent+float64(s.Silent), unread+float64(s.Unread)
		if s.Lost > 0 {
			f.Lossy++
		}
		if s.Lost > f.Worst {
			f.Worst, f.WorstSeed = s.Lost, s.Seed
		}
	}
	count := float64(len(samples))
	f.Reported, f.Silent, f.Read, f.Unread = (lost-silent)/count, silent/count, (lost-unread)/count, unread/count
	slices.Sort(losses)
	f.P99 = int64(stat.Quantile(0.99, stat.Empirical, losses, nil))
	f.Lost, f.LossChanceMax = estimateMean(losses), chanceMax(f.Lossy, f.Crashes)
	f.LostPerYear = report.Estimate{Mean: eventsPerYear * f.Lost.Mean, Low: eventsPerYear * f.Lost.Low, High: eventsPerYear * f.Lost.High}
	return f
}

// estimateMean gives Student's interval. One sample has none.
func estimateMean(values []float64) report.Estimate {
	mean, deviation := stat.MeanStdDev(values, nil)
	var margin float64
	if count := float64(len(values)); count > 1 {
		margin = distuv.StudentsT{Sigma: 1, Nu: count - 1}.Quantile((1+confidence)/2) * deviation / math.Sqrt(count)
	}
	return report.Estimate{Mean: mean, Low: max(0, mean-margin), High: mean + margin}
}

// chanceMax is the one-sided Clopper-Pearson bound, which for no hits is about 3 / trials.
func chanceMax(hits, trials int) float64 {
	if hits == trials {
		return 1
	}
	return distuv.Beta{Alpha: float64(hits + 1), Beta: float64(trials - hits)}.Quantile(confidence)
}

func ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}
