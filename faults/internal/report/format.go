package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Figure gives a measured number to three significant digits, as in 0.0123, 45.6 and 78,900.
func Figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', 2, 64), 64)
	switch {
	case rounded != 0 && rounded < 1e-4 || rounded >= 1e12:
		return strings.NewReplacer("e-0", "e-", "e+0", "e", "e+", "e").Replace(strconv.FormatFloat(rounded, 'g', 3, 64))
	case rounded >= 1e9:
		return Figure(rounded/1e9) + " billion"
	case rounded >= 1e6:
		return Figure(rounded/1e6) + " million"
	case rounded >= 1000:
		return Count(int64(rounded))
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count gives a whole number exactly, with commas between thousands.
func Count[N int | int64](count N) string {
	text := strconv.FormatInt(int64(count), 10)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// Records gives a loss exactly while that can be held against a cap, and roughly from a million on.
func Records(count int64) string {
	if count >= 1e6 {
		return Figure(float64(count))
	}
	return Count(count)
}

// Millis gives a latency with its unit.
func Millis(millis float64) string {
	if millis >= 1000 {
		return Figure(millis/1000) + " s"
	}
	return Figure(millis) + " ms"
}

// Size gives bytes in the decimal units in which drives are sold.
func Size[N int64 | float64](bytes N) string {
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	step := min(int(math.Log10(max(float64(bytes), 1))/3+1e-9), len(units)-1)
	return Figure(float64(bytes)/math.Pow(1000, float64(step))) + " " + units[step]
}

func percent(share float64) string { return Figure(100*share) + "%" }

func (e Estimate) interval() string {
	if low, high := Figure(e.Low), Figure(e.High); low != high {
		return low + " to " + high
	}
	return ""
}

// perEvent is the mean loss, and what is known around it: an interval, or for zero a bound.
func (f Fault) perEvent() (mean, around string) {
	if f.Lossy == 0 {
		return "0", "chance < " + percent(f.LossChanceMax)
	}
	return Figure(f.Lost.Mean), f.Lost.interval()
}

// perYear is like perEvent, for one fault or for all those of a row.
func perYear(lost Estimate, faults ...Fault) (mean, around string) {
	if lost.Mean > 0 {
		return Figure(lost.Mean), lost.interval()
	}
	var events float64
	for _, f := range faults {
		events += f.EventsPerYear * f.LossChanceMax
	}
	return "0", "< " + Figure(events) + " lossy events"
}

func bracket(main, aside string) string {
	if aside == "" {
		return main
	}
	return main + " (" + aside + ")"
}

func faultTitle(name string) string {
	text := strings.ReplaceAll(name, "_", " ")
	return strings.ToUpper(text[:1]) + text[1:]
}

// faultNames lists every fault that some row has.
func (r *Report) faultNames() (names []string) {
	for _, known := range meanings {
		if slices.ContainsFunc(r.Rows, func(row Row) bool { _, has := row.fault(known.name); return has }) {
			names = append(names, known.name)
		}
	}
	return names
}

func (r Row) fault(name string) (Fault, bool) {
	at := slices.IndexFunc(r.Faults, func(f Fault) bool { return f.Name == name })
	if at < 0 {
		return Fault{}, false
	}
	return r.Faults[at], true
}

// List joins phrases as a sentence does.
func List(phrases []string) string {
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], ", ") + " and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

// String is empty without goals.
func (g Goals) String() string {
	var goals []string
	if g.LostPerYear != nil {
		goals = append(goals, fmt.Sprintf("at most %s records lost a year", Figure(*g.LostPerYear)))
	}
	if g.LostPerCrash != nil {
		goals = append(goals, fmt.Sprintf("at most %s records lost in any crash", Count(int64(*g.LostPerCrash))))
	}
	if g.LatencyP99Millis != nil {
		goals = append(goals, "99% of acks within "+Millis(*g.LatencyP99Millis))
	}
	return List(goals)
}

// visible replaces what a terminal would obey, or an SVG file may not hold.
func visible(text string) string {
	return strings.Map(func(character rune) rune {
		if strconv.IsGraphic(character) {
			return character
		}
		return '\ufffd'
	}, text)
}
