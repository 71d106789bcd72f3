package web

import (
	"context"
	"net"
	"net/http"
)

// caller is who sent a request, as Kafka's ACLs name them.
type caller struct {
	// Name is a principal, such as "User:alice".
	Name string
	Host string
}

const anonymous = "User:ANONYMOUS"

type callerKey struct{}

func withCaller(ctx context.Context, who caller) context.Context {
	return context.WithValue(ctx, callerKey{}, who)
}

// callerOf is for the context of a request that has passed the guard.
func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

// guard stands before every route.
func (a *api) guard(_ route, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		next(w, r.WithContext(withCaller(r.Context(), caller{Name: anonymous, Host: host})))
	}
}
