package check

import (
	"slices"
	"time"
)

// Share is a partition as the consumer protocol names it.
type Share struct {
	Topic [16]byte
	Index int32
}

// Claim is what one member of a group under the consumer protocol has been told that it owns.
type Claim struct {
	member string
	// Shares is what it reads. Only the History changes it.
	Shares []Share
	// until is the end of the session that its last answered heartbeat began.
	until time.Duration
	// restores counts those before that. One takes a group back to what the bucket has.
	restores int
}

// Claimant returns the claim of a new client, which is to nothing.
func (h *History) Claimant(g *Group, member string) *Claim {
	g.claims = append(g.claims, &Claim{member: member})
	return g.claims[len(g.claims)-1]
}

// Confirmed takes the answer to a heartbeat, and the assignment if it had one. A member goes on
// reading what that leaves out until it has Released it.
func (h *History) Confirmed(g *Group, claim *Claim, sentAt, session time.Duration, assigned []Share) {
	claim.until, claim.restores = sentAt+session-session/driftShare, h.Generation()
	for _, share := range assigned {
		if !slices.Contains(claim.Shares, share) {
			claim.Shares = append(claim.Shares, share)
		}
	}
	for _, other := range g.claims {
		if other == claim || !h.holds(claim) || !h.holds(other) {
			continue
		}
		for _, share := range claim.Shares {
			if slices.Contains(other.Shares, share) {
				h.Violate(Owned, "group %s has given partition %d of topic %x to %s, while %s owns it until %s",
					g.name, share.Index, share.Topic, claim.member, other.member, other.until)
			}
		}
	}
}

// Released notes that a member reads nothing any more but what it has kept.
func (h *History) Released(claim *Claim, kept []Share) {
	claim.Shares = slices.DeleteFunc(claim.Shares, func(share Share) bool { return !slices.Contains(kept, share) })
}

func (h *History) holds(claim *Claim) bool {
	return h.now() < claim.until && claim.restores == h.Generation()
}

// Settled reports whether each of the shares has an owner, and if even is set whether no member
// has two more than another.
func (h *History) Settled(g *Group, shares []Share, even bool) bool {
	var counts []int
	for _, claim := range g.claims {
		if !h.holds(claim) {
			return false
		}
		counts = append(counts, len(claim.Shares))
		shares = slices.DeleteFunc(slices.Clone(shares), func(share Share) bool { return slices.Contains(claim.Shares, share) })
	}
	return len(shares) == 0 && (!even || slices.Max(counts)-slices.Min(counts) <= 1)
}
