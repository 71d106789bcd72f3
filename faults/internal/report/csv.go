package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// writeCSV writes a line for each row and fault.
func (r *Report) writeCSV(out io.Writer) error {
	var lines [][]string
	for _, row := range r.Rows {
		for _, f := range row.Faults {
			var header, cells []string
			for _, field := range fields(row, f, row.Number == r.Recommended) {
				header, cells = append(header, field.name), append(cells, field.value)
			}
			if len(lines) == 0 {
				lines = append(lines, header)
			}
			lines = append(lines, cells)
		}
	}
	return csv.NewWriter(out).WriteAll(lines)
}

type field struct{ name, value string }

func fields(row Row, f Fault, recommended bool) []field {
	s, rebuilding := row.Speed, ""
	var interval, latency, bandwidth string
	if t := row.Tier; t != nil {
		interval, latency, bandwidth = decimal(t.IntervalMillis), decimal(t.LatencyMillis), fmt.Sprint(t.BytesPerSecond)
	}
	if row.Rebuilding != nil {
		rebuilding = decimal(row.Rebuilding.LatencyP99Millis)
	}
	return []field{
		{"row", fmt.Sprint(row.Number)}, {"option", inert(row.Name)}, {"fault", f.Name},
		{"crashes", fmt.Sprint(f.Crashes)}, {"lossy", fmt.Sprint(f.Lossy)}, {"loss_chance_max", decimal(f.LossChanceMax)},
		{"lost_mean", decimal(f.Lost.Mean)}, {"lost_low", decimal(f.Lost.Low)}, {"lost_high", decimal(f.Lost.High)},
		{"lost_p99", fmt.Sprint(f.P99)}, {"lost_worst", fmt.Sprint(f.Worst)}, {"worst_seed", fmt.Sprint(f.WorstSeed)},
		{"reported", decimal(f.Reported)}, {"silent", decimal(f.Silent)}, {"read", decimal(f.Read)}, {"unread", decimal(f.Unread)},
		{"events_per_year", decimal(f.EventsPerYear)}, {"lost_per_year", decimal(f.LostPerYear.Mean)},
		{"all_faults_lost_per_year", decimal(row.LostPerYear.Mean)}, {"all_faults_loss_rate", decimal(row.LossRate)},
		{"keeps_up", fmt.Sprint(s.KeepsUp)}, {"records_per_second", decimal(s.RecordsPerSecond)}, {"bytes_per_second", decimal(s.BytesPerSecond)},
		{"latency_p50_ms", decimal(s.LatencyP50Millis)}, {"latency_p99_ms", decimal(s.LatencyP99Millis)},
		{"latency_worst_ms", decimal(s.LatencyWorstMillis)}, {"rebuilding_latency_p99_ms", rebuilding},
		{"syncs_per_second", decimal(s.SyncsPerSecond)}, {"cap_syncs_per_second", decimal(s.CapSyncsPerSecond)},
		{"write_amplification", decimal(s.WriteAmplification)}, {"full_stripe_share", optional(s.FullStripeShare)},
		{"hardware", row.Hardware}, {"usable_bytes", fmt.Sprint(row.UsableBytes)}, {"price", decimal(row.Price)},
		{"policy", inert(row.Policy)}, {"durability", row.Durability}, {"visibility", row.Visibility},
		{"max_exposed", row.MaxExposed}, {"io", row.IO},
		{"misses", strings.Join(row.Misses, ", ")}, {"best_trade_off", fmt.Sprint(row.BestTradeOff)}, {"recommended", fmt.Sprint(recommended)},
		{"tier_interval_ms", interval}, {"tier_latency_ms", latency}, {"tier_bytes_per_second", bandwidth}, {"puts_per_second", optional(s.PutsPerSecond)},
	}
}

// writeSamples writes a line for each simulated event.
func (r *Report) writeSamples(out io.Writer) error {
	lines := [][]string{{"row", "option", "fault", "seed", "at_seconds", "acknowledged", "lost", "reported", "silent", "read", "unread"}}
	for _, row := range r.Rows {
		for _, f := range row.Faults {
			for _, s := range f.Samples {
				cells := []string{fmt.Sprint(row.Number), inert(row.Name), f.Name, fmt.Sprint(s.Seed), decimal(s.AtSeconds)}
				for _, count := range []int64{s.Acked, s.Lost, s.Lost - s.Silent, s.Silent, s.Lost - s.Unread, s.Unread} {
					cells = append(cells, fmt.Sprint(count))
				}
				lines = append(lines, cells)
			}
		}
	}
	return csv.NewWriter(out).WriteAll(lines)
}

func decimal(value float64) string { return strconv.FormatFloat(value, 'g', 7, 64) }

func optional(value *float64) string {
	if value == nil {
		return ""
	}
	return decimal(*value)
}

// inert keeps a spreadsheet from taking a name for a formula. One that splits cells at
// semicolons ignores quotes within a line, so it could find a formula after each of those too.
func inert(text string) string {
	parts := strings.Split(visible(text), ";")
	for i, part := range parts {
		if trimmed := strings.TrimLeft(part, ` "`); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@") {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
