package secure

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const complaintsMax, complaintPeriod = 10, time.Minute

// Complaints logs what anybody can cause, so it writes only a few lines a minute.
type Complaints struct {
	Log *slog.Logger

	mu             sync.Mutex
	since          time.Time
	count, skipped int
}

// Warn writes a line, or counts it towards the next.
func (c *Complaints) Warn(message string, attributes ...slog.Attr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.since) >= complaintPeriod {
		c.since, c.count = time.Now(), 0
	}
	if c.count++; c.count > complaintsMax {
		c.skipped++
		return
	}
	if c.skipped > 0 {
		attributes, c.skipped = append(attributes, slog.Int("not_logged_before", c.skipped)), 0
	}
	c.Log.LogAttrs(context.Background(), slog.LevelWarn, message, attributes...)
}
