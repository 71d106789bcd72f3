package flow

import (
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// headroom lets a broker's clients vary a little without its claim having to.
	headroom = 1.25
	// calmTicks is how long a claim must be too large before it is lowered.
	calmTicks = 3
)

var markRateDivided = cover.New("flow: brokers divide a rate")

// claim is how much of a shared rate this broker wants, in parts. It tells the others through the
// master, and only when that changes. They all divide the rate by the same claims.
type claim struct {
	parts int
	// calm counts the ticks in a row at which need was the most that was needed, and less than parts.
	calm, need int
	// edition is that of the claims by which the rate was last divided.
	edition uint64
}

// share comes before each use of the rate. A broker that begins to use it claims all of it.
func (r *rate) share() {
	c := r.control
	if r.claim.parts == 0 {
		r.claim = claim{parts: meta.RateParts}
		c.reportSoon()
	}
	if r.claim.edition != c.state.ClaimsEdition {
		r.divide()
	}
}

// divide goes by this broker's claim as the others know it, or the shares would not add up.
func (r *rate) divide() {
	c := r.control
	own, others := meta.RateParts, []int(nil)
	for _, claim := range c.state.Claims {
		switch {
		case claim.Rule != r.rule.Serial || claim.Write != r.write:
		case claim.Node == c.config.Node:
			own = claim.Parts
		case c.master.State().Broker(claim.Node).Alive():
			markRateDivided.Hit()
			others = append(others, claim.Parts)
		}
	}
	r.claim.edition = c.state.ClaimsEdition
	r.shared.setRate(float64(r.bytes)*fairShare(own, others), c.env.Clock.Now())
}

// fairShare meets the small claims, and gives the large ones equal shares of the rest. What nobody
// claims is spread over all.
func fairShare(own int, others []int) float64 {
	claims := append(slices.Clone(others), own)
	slices.Sort(claims)
	left := float64(meta.RateParts)
	for i, parts := range claims {
		if level := left / float64(len(claims)-i); float64(parts) > level {
			return min(float64(own), level) / meta.RateParts
		}
		left -= float64(parts)
	}
	return (float64(own) + left/float64(len(claims))) / meta.RateParts
}

// reconsider doubles a claim that kept clients waiting, and lowers one that has been too large.
func (r *rate) reconsider(elapsed time.Duration) {
	b, claim := r.shared, &r.claim
	if claim.parts == 0 {
		return
	}
	used := float64(b.used) / (float64(r.bytes) * elapsed.Seconds())
	need := int(math.Ceil(min(used*headroom, 1) * meta.RateParts))
	switch b.earn(r.control.env.Clock.Now()); {
	case b.contended:
		need = min(max(need, 2*claim.parts), meta.RateParts)
	case b.used == 0 && b.earned < b.promised:
		need = claim.parts // It is still paying for what was taken earlier.
	}
	b.used, b.contended = 0, false
	claim.calm, claim.need = claim.calm+1, max(claim.need, need)
	if need >= claim.parts || claim.calm == calmTicks {
		claim.parts, claim.calm, claim.need = claim.need, 0, 0
	}
	r.divide() // A broker that has died keeps its claims, but they no longer count.
}

// newClaims gives nil if the master has them as they are.
func (c *Control) newClaims() *[]meta.Claim {
	claims := []meta.Claim{}
	c.derive()
	for _, r := range c.rules {
		for _, rate := range r.rates() {
			if rate.claim.parts > 0 && c.master.State().Clustered() {
				claims = append(claims, meta.Claim{Node: c.config.Node, Rule: r.Serial, Write: rate.write, Parts: rate.claim.parts})
			}
		}
	}
	known := slices.DeleteFunc(slices.Clone(c.state.Claims), func(claim meta.Claim) bool { return claim.Node != c.config.Node })
	if slices.Equal(claims, known) {
		return nil
	}
	return &claims
}
