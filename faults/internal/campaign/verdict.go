package campaign

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
)

func newReport(s *scenario.Scenario, entrants []*entrant) *report.Report {
	r := &report.Report{
		Version: report.Version, Name: s.Name, Description: s.Description, Workload: describeWorkload(s.Workload),
		Goals:       report.Goals{LostPerYear: s.Goals.LostPerYear, LostPerCrash: s.Goals.LostPerCrash},
		Assumptions: assumptions(s, entrants), Command: command(s), Scenario: s.Text,
	}
	if s.Goals.LatencyP99 != nil {
		r.Goals.LatencyP99Millis = new(millis(*s.Goals.LatencyP99))
	}
	for i, e := range entrants {
		r.Rows = append(r.Rows, e.row(i+1))
	}
	markBestTradeOffs(r.Rows)
	r.Recommended, r.Verdict = decide(r.Rows, r.Goals)
	return r
}

func describeWorkload(w scenario.Workload) string {
	mean, partitions := w.Arrivals.Mean(), "1 partition"
	if count := w.Arrivals.Partitions(); count > 1 {
		partitions = report.Count(count) + " partitions"
	}
	return fmt.Sprintf("%s records a second (%s/s) to %s: %s.",
		report.Figure(mean.RecordsPerSecond), report.Size(mean.BytesPerSecond), partitions, w.Arrivals)
}

var shellSafe = regexp.MustCompile(`^[\w./:=,+@%-]+$`)

func command(s *scenario.Scenario) string {
	quote := func(word string) string {
		if shellSafe.MatchString(word) {
			return word
		}
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	text := "sluice faults run " + quote(s.Source)
	for _, override := range s.Overrides {
		text += " --set " + quote(override)
	}
	return text
}

func markBestTradeOffs(rows []report.Row) {
	for i, row := range rows {
		rows[i].BestTradeOff = row.Speed.KeepsUp && !slices.ContainsFunc(rows, func(other report.Row) bool {
			loss := cmp.Compare(other.LostPerYear.Mean, row.LostPerYear.Mean)
			latency := cmp.Compare(other.Speed.LatencyP99Millis, row.Speed.LatencyP99Millis)
			return other.Speed.KeepsUp && loss <= 0 && latency <= 0 && loss+latency < 0
		})
	}
}

// cheaper orders by price, then by what the price buys, and then by the work asked of the tier and the drives.
func cheaper(a, b report.Row) int {
	return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(b.UsableBytes, a.UsableBytes),
		cmp.Compare(puts(a), puts(b)), cmp.Compare(a.Speed.SyncsPerSecond, b.Speed.SyncsPerSecond), safer(a, b))
}

func puts(row report.Row) float64 { return *cmp.Or(row.Speed.PutsPerSecond, new(0.0)) }

func safer(a, b report.Row) int {
	return cmp.Or(cmp.Compare(a.LostPerYear.Mean, b.LostPerYear.Mean), cmp.Compare(a.Speed.LatencyP99Millis, b.Speed.LatencyP99Millis))
}

func decide(rows []report.Row, goals report.Goals) (recommended int, verdict []string) {
	able := slices.DeleteFunc(slices.Clone(rows), func(row report.Row) bool { return len(row.Misses) > 0 })
	switch {
	case len(able) == 0:
		nearest := slices.MinFunc(rows, func(a, b report.Row) int { return cmp.Or(len(a.Misses)-len(b.Misses), safer(a, b)) })
		verdict = []string{"No option will do.",
			fmt.Sprintf("The nearest is %s, which misses on %s. %s", title(nearest), report.List(nearest.Misses), describe(nearest))}
	case goals == report.Goals{}:
		safest := slices.MinFunc(able, safer)
		return 0, []string{fmt.Sprintf("Of the options that keep up, %s loses least.", title(safest)), describe(safest),
			"State [goals] in the scenario to be told the cheapest option that meets them."}
	default:
		best := slices.MinFunc(able, cheaper)
		recommended = best.Number
		verdict = []string{fmt.Sprintf("The cheapest option that meets the goals is %s.", title(best)), describe(best)}
		if slices.ContainsFunc(able, func(row report.Row) bool { return row.Number != best.Number && row.Price == best.Price }) {
			work := "syncs"
			if slices.ContainsFunc(able, func(row report.Row) bool { return row.Tier != nil }) {
				work = "puts and syncs"
			}
			verdict[1] += " At an equal price, more capacity wins, and then fewer " + work + "."
		}
	}
	if goals != (report.Goals{}) {
		verdict = append(verdict, fmt.Sprintf("The goals are %s. Options that meet them: %d of %d.", goals, len(able), len(rows)))
	}
	return recommended, verdict
}

func title(row report.Row) string { return fmt.Sprintf("“%s” (row %d)", row.Name, row.Number) }

func describe(row report.Row) string {
	return fmt.Sprintf("%s It acknowledges 99%% of records within %s, and has %s of usable capacity (%s).",
		describeLoss(row), report.Millis(row.Speed.LatencyP99Millis), report.Size(row.UsableBytes), row.Hardware)
}

// describeLoss names the main cause, since a yearly mean hides whether loss is rare and total.
func describeLoss(row report.Row) string {
	if row.LostPerYear.Mean == 0 {
		return "It lost nothing in any sample."
	}
	main := slices.MaxFunc(row.Faults, func(a, b report.Fault) int { return cmp.Compare(a.LostPerYear.Mean, b.LostPerYear.Mean) })
	return fmt.Sprintf("On average it loses %s acknowledged records a year. The main cause is %s, which comes %s and took %s records at worst.",
		report.Figure(row.LostPerYear.Mean), strings.ReplaceAll(main.Name, "_", " "), howOften(main.EventsPerYear), report.Records(main.Worst))
}

func howOften(perYear float64) string {
	switch {
	case perYear < 1:
		return "once in " + report.Figure(1/perYear) + " years"
	case perYear == 1:
		return "once a year"
	case perYear == 2:
		return "twice a year"
	}
	return report.Figure(perYear) + " times a year"
}
