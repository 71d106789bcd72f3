package server

import (
	"context"

	"github.com/sluice/sluice/cluster"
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

func (a admin) AddDirectory(ctx context.Context, directory string) error {
	if !a.Ready() {
		return web.ErrNotReady
	}
	// Once begun it is seen through, or the node could be left using a directory that has been closed.
	return a.server.addDirectory(context.WithoutCancel(ctx), directory)
}

func (a admin) Drain(ctx context.Context, directory string, cancel bool) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.Drain(directory, cancel, done) })
}

func (a admin) TierStatus(ctx context.Context) (core.TierStatus, error) {
	return request(ctx, a.whileReady, a.server.node.TierStatus)
}

func (a admin) FlushTier(ctx context.Context) error {
	return a.whileReady(ctx, a.server.node.FlushTier)
}

func (a admin) VerifyTier(ctx context.Context) (core.Verification, error) {
	return request(ctx, a.whileReady, a.server.node.VerifyTier)
}

func ask[T any](ctx context.Context, a admin, question func() T) (T, error) {
	return request(ctx, a.whileReady, func(done func(T, error)) { done(question(), nil) })
}

// request has run start an operation on the loop, and gives its value.
func request[T any](ctx context.Context, run func(context.Context, func(func(error))) error, start func(done func(T, error))) (none T, err error) {
	var answer T
	if err := run(ctx, func(done func(error)) { start(func(value T, err error) { answer = value; done(err) }) }); err != nil {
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

func (a admin) Overview(ctx context.Context) (cluster.Overview, error) {
	return ask(ctx, a, a.server.node.Overview)
}

func (a admin) SetState(ctx context.Context, node core.NodeID, state string) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.SetState(node, state, done) })
}

func (a admin) Tune(ctx context.Context, node core.NodeID, settings map[string]string) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.Tune(node, settings, done) })
}

func (a admin) Fail(ctx context.Context, failure cluster.Failure, dryRun bool) ([]cluster.AtRisk, error) {
	return request(ctx, a.whileReady, func(done func([]cluster.AtRisk, error)) { a.server.node.Fail(failure, dryRun, done) })
}

func (a admin) Remove(ctx context.Context, node core.NodeID, force bool) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.Remove(node, force, done) })
}

func (a admin) Rebalance(ctx context.Context, dryRun bool) ([]cluster.Move, error) {
	return request(ctx, a.whileReady, func(done func([]cluster.Move, error)) { a.server.node.Rebalance(dryRun, done) })
}

func (a admin) TransferMaster(ctx context.Context, to core.NodeID) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.TransferMaster(to, done) })
}

func (a admin) RemoveMaster(ctx context.Context, node core.NodeID) error {
	return a.whileReady(ctx, func(done func(error)) { a.server.node.RemoveMaster(node, done) })
}
