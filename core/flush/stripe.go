package flush

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
)

// stripe writes whole, aligned stripes, which a parity array stores without reading first.
// A partial stripe goes out once it has waited for wait, or when the store needs it to. On a
// device without stripes it writes at once.
type stripe struct {
	// bytes overrides the array's stripe size.
	bytes int64
	wait  time.Duration
	sync  syncer
}

func newStripe(p *Parameters) (Policy, error) {
	policy := &stripe{bytes: p.Bytes("bytes", 0), wait: p.Duration("wait", 250*time.Millisecond), sync: newSyncer(p)}
	if policy.bytes%env.BlockBytes != 0 {
		return nil, fmt.Errorf("bytes must be a multiple of %d", env.BlockBytes)
	}
	return policy, nil
}

func (p *stripe) Decide(s Status) Decision {
	decision := Decision{Write: true}
	size := p.bytes
	if size == 0 {
		size = s.Array.StripeBytes()
	}
	if size = usableStripe(s, size); size > 0 {
		decision.wholeStripes(s, size, p.wait)
	}
	p.sync.decide(&decision, s, min(s.Cap.Age, DefaultCap().Age)/4)
	return decision
}

// usableStripe is zero for a stripe that the buffer could never hold.
func usableStripe(s Status, size int64) int64 {
	if size > s.BufferBytes || size%env.BlockBytes != 0 {
		return 0
	}
	return size
}

// wholeStripes holds back a partial stripe until it has waited for limit.
func (d *Decision) wholeStripes(s Status, size int64, limit time.Duration) {
	d.Write = true
	if !d.due(s.Buffered, s.Now, limit) {
		d.Align = size
	}
}
