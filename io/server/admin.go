package server

import (
	"context"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/io/internal/web"
)

// admin carries the admin port's work to the loop.
type admin struct{ server *Server }

func (a admin) Ready() bool { return a.server.ready.Load() }

func (a admin) Run(ctx context.Context, start func(*cluster.Node, func(error))) error {
	return a.whileReady(ctx, func(done func(error)) { start(a.server.node, done) })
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

func (a admin) AddDirectory(ctx context.Context, directory string) error {
	if !a.Ready() {
		return web.ErrNotReady
	}
	// Once begun it is seen through, or the node could be left using a directory that has been closed.
	return a.server.addDirectory(context.WithoutCancel(ctx), directory)
}

// request has run start an operation on the loop, and gives its value.
func request[T any](ctx context.Context, run func(context.Context, func(func(error))) error, start func(done func(T, error))) (none T, err error) {
	var answer T
	if err := run(ctx, func(done func(error)) { start(func(value T, err error) { answer = value; done(err) }) }); err != nil {
		return none, err
	}
	return answer, nil
}
