package tier

import "github.com/sluice/sluice/internal/measure"

// Measure describes the uploads without reading anything.
func (tier *Tier) Measure() measure.Tier {
	m := measure.Tier{Fenced: tier.err != nil, Interval: tier.Interval, Backlog: tier.partitions.Backlog(), Requests: tier.Bucket.Requests()}
	if err := tier.Err(); err != nil {
		m.Problem = err.Error()
	}
	return m
}
