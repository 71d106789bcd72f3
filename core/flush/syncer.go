package flush

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// syncer asks for a sync after a pause, or sooner once a share of the cap is unsynced.
type syncer struct {
	fill float64
	// asked is what was unsynced when it last asked for all of it to be written and synced.
	asked Load
}

func newSyncer(p *Parameters) syncer { return syncer{fill: p.Fraction("fill", 0.4)} }

func (y *syncer) decide(d *Decision, s Status, pause time.Duration) {
	// That sync begins only after a write. Asking again meanwhile would put a second behind it.
	if s.Syncing || s.Unsynced.Bytes == 0 || s.Unsynced.Since != y.asked.Since {
		y.asked = Load{}
	}
	if s.Syncing || s.Unsynced.Bytes == 0 || y.asked.Bytes > 0 {
		return
	}
	filled := float64(s.Unsynced.Records) >= y.fill*float64(s.Cap.Records) || float64(s.Unsynced.Bytes) >= y.fill*float64(s.Cap.Bytes)
	if d.Sync = filled || d.due(s.Unsynced, s.Now, pause); d.Sync && d.Align == 0 {
		y.asked = s.Unsynced
	}
}

// due reports whether load has waited for limit, and if not, sets the timer for then.
func (d *Decision) due(load Load, now env.Instant, limit time.Duration) bool {
	if load.Bytes == 0 {
		return false
	}
	left := limit - load.Age(now)
	if left > 0 && (d.Wake == 0 || left < d.Wake) {
		d.Wake = left
	}
	return left <= 0
}
