package report

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

const (
	chartWidth vg.Length = 795
	lineHeight vg.Length = 16
	// keyWidth is the room to the right of a plot for its key.
	keyWidth vg.Length = 215
	// nameRunesMax keeps a long name from squeezing a plot.
	nameRunesMax = 36
)

// The colours can be told apart with the common kinds of colour blindness.
var (
	ink    = color.RGBA{0x1c, 0x24, 0x30, 0xff}
	grey   = color.RGBA{0x8a, 0x94, 0xa3, 0xff}
	rule   = color.RGBA{0xe6, 0xe9, 0xee, 0xff}
	blue   = color.RGBA{0x00, 0x72, 0xb2, 0xff}
	sky    = color.RGBA{0x8f, 0xc7, 0xea, 0xff}
	red    = color.RGBA{0xd5, 0x5e, 0x00, 0xff}
	green  = color.RGBA{0x00, 0x9e, 0x73, 0xff}
	mint   = color.RGBA{0xd9, 0xf0, 0xe2, 0xff}
	orange = color.RGBA{0xe6, 0x9f, 0x00, 0xff}
	purple = color.RGBA{0xcc, 0x79, 0xa7, 0xff}
)

type chart struct {
	File, Description string
	svg               []byte
}

// drawing is a chart before it is rendered.
type drawing struct {
	chart
	plot   *plot.Plot
	height vg.Length
	key    []keyEntry
}

// keyEntry is a line of a key. It has a glyph, or a number in its place, or neither.
type keyEntry struct {
	glyph        draw.GlyphStyle
	number, text string
}

func (r *Report) charts() (charts []*chart, err error) {
	drawings := []*drawing{r.tradeOffChart(), r.causesChart()}
	for _, name := range r.faultNames() {
		drawings = append(drawings, r.faultChart(name))
	}
	for _, d := range slices.DeleteFunc(drawings, func(d *drawing) bool { return d == nil }) {
		if err := d.render(); err != nil {
			return nil, fmt.Errorf("draw %s: %w", d.File, err)
		}
		charts = append(charts, &d.chart)
	}
	return charts, nil
}

func newPlot(xLabel, yLabel string) *plot.Plot {
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10), sans(9.5)
		axis.Label.TextStyle.Color, axis.Tick.Label.Color = ink, ink
		axis.Color, axis.Tick.Color = grey, grey
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 6, 4
	}
	return p
}

func grid() *plotter.Grid {
	lines := plotter.NewGrid()
	lines.Vertical, lines.Horizontal = stroke(rule, 0.6), stroke(rule, 0.6)
	return lines
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func lettering(align text.XAlignment) text.Style {
	return text.Style{Color: ink, Font: sans(9.5), XAlign: align, YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

func stroke(colour color.Color, width vg.Length) draw.LineStyle {
	return draw.LineStyle{Color: colour, Width: width}
}

func glyph(shape draw.GlyphDrawer, colour color.Color, radius vg.Length) draw.GlyphStyle {
	return draw.GlyphStyle{Shape: shape, Color: colour, Radius: radius}
}

func (d *drawing) render() error {
	height := max(d.height, vg.Length(len(d.key)+1)*lineHeight)
	canvas := vgsvg.New(chartWidth, height)
	whole := draw.New(canvas)
	fill(whole, color.White, whole.Min, whole.Max)
	d.plot.Draw(draw.Crop(whole, 2, -keyWidth, 4, -6))
	for i, entry := range d.key {
		at := vg.Point{X: chartWidth - keyWidth + 24, Y: height - vg.Length(i+1)*lineHeight}
		if entry.glyph.Shape != nil {
			whole.DrawGlyph(entry.glyph, at)
		}
		whole.FillText(lettering(text.XCenter), at, entry.number)
		whole.FillText(lettering(text.XLeft), at.Add(vg.Point{X: 12}), entry.text)
	}
	var svg bytes.Buffer
	_, err := canvas.WriteTo(&svg)
	// Few machines have Liberation Sans. These two have its widths.
	d.svg = bytes.ReplaceAll(svg.Bytes(), []byte("font-family:Liberation Sans;"), []byte("font-family:Liberation Sans,Arial,Helvetica,sans-serif;"))
	return err
}

// painter draws in a plot's data area, given where a pair of values lies.
type painter func(c draw.Canvas, at func(x, y float64) vg.Point)

func (paint painter) Plot(c draw.Canvas, p *plot.Plot) {
	toX, toY := p.Transforms(&c)
	paint(c, func(x, y float64) vg.Point { return vg.Point{X: toX(x), Y: toY(y)} })
}

func fill(c draw.Canvas, colour color.Color, from, to vg.Point) {
	c.FillPolygon(colour, []vg.Point{from, {X: to.X, Y: from.Y}, to, {X: from.X, Y: to.Y}})
}

func shortName(row Row) string {
	name := []rune(visible(row.Name))
	if len(name) > nameRunesMax {
		return string(name[:nameRunesMax-1]) + "…"
	}
	return string(name)
}

// logScale is a logarithmic axis with a place of its own for zero, below the least value.
type logScale struct{ zero float64 }

func newLogScale(axis *plot.Axis, values []float64, label func(float64) string) logScale {
	positive := slices.DeleteFunc(slices.Clone(values), func(value float64) bool { return value <= 0 })
	hasZero := len(positive) < len(values)
	if len(positive) == 0 {
		positive = []float64{1}
	}
	low, high := math.Floor(math.Log10(slices.Min(positive))-0.05), math.Ceil(math.Log10(slices.Max(positive))+0.05)
	step := math.Ceil((high - low) / 7)
	var ticks plot.ConstantTicks
	for power := low; power <= high; power += step {
		ticks = append(ticks, plot.Tick{Value: power, Label: label(math.Pow(10, power))})
		if high-low <= 3 && power < high {
			ticks = append(ticks, plot.Tick{Value: power + math.Log10(3), Label: label(3 * math.Pow(10, power))})
		}
	}
	scale := logScale{zero: low - (high-low)/6}
	axis.Min, axis.Max = low, high
	if hasZero {
		ticks = append(ticks, plot.Tick{Value: scale.zero, Label: "none seen"})
		axis.Min = scale.zero - (high-low)/12
	}
	axis.Tick.Marker = ticks
	return scale
}

func (s logScale) of(value float64) float64 {
	if value <= 0 {
		return s.zero
	}
	return math.Log10(value)
}
