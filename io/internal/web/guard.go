package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

const (
	anonymous = "User:ANONYMOUS"
	// publicBodyBytesMax holds a user's name and password.
	publicBodyBytesMax = 8 << 10
)

var errLoginNeeded = refuse(http.StatusUnauthorized, "login_needed", "this needs a login")

func init() {
	explain(core.ErrLogin, http.StatusUnauthorized, "login_failed")
	explain(core.ErrToken, http.StatusUnauthorized, "login_failed")
	explain(core.ErrThrottled, http.StatusTooManyRequests, "throttled")
	explain(core.ErrBusy, http.StatusServiceUnavailable, "busy")
}

type callerKey struct{}

// callerOf is for the context of a request that has passed the guard, to a route that is not public.
func callerOf(ctx context.Context) core.Principal { return ctx.Value(callerKey{}).(core.Principal) }

// guard stands before every route.
func (a *api) guard(to route, next http.HandlerFunc) http.HandlerFunc {
	if to.right.kind == publicRight {
		return func(w http.ResponseWriter, r *http.Request) {
			control, now := http.NewResponseController(w), time.Now()
			_, _ = control.SetReadDeadline(now.Add(strangerPatience)), control.SetWriteDeadline(now.Add(3*strangerPatience))
			r.Body = http.MaxBytesReader(w, r.Body, publicBodyBytesMax)
			next(w, r)
		}
	}
	// Records are traffic, and the rest of what is not a GET is a change.
	logged := to.method != http.MethodGet && to.right.operation != kmsg.ACLOperationWrite
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		who, err := a.admit(r, to.right)
		if err != nil {
			turnDown(w, r, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, who))
		if !logged {
			next(w, r)
			return
		}
		noted := &statusNoter{ResponseWriter: w}
		next(noted, r)
		a.config.Log.Info("a change was asked for on the admin port", "principal", who.Name, "host", who.Host,
			"request", fmt.Sprintf("%s %.300s", r.Method, r.URL.Path), "status", cmp.Or(noted.status, http.StatusOK))
	}
}

func (a *api) admit(r *http.Request, needs right) (core.Principal, error) {
	who, err := a.identify(r)
	if err == nil && needs.kind == aclRight && a.config.Authenticate {
		err = a.authorise(r, who, needs)
	}
	// Where others must log in, the anonymous stay strangers unless an ACL has let them through.
	known := who.Name != anonymous || needs.kind == aclRight || !a.config.Authenticate
	if err == nil && known && !visitOf(r.Context()).trust() {
		err = refuse(http.StatusServiceUnavailable, "busy", "too many connections to the admin port are open: try again")
	}
	return who, err
}

// identify goes by the Authorization header, or else a session's cookie, or else the certificate.
func (a *api) identify(r *http.Request) (core.Principal, error) {
	ctx, host := r.Context(), hostOf(r)
	if !a.config.Authenticate {
		// This needs no loop, so what a starting node can answer is answered.
		if subject := subjectOf(r); subject != "" {
			return core.Principal{Name: "User:" + subject, Host: host}, nil
		}
		return core.Principal{Name: anonymous, Host: host}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch user, password, basic := r.BasicAuth(); {
	case basic:
		return a.checkPassword(r, user, password)
	case strings.EqualFold(scheme, "Bearer"):
		return await(ctx, a, func(n *cluster.Node, done func(core.Principal, error)) {
			done(n.VerifyToken(strings.TrimSpace(token), host))
		})
	case scheme != "":
		return core.Principal{}, refuse(http.StatusUnauthorized, "login_failed", "the Authorization header is neither Basic nor Bearer")
	}
	if who, err := a.resume(r); !errors.Is(err, errLoginNeeded) {
		return who, err
	}
	return a.identifyByCertificate(r)
}

// identifyByCertificate gives the anonymous principal if there is none, and the node lets that in.
func (a *api) identifyByCertificate(r *http.Request) (core.Principal, error) {
	subject, host := subjectOf(r), hostOf(r)
	return await(r.Context(), a, func(n *cluster.Node, done func(core.Principal, error)) {
		if who, admitted := n.Identify(subject, host); admitted {
			done(who, nil)
		} else {
			done(who, errLoginNeeded)
		}
	})
}

func (a *api) checkPassword(r *http.Request, user, password string) (core.Principal, error) {
	host := hostOf(r)
	return await(r.Context(), a, func(n *cluster.Node, done func(core.Principal, error)) { n.CheckPassword(user, password, host, done) })
}

func (a *api) authorise(r *http.Request, who core.Principal, needs right) error {
	what, named := core.ClusterResource(), "the cluster"
	if needs.parameter != "" {
		what = core.Resource{Type: needs.resource, Name: r.PathValue(needs.parameter)}
		named = fmt.Sprintf("%s %.300q", needs.parameter, what.Name)
	}
	// Allows is asked only to log a refusal. A change is logged afterwards, with its route and outcome.
	allowed, err := ask(r.Context(), a, func(n *cluster.Node) bool {
		return n.May(who, needs.operation, what) || n.Allows(who, needs.operation, what)
	})
	switch {
	case err != nil || allowed:
		return err
	case who.Name == anonymous:
		return errLoginNeeded
	}
	return refuse(http.StatusForbidden, "forbidden", "%s lacks the right %s on %s: see 'sluice acl'", who.Name, strings.ToLower(needs.operation.String()), named)
}

// turnDown writes a refusal, and says how to log in or when to come back.
func turnDown(w http.ResponseWriter, r *http.Request, err error) {
	advise(w, r, problemOf(err))
	writeProblem(w, err)
}

func advise(w http.ResponseWriter, r *http.Request, p problem) {
	switch p.status {
	case http.StatusUnauthorized:
		// A browser would answer Basic with a dialog of its own, and remember it past a logout.
		if r.Header.Get("Sec-Fetch-Mode") == "" && r.Header.Get("X-Requested-With") == "" {
			w.Header().Add("WWW-Authenticate", `Basic realm="Sluice", charset="UTF-8"`)
		}
		w.Header().Add("WWW-Authenticate", `Bearer realm="Sluice"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "5")
	}
}

type statusNoter struct {
	http.ResponseWriter
	status int
}

func (s *statusNoter) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

// Unwrap is for http.ResponseController.
func (s *statusNoter) Unwrap() http.ResponseWriter { return s.ResponseWriter }
