package contract

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Workers tests an env.Workers. Run it with the race detector too.
func Workers(t *testing.T, setup func(*testing.T) (Loop, env.Workers)) {
	keep(t, setup, []promise[env.Workers]{
		{"DoneFollowsItsWorkHoweverMuchIsQueued", doneFollowsItsWorkHoweverMuchIsQueued},
		{"DoneMaySubmitMoreWork", doneMaySubmitMoreWork},
	})
}

func doneFollowsItsWorkHoweverMuchIsQueued(s *story, workers env.Workers) {
	runs := make([]int, 500)
	var outcomes []*outcome[struct{}]
	for i := range runs {
		outcomes = append(outcomes, s.launch(func(done func(error)) {
			workers.Run(func() { runs[i]++ }, func() {
				assert.Equal(s, 1, runs[i], "work runs once, before done")
				done(nil)
			})
		}))
	}
	for _, o := range outcomes {
		o.must(s)
	}
}

func doneMaySubmitMoreWork(s *story, workers env.Workers) {
	steps := 0
	for range 100 {
		s.do(func(done func(error)) { workers.Run(func() { steps++ }, func() { done(nil) }) })
	}
	require.Equal(s, 100, steps)
}
