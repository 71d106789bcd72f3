package web

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice/sluice/io/internal/secure"
)

// screen stands before the routes, and refuses what no login could make right.
func (p *Port) screen(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Frame-Options", "DENY")
		var refusal problem
		switch path := r.URL.Path; {
		case path == "/healthz" || path == "/readyz":
		case p.config.RequireCertificate && subjectOf(r) == "":
			refusal = refuse(http.StatusUnauthorized, "certificate_needed", "this admin port needs a client certificate")
		case r.TLS == nil && path != "/metrics" && !p.answersTo(r.Host):
			refusal = refuse(http.StatusForbidden, "unknown_host", "this node does not go by the name %.200q: use its IP address, or start it with --admin-host NAME", r.Host)
		}
		if refusal.Code == "" {
			next.ServeHTTP(w, r)
			return
		}
		p.complaints.Warn("refused a request to the admin port", slog.String("host", hostOf(r)), slog.String("cause", refusal.Message))
		writeProblem(w, refusal)
	})
}

// answersTo defeats DNS rebinding, in which a page's own name is made to point here, so that a
// browser takes this port for part of that site. Under TLS the certificate does the same.
func (p *Port) answersTo(authority string) bool {
	name := bareName(authority)
	_, err := netip.ParseAddr(name)
	return err == nil || name == "localhost" || slices.ContainsFunc(p.config.Hosts, func(known string) bool { return bareName(known) == name })
}

func bareName(authority string) string {
	if host, _, err := net.SplitHostPort(authority); err == nil {
		authority = host
	}
	return strings.ToLower(strings.Trim(authority, "[]."))
}

// hostOf is the IP address of the request's sender.
func hostOf(r *http.Request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

func subjectOf(r *http.Request) string {
	if r.TLS == nil {
		return ""
	}
	return secure.Subject(*r.TLS)
}
