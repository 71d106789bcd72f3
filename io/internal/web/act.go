package web

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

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

// act runs work on the loop, for the whole cluster and with the caller's rights. It sees the work
// through if the caller goes, since that holds its memory until then.
func act[T any](ctx context.Context, a *api, work func(*env.Task, *admin.Session) (T, error)) (none T, err error) {
	if err := chargeOf(ctx).reach(ctx, requestBytes); err != nil {
		return none, err
	}
	who := callerOf(ctx)
	return await(context.WithoutCancel(ctx), a, func(n *cluster.Node, done func(T, error)) {
		n.As(who, func(t *env.Task, s *admin.Session) { done(work(t, s)) })
	})
}
