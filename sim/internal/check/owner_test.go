package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAPartitionPassesOnOnlyOnceItIsReleasedOrASessionHasEnded(t *testing.T) {
	const session = 10 * time.Second
	shares := []Share{{Index: 1}}
	for name, story := range map[string]struct {
		between  func(s *tale, first *Claim)
		violates bool
	}{
		"still read":        {func(*tale, *Claim) {}, true},
		"only asked for":    {func(s *tale, first *Claim) { s.Confirmed(s.Group("g"), first, s.clock, session, []Share{}) }, true},
		"released":          {func(s *tale, first *Claim) { s.Released(first, nil) }, false},
		"its session ended": {func(s *tale, _ *Claim) { s.clock += session }, false},
	} {
		s := newTale()
		g := s.Group("g")
		first, second := s.Claimant(g, "ann"), s.Claimant(g, "bob")
		s.Confirmed(g, first, s.tick(), session, shares)
		require.False(t, s.Settled(g, shares, true), "a member has yet to join")
		story.between(s, first)
		s.Confirmed(g, second, s.tick(), session, shares)
		require.Equal(t, story.violates, len(s.Verdict()) == 1 && s.Verdict()[0].Check == Owned, name)
	}
}
