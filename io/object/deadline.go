package object

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// pace is the least that a request must achieve. It starts with the time of patience and earns
// more for each byte that it moves, but never has more than patience in hand. So its deadline
// grows with its size, and a body that stalls or trickles is caught however large it is.
type pace struct {
	patience          time.Duration
	bytesPerSecondMin int
}

var usualPace = pace{patience: 30 * time.Second, bytesPerSecondMin: 32 << 10}

// deadline holds one request to a pace.
type deadline struct {
	pace   pace
	cancel context.CancelCauseFunc
	timer  *time.Timer

	mu sync.Mutex
	at time.Time
}

func (p pace) begin(parent context.Context) (context.Context, *deadline) {
	ctx, cancel := context.WithCancelCause(parent)
	expire := func() {
		cancel(fmt.Errorf("timed out: the store was silent for %v, or slower than %d KiB/s; check it and the network",
			p.patience, p.bytesPerSecondMin>>10))
	}
	return ctx, &deadline{pace: p, cancel: cancel, at: time.Now().Add(p.patience), timer: time.AfterFunc(p.patience, expire)}
}

func (d *deadline) moved(bytes int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	earned := time.Duration(bytes) * time.Second / time.Duration(d.pace.bytesPerSecondMin)
	left := min(d.at.Sub(now)+earned, d.pace.patience)
	d.at = now.Add(left)
	d.timer.Reset(left)
}

func (d *deadline) stop() {
	d.timer.Stop()
	d.cancel(nil)
}
