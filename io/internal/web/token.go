package web

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

func init() {
	r := rawRoute("POST /v1/token", "Trade a password or a certificate for a token, by OAuth's client-credentials grant", public, jsonType, (*api).grant)
	r.response, r.failure, r.accepts = reflect.TypeFor[grantedToken](), reflect.TypeFor[grantRefusal](), []string{"application/x-www-form-urlencoded"}
	register(r)
}

// grantedToken is RFC 6749, section 5.1.
type grantedToken struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	// ExpiresIn is in seconds.
	ExpiresIn int64 `json:"expires_in"`
}

// grantRefusal adds the fields of RFC 6749, section 5.2.
type grantRefusal struct {
	problem
	Kind        string `json:"error"`
	Description string `json:"error_description"`
}

func (a *api) grant(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	token, err := a.issue(r)
	if err == nil {
		writeJSON(w, http.StatusOK, grantedToken{AccessToken: token.Text, TokenType: "Bearer", ExpiresIn: int64(token.Lifetime.Seconds())})
		return
	}
	p, kind := problemOf(err), "invalid_request"
	switch {
	case p.Code == "unsupported_grant_type":
		kind = string(p.Code)
	case p.status == http.StatusUnauthorized:
		kind = "invalid_client"
	case p.status >= http.StatusTooManyRequests:
		kind = "temporarily_unavailable"
	}
	advise(w, r, p)
	writeJSON(w, p.status, grantRefusal{p, kind, p.Message})
}

func (a *api) issue(r *http.Request) (none core.Token, err error) {
	switch {
	case !a.config.Authenticate:
		return none, badRequest("this node issues no tokens, as it was started without --auth")
	case r.ParseForm() != nil: // Its error could quote a password.
		return none, badRequest("the body is not a short form, such as grant_type=client_credentials")
	case r.PostForm.Get("grant_type") != "client_credentials":
		return none, refuse(http.StatusBadRequest, "unsupported_grant_type", "the body must be a form with grant_type=client_credentials")
	}
	who, err := a.identifyClient(r)
	if err != nil {
		return none, err
	}
	return await(r.Context(), a, func(n *cluster.Node, done func(core.Token, error)) { done(n.IssueToken(who)) })
}

// identifyClient takes neither a token nor a cookie, or either could be made to last for ever.
func (a *api) identifyClient(r *http.Request) (core.Principal, error) {
	user, password, basic := r.BasicAuth()
	switch {
	case r.PostForm.Has("client_secret") && !basic:
		return a.checkPassword(r, r.PostForm.Get("client_id"), r.PostForm.Get("client_secret"))
	case !basic:
		return a.identifyByCertificate(r)
	}
	who, err := a.checkPassword(r, user, password)
	// The RFC has both escaped as in a form. Kafka's clients by default leave them as they are.
	plainUser, userErr := url.QueryUnescape(user)
	plainPassword, passwordErr := url.QueryUnescape(password)
	if errors.Is(err, core.ErrLogin) && userErr == nil && passwordErr == nil && (plainUser != user || plainPassword != password) {
		return a.checkPassword(r, plainUser, plainPassword)
	}
	return who, err
}
