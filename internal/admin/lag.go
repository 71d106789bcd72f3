package admin

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Lag is what is left to read.
type Lag struct {
	// Records counts real ones: no offset in a gap, and for a view only matches.
	Records int64 `json:"records"`
	// Estimate means that a view was not scanned to its end.
	Estimate bool `json:"estimate"`
	// Seconds is the age of the oldest of them since it arrived, or in the tier by its timestamp. It is null if that could not be found.
	Seconds *float64 `json:"seconds"`
	// Place is where the oldest is read from: "memory", "disk" or "tier". For several partitions it is the
	// coldest of these. It is empty if there is nothing to read, or it could not be found.
	Place string `json:"place"`
	// Unknown counts the partitions that are left out because they are not served.
	Unknown int `json:"unknown_partitions"`
}

var coldness = map[string]int{"memory": 1, "disk": 2, "tier": 3}

func noLag() Lag { return Lag{Seconds: new(0.0)} }

func (l *Lag) add(part *inquiry.Lag) {
	if part == nil {
		l.Unknown++
		return
	}
	l.Records, l.Estimate = l.Records+part.Records, l.Estimate || part.Estimate
	if coldness[part.Place] > coldness[l.Place] {
		l.Place = part.Place
	}
	switch {
	case part.Seconds == nil && part.Records > 0:
		l.Seconds = nil
	case part.Seconds != nil && l.Seconds != nil:
		l.Seconds = new(max(*l.Seconds, *part.Seconds))
	}
}

func totalOf(parts ...*inquiry.Lag) Lag {
	total := noLag()
	for _, part := range parts {
		total.add(part)
	}
	return total
}

// lagsAt has nil for a partition that is not served.
func (s *Session) lagsAt(t *env.Task, positions []inquiry.Position) []*inquiry.Lag {
	keys, lags := make([]meta.Key, len(positions)), make([]*inquiry.Lag, len(positions))
	for i, p := range positions {
		keys[i] = p.Key
	}
	_ = s.byOwner(t, keys, func(t *env.Task, broker meta.NodeID, places []int) error {
		answer, err := s.deputy.Inquire(t, broker, inquiry.Question{Lags: pick(positions, places)})
		scatter(lags, places, answer.Lags)
		return err
	})
	return lags
}
