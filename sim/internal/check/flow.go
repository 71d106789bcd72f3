package check

import "time"

const (
	// burst is how much of a rate one connection may be ahead, beside one batch.
	burst = 500 * time.Millisecond
	// driftMax is more than any broker's clock runs fast.
	driftMax = 1.01
)

// Meter follows what one client is sent by one process, or sends it, under one rule.
type Meter struct {
	history *History
	client  string
	rate    float64
	// ahead is the most by which the reader was ahead of the rate at the time at, over any span
	// that begins with one of its fetches.
	ahead float64
	at    time.Duration
}

// NewMeter takes a rate in bytes a second.
func (h *History) NewMeter(client string, rate int64) *Meter {
	return &Meter{history: h, client: client, rate: float64(rate) * driftMax}
}

// Read notes a reply that has come just now, and its largest batch.
func (m *Meter) Read(sentAt time.Duration, bytes, batchBytes int) {
	now := m.history.now()
	m.ahead = max(0, m.ahead-m.over(sentAt-m.at)) + float64(bytes) - m.over(now-sentAt)
	m.at = now
	if m.rate == 0 && bytes > 0 || m.ahead > m.over(burst)+float64(batchBytes) && bytes > 0 {
		m.history.Violate(Limited, "%s is %.0f bytes ahead of a rate of %.0f, after a reply of %d whose largest batch has %d",
			m.client, m.ahead, m.rate/driftMax, bytes, batchBytes)
	}
}

// Wrote notes an ack that has come just now, with its throttle time, and all the bytes since a time.
func (m *Meter) Wrote(since, throttle time.Duration, bytes int) {
	if span := m.history.now() + throttle - since; float64(bytes) > m.over(span+burst) {
		m.history.Violate(Limited, "%s may write %d bytes in %s, at a rate of %.0f", m.client, bytes, span, m.rate/driftMax)
	}
}

func (m *Meter) over(d time.Duration) float64 { return float64(m.rate * d.Seconds()) }
