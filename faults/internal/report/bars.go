package report

import (
	"fmt"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	causesFile = "loss-by-fault.svg"
	// linearSpanMax is the most that the worst loss may exceed the least mean by on a linear axis.
	// A lost array with and without a tier differ by far more.
	linearSpanMax = 1000
)

func faultFile(name string) string { return strings.ReplaceAll(name, "_", "-") + ".svg" }

// newRowDrawing has a line for each row, with the first at the top: row i is at height -i.
func newRowDrawing(c chart, rows []Row, xLabel string) *drawing {
	p := newPlot(xLabel, "")
	var names plot.ConstantTicks
	for i, row := range rows {
		names = append(names, plot.Tick{Value: float64(-i), Label: fmt.Sprintf("%s (%d)", shortName(row), row.Number)})
	}
	p.Y.Min, p.Y.Max, p.Y.Tick.Marker, p.Y.Tick.Length = 0.4-float64(len(rows)), 0.6, names, 0
	p.Y.Padding = 6
	p.Add(grid())
	return &drawing{chart: c, plot: p, height: 50 + vg.Length(len(rows))*lineHeight}
}

// faultChart is nil if the fault's samples have no spread to show.
func (r *Report) faultChart(name string) *drawing {
	var rows []Row
	var faults []Fault
	var worst int64
	least := math.Inf(1)
	for _, row := range r.Rows {
		if f, has := row.fault(name); has {
			rows, faults, worst = append(rows, row), append(faults, f), max(worst, f.Worst)
			if f.Lossy > 0 {
				least = min(least, f.Lost.Mean)
			}
		}
	}
	if !slices.ContainsFunc(faults, func(f Fault) bool { return f.Lost.interval() != "" }) {
		return nil
	}
	p99Glyph, worstGlyph := glyph(draw.RingGlyph{}, ink, 4), glyph(draw.CircleGlyph{}, ink, 2.2)
	d := newRowDrawing(chart{File: faultFile(name), Description: faultTitle(name) + ": the mean, p99 and worst loss of each option"},
		rows, "Acknowledged records lost per "+strings.ToLower(faultTitle(name)))
	d.key = []keyEntry{
		{glyph: glyph(draw.BoxGlyph{}, sky, 6), text: "mean, reported"}, {glyph: glyph(draw.BoxGlyph{}, red, 6), text: "mean, silent"},
		{number: "—", text: "95% interval of the mean"}, {glyph: p99Glyph, text: "p99"}, {glyph: worstGlyph, text: "worst"},
	}
	d.plot.X.Min, d.plot.X.Max, d.plot.X.Tick.Marker = 0, 1.04*float64(worst), plot.TickerFunc(countTicks)
	along := func(records float64) float64 { return records }
	if float64(worst) > linearSpanMax*least {
		scale := newLogScale(&d.plot.X, []float64{least, float64(worst)}, Figure)
		along = func(records float64) float64 { return max(scale.of(records), d.plot.X.Min) }
		d.plot.X.Label.Text += " (logarithmic)"
	}
	d.plot.Add(painter(func(c draw.Canvas, place func(x, y float64) vg.Point) {
		at := func(records, y float64) vg.Point { return place(along(records), y) }
		for i, f := range faults {
			y := float64(-i)
			fill(c, sky, at(0, y-0.33), at(f.Reported, y+0.33))
			fill(c, red, at(f.Reported, y-0.33), at(f.Lost.Mean, y+0.33))
			c.StrokeLines(stroke(ink, 1), c.ClipLinesX([]vg.Point{at(f.Lost.Low, y), at(f.Lost.High, y)})...)
			c.DrawGlyph(p99Glyph, at(float64(f.P99), y))
			c.DrawGlyph(worstGlyph, at(float64(f.Worst), y))
		}
	}))
	return d
}

// countTicks marks an axis from zero in at most eight whole steps of 1, 2 or 5 times a power of ten.
func countTicks(_, most float64) (ticks []plot.Tick) {
	step := 1.0
	for i := 0; 8*step < most; i++ {
		step *= []float64{2, 2.5, 2}[i%3]
	}
	for value := 0.0; value <= most; value += step {
		ticks = append(ticks, plot.Tick{Value: value, Label: Figure(value)})
	}
	return ticks
}

// causesChart is nil unless at least two faults lose something.
func (r *Report) causesChart() *drawing {
	var losses []float64
	causes := slices.DeleteFunc(r.faultNames(), func(name string) bool {
		before := len(losses)
		for _, row := range r.Rows {
			if f, _ := row.fault(name); f.LostPerYear.Mean > 0 {
				losses = append(losses, f.LostPerYear.Mean)
			}
		}
		return len(losses) == before
	})
	if len(causes) < 2 {
		return nil
	}
	d := newRowDrawing(chart{File: causesFile, Description: "Each option's yearly loss to each fault"}, r.Rows, "Acknowledged records lost a year")
	scale := newLogScale(&d.plot.X, losses, Figure)
	shapes := []draw.GlyphDrawer{draw.CircleGlyph{}, draw.BoxGlyph{}, draw.PyramidGlyph{}}
	colours := []color.Color{blue, orange, green, red, purple, ink, grey}
	for i, name := range causes {
		style := glyph(shapes[i%len(shapes)], colours[i%len(colours)], 4)
		d.key = append(d.key, keyEntry{glyph: style, text: strings.ToLower(faultTitle(name))})
		d.plot.Add(painter(func(c draw.Canvas, at func(x, y float64) vg.Point) {
			for place, row := range r.Rows {
				if f, _ := row.fault(name); f.LostPerYear.Mean > 0 {
					c.DrawGlyph(style, at(scale.of(f.LostPerYear.Mean), float64(-place)))
				}
			}
		}))
	}
	return d
}
