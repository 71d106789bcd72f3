package main

import (
	"fmt"
	"strings"
)

// finding is a row with what was measured.
type finding struct {
	Trial  string     `json:"trial"`
	Figure figureName `json:"figure"`
	Of     string     `json:"of"`
	Value  *spread    `json:"value"`

	Against      string  `json:"against,omitempty"`
	AgainstValue *spread `json:"against_value,omitempty"`
	Ratio        float64 `json:"ratio,omitempty"`

	Targets []verdict `json:"targets,omitempty"`
}

type verdict struct {
	Target string `json:"target"`
	Met    bool   `json:"met"`
}

// judge counts a target as missed if a figure that it needs was not measured.
func (t trial) judge(runs map[string][]*result) (findings []finding) {
	for _, r := range t.rows {
		f := finding{Trial: t.name, Figure: r.figure, Of: r.of, Value: spreadOf(runs[r.of], r.figure),
			Against: r.against, AgainstValue: spreadOf(runs[r.against], r.figure)}
		if f.Value != nil && f.AgainstValue != nil {
			f.Ratio = ratio(f.Value.Median, f.AgainstValue.Median)
		}
		for _, g := range r.goals {
			known := f.Value != nil && (g.subject == ofValue || f.Ratio > 0)
			f.Targets = append(f.Targets, verdict{g.String(), known && g.isMetBy(f.Value.Median, f.Ratio)})
		}
		findings = append(findings, f)
	}
	return findings
}

const markdownHead = "| Workload | Figure | Sluice | Against | Ratio | Target |\n|---|---|---|---|---|---|\n"

func markdown(title string, findings []finding) string {
	var text strings.Builder
	for _, f := range findings {
		var quotient string
		if f.Ratio > 0 {
			quotient = rounded(f.Ratio)
		}
		var targets []string
		for _, v := range f.Targets {
			targets = append(targets, v.Target+map[bool]string{true: ": met", false: ": **missed**"}[v.Met])
		}
		fmt.Fprintf(&text, "| %s | %s | %s | %s | %s | %s |\n",
			title, f.Figure, f.Value.labelled(f.Of), f.AgainstValue.labelled(f.Against), quotient, strings.Join(targets, "; "))
		title = ""
	}
	return text.String()
}

func (s *spread) labelled(name string) string {
	if s == nil {
		return ""
	}
	median, extent := s.cells()
	if name == sluiceName {
		return fmt.Sprintf("%s (%s)", median, extent)
	}
	return fmt.Sprintf("%s: %s (%s)", name, median, extent)
}
