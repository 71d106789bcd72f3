package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	tradeOffFile = "loss-against-latency.svg"
	// keyRowsMax is how many rows the key names. The table below the chart has them all.
	keyRowsMax = 20
)

var (
	bestGlyph        = glyph(draw.CircleGlyph{}, blue, 4.5)
	otherGlyph       = glyph(draw.CircleGlyph{}, grey, 3.5)
	behindGlyph      = glyph(draw.PyramidGlyph{}, red, 4.5)
	recommendedGlyph = glyph(draw.RingGlyph{}, ink, 7.5)
)

// tradeOff places each row by its p99 latency and its yearly loss.
type tradeOff struct {
	*Report
	x, y logScale
}

func (r *Report) tradeOffChart() *drawing {
	var latencies, losses []float64
	for _, row := range r.Rows {
		latencies, losses = append(latencies, row.Speed.LatencyP99Millis), append(losses, row.LostPerYear.Mean)
	}
	if goal := r.Goals.LatencyP99Millis; goal != nil {
		latencies = append(latencies, *goal)
	}
	if goal := r.Goals.LostPerYear; goal != nil {
		losses = append(losses, *goal)
	}
	p := newPlot("Ack latency, p99", "Acknowledged records lost a year")
	t := tradeOff{r, newLogScale(&p.X, latencies, Millis), newLogScale(&p.Y, losses, Figure)}
	p.Add(painter(t.paintGoals), grid(), painter(t.paintFrontier), painter(t.paintRows), painter(t.paintNumbers))
	return &drawing{chart: chart{File: tradeOffFile, Description: "Each option's yearly loss against its p99 ack latency"},
		plot: p, height: 300, key: t.key()}
}

func (t tradeOff) hasGoalArea() bool {
	return t.Goals.LatencyP99Millis != nil || t.Goals.LostPerYear != nil
}

func (t tradeOff) key() []keyEntry {
	key := []keyEntry{{glyph: bestGlyph, text: "best trade-off"}}
	if slices.ContainsFunc(t.Rows, func(row Row) bool { return !row.Speed.KeepsUp }) {
		key = append(key, keyEntry{glyph: behindGlyph, text: "cannot keep up"})
	}
	if t.Recommended > 0 {
		key = append(key, keyEntry{glyph: recommendedGlyph, text: "recommended"})
	}
	if t.hasGoalArea() {
		key = append(key, keyEntry{glyph: glyph(draw.BoxGlyph{}, mint, 7), text: "within the goals on these axes"})
	}
	if len(t.Rows) <= keyRowsMax {
		key = append(key, keyEntry{})
		for _, row := range t.Rows {
			key = append(key, keyEntry{number: strconv.Itoa(row.Number), text: shortName(row)})
		}
	}
	return key
}

func (t tradeOff) place(row Row) (x, y float64) {
	return t.x.of(row.Speed.LatencyP99Millis), t.y.of(row.LostPerYear.Mean)
}

func (t tradeOff) paintGoals(c draw.Canvas, at func(x, y float64) vg.Point) {
	corner := c.Max
	if goal := t.Goals.LatencyP99Millis; goal != nil {
		corner.X = at(t.x.of(*goal), 0).X
	}
	if goal := t.Goals.LostPerYear; goal != nil {
		corner.Y = at(0, t.y.of(*goal)).Y
	}
	if t.hasGoalArea() {
		fill(c, mint, c.Min, corner)
	}
}

func (t tradeOff) paintFrontier(c draw.Canvas, at func(x, y float64) vg.Point) {
	var points []vg.Point
	for _, row := range t.Rows {
		if row.BestTradeOff {
			points = append(points, at(t.place(row)))
		}
	}
	slices.SortFunc(points, func(a, b vg.Point) int { return cmp.Compare(a.X, b.X) })
	for i := 1; i < len(points); i++ {
		c.StrokeLines(stroke(sky, 1.2), []vg.Point{points[i-1], {X: points[i].X, Y: points[i-1].Y}, points[i]})
	}
}

func (t tradeOff) paintRows(c draw.Canvas, at func(x, y float64) vg.Point) {
	for _, row := range t.Rows {
		x, y := t.place(row)
		style := otherGlyph
		if row.BestTradeOff {
			style = bestGlyph
		} else if !row.Speed.KeepsUp {
			style = behindGlyph
		}
		interval := []vg.Point{at(x, t.y.of(row.LostPerYear.Low)), at(x, t.y.of(row.LostPerYear.High))}
		c.StrokeLines(stroke(style.Color, 1), c.ClipLinesY(interval)...)
		c.DrawGlyph(style, at(x, y))
		if row.Number == t.Recommended {
			c.DrawGlyph(recommendedGlyph, at(x, y))
		}
	}
}

// paintNumbers gives points that nearly coincide one label, so that none hides another.
func (t tradeOff) paintNumbers(c draw.Canvas, at func(x, y float64) vg.Point) {
	type label struct {
		vg.Point
		text string
	}
	rows := slices.Clone(t.Rows)
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Speed.LatencyP99Millis, b.Speed.LatencyP99Millis) })
	var labels []label
	style := lettering(text.XLeft)
	for _, row := range rows {
		point, number := at(t.place(row)), strconv.Itoa(row.Number)
		near := slices.IndexFunc(labels, func(l label) bool {
			return math.Abs(float64(l.Y-point.Y)) < 8 && point.X-l.X < style.Width(l.text)+15
		})
		if near < 0 {
			labels = append(labels, label{point, number})
		} else {
			labels[near].X, labels[near].text = point.X, labels[near].text+", "+number
		}
	}
	for _, l := range labels {
		c.FillText(style, l.Add(vg.Point{X: 8, Y: 8}), l.text)
	}
}
