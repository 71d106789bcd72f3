package report

import (
	"slices"
	"strconv"
	"strings"
)

// table is what both the terminal and the page show.
type table struct {
	Title   string
	Columns []string
	Lines   []line
}

type line struct {
	Row         *Row
	Recommended bool
	Cells       []cell
}

// cell is a value, and something smaller to go with it.
type cell struct {
	Main, Aside string
	// Words means that it is not a figure, and Alarm that it should catch the eye.
	Words, Alarm bool
}

func figure(main, aside string) cell { return cell{Main: main, Aside: aside} }

// column gives one cell for each row. A column with nothing in it is left out.
type column struct {
	heading string
	cell    func(*Row) cell
}

func (r *Report) table(title string, includes func(*Row) bool, columns ...column) table {
	t := table{Title: title}
	for i := range r.Rows {
		if row := &r.Rows[i]; includes(row) {
			t.Lines = append(t.Lines, line{Row: row, Recommended: row.Number == r.Recommended})
		}
	}
	for _, c := range columns {
		if !slices.ContainsFunc(t.Lines, func(l line) bool { return c.cell(l.Row).Main != "" }) {
			continue
		}
		t.Columns = append(t.Columns, c.heading)
		for i := range t.Lines {
			t.Lines[i].Cells = append(t.Lines[i].Cells, c.cell(t.Lines[i].Row))
		}
	}
	return t
}

func everyRow(*Row) bool { return true }

func (r *Report) summaryTable() table {
	return r.table("Summary", everyRow,
		column{"Lost a year", func(row *Row) cell { return figure(perYear(row.LostPerYear, row.Faults...)) }},
		column{"Loss rate", func(row *Row) cell {
			if row.LossRate == 0 {
				return figure("none seen", "")
			}
			return figure(Figure(row.LossRate), "")
		}},
		column{"Ack p99", func(row *Row) cell { return figure(Millis(row.Speed.LatencyP99Millis), "") }},
		column{"Usable", func(row *Row) cell { return figure(Size(row.UsableBytes), "") }},
		column{"Price", func(row *Row) cell { return figure(Figure(row.Price), "") }},
		column{"Trade-off", func(row *Row) cell {
			if row.BestTradeOff {
				return cell{Main: "best", Words: true}
			}
			return cell{Words: true}
		}},
		column{"Goals", func(row *Row) cell {
			if len(row.Misses) > 0 {
				return cell{Main: "misses " + strings.Join(row.Misses, ", "), Words: true, Alarm: true}
			}
			if r.Goals == (Goals{}) {
				return cell{Words: true}
			}
			return cell{Main: "meets", Words: true}
		}},
	)
}

func (r *Report) speedTable() table {
	return r.table("Speed", everyRow,
		column{"Records/s", func(row *Row) cell {
			if s := row.Speed; !s.KeepsUp {
				return cell{Main: Figure(s.RecordsPerSecond), Aside: "CANNOT KEEP UP with " + Figure(s.OfferedRecordsPerSecond), Alarm: true}
			}
			return figure(Figure(row.Speed.RecordsPerSecond), Size(row.Speed.BytesPerSecond)+"/s")
		}},
		column{"Ack p50", func(row *Row) cell { return figure(Millis(row.Speed.LatencyP50Millis), "") }},
		column{"Ack p99", func(row *Row) cell { return figure(Millis(row.Speed.LatencyP99Millis), "") }},
		column{"Rebuilding p99", func(row *Row) cell {
			switch s := row.Rebuilding; {
			case s == nil:
				return cell{}
			case !s.KeepsUp:
				return cell{Main: Millis(s.LatencyP99Millis), Aside: "cannot keep up", Alarm: true}
			}
			return figure(Millis(row.Rebuilding.LatencyP99Millis), "")
		}},
		column{"Syncs/s", func(row *Row) cell { return figure(Figure(row.Speed.SyncsPerSecond), "") }},
		column{"By the cap", func(row *Row) cell { return figure(Figure(row.Speed.CapSyncsPerSecond), "") }},
		column{"Write amp.", func(row *Row) cell { return figure(Figure(row.Speed.WriteAmplification), "") }},
		column{"Full stripes", func(row *Row) cell {
			if row.Speed.FullStripeShare == nil {
				return cell{}
			}
			return figure(percent(*row.Speed.FullStripeShare), "")
		}},
		column{"Puts/s", func(row *Row) cell {
			if row.Speed.PutsPerSecond == nil {
				return cell{}
			}
			return figure(Figure(*row.Speed.PutsPerSecond), "")
		}},
	)
}

func (r *Report) faultTable(name string) table {
	of := func(heading string, show func(Fault) cell) column {
		return column{heading, func(row *Row) cell { f, _ := row.fault(name); return show(f) }}
	}
	mean := func(heading string, value func(Fault) float64) column {
		return of(heading, func(f Fault) cell { return figure(Figure(value(f)), "") })
	}
	return r.table(faultTitle(name), func(row *Row) bool { _, has := row.fault(name); return has },
		of("Samples", func(f Fault) cell { return figure(Count(f.Crashes), "") }),
		of("Mean lost", func(f Fault) cell { return figure(f.perEvent()) }),
		of("p99", func(f Fault) cell { return figure(Records(f.P99), "") }),
		of("Worst", func(f Fault) cell {
			if f.Lossy == 0 {
				return figure("0", "")
			}
			return figure(Records(f.Worst), "seed "+strconv.FormatUint(f.WorstSeed, 10))
		}),
		mean("Reported", func(f Fault) float64 { return f.Reported }),
		of("Silent", func(f Fault) cell { return cell{Main: Figure(f.Silent), Alarm: f.Silent > 0} }),
		mean("Read", func(f Fault) float64 { return f.Read }),
		mean("Unread", func(f Fault) float64 { return f.Unread }),
		mean("Events a year", func(f Fault) float64 { return f.EventsPerYear }),
		of("Lost a year", func(f Fault) cell { return figure(perYear(f.LostPerYear, f)) }),
	)
}

func (r *Report) settingsTable() table {
	words := func(heading string, text func(*Row) string) column {
		return column{heading, func(row *Row) cell { return cell{Main: text(row), Words: true} }}
	}
	return r.table("Settings", everyRow,
		words("Hardware", func(row *Row) string { return row.Hardware }),
		words("Policy", func(row *Row) string { return row.Policy }),
		words("Ack", func(row *Row) string { return row.Durability }),
		words("Visible", func(row *Row) string { return row.Visibility }),
		words("I/O", func(row *Row) string { return row.IO }),
		words("Cap", func(row *Row) string { return strings.ReplaceAll(row.MaxExposed, ",", ", ") }),
		words("Tier", func(row *Row) string {
			if t := row.Tier; t != nil {
				return "every " + Millis(t.IntervalMillis) + "; " + Millis(t.LatencyMillis) + ", " + Size(t.BytesPerSecond) + "/s"
			}
			return ""
		}),
	)
}
