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
		gather(plans, func(p plan, done func(plan)) {
			if p.err != nil {
				done(p)
				return
			}
			s.master.Propose(p.command, func(result meta.Result, err error) { done(plan{p.command, result, err}) })
		}, func(outcomes []plan) {
			copy(plans, outcomes)
			wake()
		})
	})
}
