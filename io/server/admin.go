package server

import (
	"context"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/io/web"
)

// admin carries the admin port's questions to the loop.
type admin struct{ server *Server }

func (a admin) Ready() bool { return a.server.ready.Load() }

func (a admin) Losses(ctx context.Context) ([]core.Loss, error) {
	return ask(ctx, a, a.server.node.Losses)
}

func (a admin) Status(ctx context.Context) (core.Status, error) {
	return ask(ctx, a, a.server.node.Status)
}

func (a admin) Release(ctx context.Context, directory string) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.Release(directory, done) })
}

func ask[T any](ctx context.Context, a admin, question func() T) (none T, err error) {
	var answer T
	if err := a.whileReady(ctx, func(done func(error)) { answer = question(); done(nil) }); err != nil {
		return none, err
	}
	return answer, nil
}

func (a admin) whileReady(ctx context.Context, start func(done func(error))) error {
	return a.server.await(ctx, func(done func(error)) {
		if a.Ready() {
			start(done)
		} else {
			done(web.ErrNotReady)
		}
	})
}
