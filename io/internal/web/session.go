package web

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

const (
	loginsMax, loginsPerUserMax = 1024, 16
	loginAgeMax                 = 12 * time.Hour
)

func init() {
	open := rawRoute("POST /v1/session", "Log a browser in, which gets a cookie", public, jsonType, (*api).logIn)
	open.request = reflect.TypeFor[credentials]()
	for _, r := range []route{
		open,
		rawRoute("GET /v1/session", "Whom the caller is taken for", public, jsonType, (*api).whoAmI),
		rawRoute("DELETE /v1/session", "Log a browser out", public, jsonType, (*api).logOut),
	} {
		r.response = reflect.TypeFor[standing]()
		register(r)
	}
}

type credentials struct {
	User     string `json:"user"`
	Password string `json:"password"`
}

type standing struct {
	// Authentication is false on a node that lets anyone do anything.
	Authentication bool `json:"authentication"`
	// Principal is empty for a caller who must log in.
	Principal string `json:"principal"`
}

// logins are the browsers' sessions on this node, oldest first. They belong to the loop.
//
// A cookie is only a random name, since browsers send it to every port of the host. The session
// keeps a token and renews it while it is used, so whatever ends a token ends the session.
type logins []*browserLogin

type browserLogin struct {
	// digest is that of the cookie, so that looking it up takes no telling time.
	digest         [sha256.Size]byte
	who            core.Principal
	token          core.Token
	began, renewed time.Time
}

// add makes room at the cost of the same user, if that has many.
func (l *logins) add(login *browserLogin) {
	same := func(other *browserLogin) bool { return other.who.Name == login.who.Name }
	if own := slices.DeleteFunc(slices.Clone(*l), func(other *browserLogin) bool { return !same(other) }); len(own) >= loginsPerUserMax {
		l.remove(own[0].digest)
	} else if len(*l) >= loginsMax {
		l.remove((*l)[0].digest)
	}
	*l = append(*l, login)
}

func (l *logins) remove(digest [sha256.Size]byte) {
	*l = slices.DeleteFunc(*l, func(login *browserLogin) bool { return login.digest == digest })
}

// issuer is what sessions need of the node.
type issuer interface {
	IssueToken(core.Principal) (core.Token, error)
	VerifyToken(text, host string) (core.Principal, error)
}

// use gives errLoginNeeded for a session that is unknown or over.
func (l *logins) use(n issuer, digest [sha256.Size]byte, host string) (core.Principal, error) {
	at := slices.IndexFunc(*l, func(login *browserLogin) bool { return login.digest == digest })
	if at < 0 {
		return core.Principal{}, errLoginNeeded
	}
	login := (*l)[at]
	who, err := n.VerifyToken(login.token.Text, host)
	if err == nil && time.Since(login.renewed) > login.token.Lifetime/8 {
		login.token, err = n.IssueToken(login.who)
		login.renewed = time.Now()
	}
	if err != nil || time.Since(login.began) > loginAgeMax {
		l.remove(digest)
		return core.Principal{}, errLoginNeeded
	}
	return who, nil
}

// resume gives the principal of the request's cookie, or errLoginNeeded.
func (a *api) resume(r *http.Request) (core.Principal, error) {
	digest, found := cookieDigest(r)
	if !found {
		return core.Principal{}, errLoginNeeded
	}
	host := hostOf(r)
	return await(r.Context(), a, func(n *cluster.Node, done func(core.Principal, error)) { done(a.logins.use(n, digest, host)) })
}

func (a *api) logIn(w http.ResponseWriter, r *http.Request) {
	var given credentials
	var who core.Principal
	err := bind(w, r, &given)
	if err == nil {
		who, err = a.checkPassword(r, given.User, given.Password)
	}
	cookie := newCookie(r, rand.Text())
	if err == nil {
		err = a.node.Run(r.Context(), func(n *cluster.Node, done func(error)) {
			token, err := n.IssueToken(who)
			if now := time.Now(); err == nil {
				a.logins.add(&browserLogin{digest: sha256.Sum256([]byte(cookie.Value)), who: who, token: token, began: now, renewed: now})
			}
			done(err)
		})
	}
	if err != nil {
		turnDown(w, r, err)
		return
	}
	a.config.Log.Info("a browser logged in", "principal", who.Name, "host", who.Host)
	http.SetCookie(w, cookie)
	a.tellStanding(w, who)
}

func (a *api) whoAmI(w http.ResponseWriter, r *http.Request) {
	who, err := a.identify(r)
	if err != nil && !errors.Is(err, errLoginNeeded) {
		turnDown(w, r, err)
		return
	}
	a.tellStanding(w, who)
}

func (a *api) logOut(w http.ResponseWriter, r *http.Request) {
	if digest, found := cookieDigest(r); found {
		if err := a.node.Run(r.Context(), func(_ *cluster.Node, done func(error)) { a.logins.remove(digest); done(nil) }); err != nil {
			turnDown(w, r, err)
			return
		}
	}
	cookie := newCookie(r, "")
	cookie.MaxAge = -1
	http.SetCookie(w, cookie)
	a.tellStanding(w, core.Principal{})
}

func (a *api) tellStanding(w http.ResponseWriter, who core.Principal) {
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, http.StatusOK, standing{Authentication: a.config.Authenticate, Principal: who.Name})
}

// newCookie has the port in its name, so that nodes on one host keep apart. The prefix stops a
// neighbouring site from setting it.
func newCookie(r *http.Request, value string) *http.Cookie {
	_, port, _ := net.SplitHostPort(r.Host)
	cookie := &http.Cookie{Name: "sluice" + port, Value: value, Path: "/", HttpOnly: true, SameSite: http.SameSiteStrictMode}
	if cookie.Secure = r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"; cookie.Secure {
		cookie.Name = "__Host-" + cookie.Name
	}
	return cookie
}

func cookieDigest(r *http.Request) (digest [sha256.Size]byte, found bool) {
	cookie, err := r.Cookie(newCookie(r, "").Name)
	if err != nil {
		return digest, false
	}
	return sha256.Sum256([]byte(cookie.Value)), true
}
