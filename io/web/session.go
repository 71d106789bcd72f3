package web

import (
	"context"
	"net/http"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/internal/units"
)

const (
	// Requests about topics, records and groups share one part in memoryShare of the node's memory.
	// Each counts as requestBytes at least, and waits for at most memoryWait.
	memoryShare  = 32
	requestBytes = 128 * units.KiB
	memoryWait   = 10 * time.Second
)

var errBusy = refuse(http.StatusServiceUnavailable, "busy", "the admin port has no memory for this request just now: try again, or raise --memory")

func init() {
	explain(admin.ErrUnknownTopic, http.StatusNotFound, "unknown_topic")
	explain(admin.ErrUnknownGroup, http.StatusNotFound, "unknown_group")
	explain(admin.ErrExists, http.StatusConflict, "exists")
	explain(admin.ErrDenied, http.StatusForbidden, "forbidden")
	explain(admin.ErrInvalid, http.StatusBadRequest, "bad_request")
	explain(admin.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large")
	explain(admin.ErrActive, http.StatusConflict, "group_active")
	explain(admin.ErrImpossible, http.StatusConflict, "not_possible")
	explain(admin.ErrNotBegun, http.StatusServiceUnavailable, "unavailable")
	explain(admin.ErrBehind, http.StatusServiceUnavailable, "archive_behind")
	explain(admin.ErrNoAnswer, http.StatusGatewayTimeout, "outcome_unknown")
}

// act runs work on the loop, for the whole cluster and with the caller's rights.
func act[T any](ctx context.Context, a *api, work func(*env.Task, *admin.Session) (T, error)) (T, error) {
	return actWithin(ctx, a, requestBytes, work)
}

func actWithin[T any](ctx context.Context, a *api, bytes int64, work func(*env.Task, *admin.Session) (T, error)) (none T, err error) {
	charge := charge{api: a}
	if err := charge.await(ctx, bytes); err != nil {
		return none, err
	}
	defer charge.release()
	return actCharged(ctx, a, work)
}

// actCharged sees the work through if the caller goes, since it holds its memory until then.
func actCharged[T any](ctx context.Context, a *api, work func(*env.Task, *admin.Session) (T, error)) (T, error) {
	who := callerOf(ctx)
	return await(context.WithoutCancel(ctx), a, func(n *cluster.Node, done func(T, error)) {
		n.As(who, func(t *env.Task, s *admin.Session) { done(work(t, s)) })
	})
}

// charge is what one request holds of the admin port's memory. To ask for more than there is takes all.
type charge struct {
	api   *api
	bytes int64
}

// try raises the charge to bytes if that needs no wait.
func (c *charge) try(bytes int64) bool {
	more := min(bytes, c.api.memoryBytes) - c.bytes
	if more > 0 && !c.api.memory.TryAcquire(more) {
		return false
	}
	c.bytes += max(more, 0)
	return true
}

// await gives back what is held before it waits, or two requests could each wait for the other's.
func (c *charge) await(ctx context.Context, bytes int64) error {
	c.release()
	ctx, cancel := context.WithTimeout(ctx, memoryWait)
	defer cancel()
	if bytes = min(bytes, c.api.memoryBytes); c.api.memory.Acquire(ctx, bytes) != nil {
		return errBusy
	}
	c.bytes = bytes
	return nil
}

func (c *charge) release() {
	c.api.memory.Release(c.bytes)
	c.bytes = 0
}

// place is a position in a partition, as text or as a number.
type place struct {
	mark.Position
	given bool
}

func (p *place) UnmarshalText(text []byte) (err error) {
	p.Position, err = mark.Parse(string(text), time.Now())
	p.given = true
	return err
}

func (p *place) UnmarshalJSON(data []byte) error {
	if len(data) >= 2 && data[0] == '"' {
		data = data[1 : len(data)-1]
	}
	if err := p.UnmarshalText(data); err != nil {
		return badRequest("%.100q is not a position: %v", data, err)
	}
	return nil
}
