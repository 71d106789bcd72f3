package kafka

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// plan is one item of an admin request: a command for the master, or why there is none.
type plan struct {
	command meta.Command
	result  meta.Result
	err     error
}

// carryOut proposes all the plans that have no error together, so that they share one sync.
func (s *Server) carryOut(t *env.Task, plans []plan) {
	t.Wait(func(wake func()) {
		left := 1
		done := func() {
			if left--; left == 0 {
				wake()
			}
		}
		for i := range plans {
			if p := &plans[i]; p.err == nil {
				left++
				s.master.Propose(p.command, func(result meta.Result, err error) {
					p.result, p.err = result, err
					done()
				})
			}
		}
		done()
	})
}
