package main

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/cmd/internal/terminal"
)

// summary is what compare prints.
type summary struct {
	Figures []comparedFigure `json:"figures"`
	Sluice  []*result        `json:"sluice_runs"`
	Kafka   []*result        `json:"kafka_runs"`
}

type comparedFigure struct {
	Name   figureName `json:"name"`
	Sluice *spread    `json:"sluice"`
	Kafka  *spread    `json:"kafka,omitempty"`
	// Ratio is Sluice's median over Kafka's.
	Ratio float64 `json:"ratio,omitempty"`
}

type spread struct {
	Median float64 `json:"median"`
	Min    float64 `json:"min"`
	Max    float64 `json:"max"`
}

func summarise(sluice, kafka []*result) *summary {
	s := &summary{Sluice: sluice, Kafka: kafka}
	for _, figure := range sluice[0].figures() {
		compared := comparedFigure{Name: figure.name, Sluice: spreadOf(sluice, figure.name), Kafka: spreadOf(kafka, figure.name)}
		if compared.Kafka != nil {
			compared.Ratio = ratio(compared.Sluice.Median, compared.Kafka.Median)
		}
		s.Figures = append(s.Figures, compared)
	}
	return s
}

// spreadOf is nil if no run has the figure.
func spreadOf(runs []*result, name figureName) *spread {
	var values []float64
	for _, run := range runs {
		for _, figure := range run.figures() {
			if figure.name == name {
				values = append(values, figure.value)
			}
		}
	}
	count := len(values)
	if count == 0 {
		return nil
	}
	slices.Sort(values)
	return &spread{(values[(count-1)/2] + values[count/2]) / 2, values[0], values[count-1]}
}

func (s *spread) cells() (median, extent string) {
	if s == nil {
		return "", ""
	}
	return rounded(s.Median), fmt.Sprintf("%s to %s", rounded(s.Min), rounded(s.Max))
}

func (s *summary) table() *terminal.Table {
	table := terminal.NewTable(fmt.Sprintf("MEDIAN OF %d", len(s.Sluice)), "SLUICE", "SPREAD", "KAFKA", "SPREAD", "SLUICE/KAFKA")
	for _, figure := range s.Figures {
		sluice, sluiceExtent := figure.Sluice.cells()
		kafka, kafkaExtent := figure.Kafka.cells()
		ratio := ""
		if figure.Ratio > 0 {
			ratio = rounded(figure.Ratio)
		}
		table.Row(figure.Name, sluice, sluiceExtent, kafka, kafkaExtent, ratio)
	}
	return table
}
