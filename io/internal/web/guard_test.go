package web_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

const losses = "GET /v1/losses"

func (l locked) askToken(form string, headers ...string) answer {
	return l.sending(headers...).call("POST /v1/token", form, "Content-Type", "application/x-www-form-urlencoded")
}

func bearer(granted answer) []string {
	return []string{"Authorization", "Bearer " + decoded[struct {
		Token string `json:"access_token"`
	}](granted).Token}
}

// browse logs in as a browser does.
func (l locked) browse(user, password string) (visitor, *http.Cookie) {
	loggedIn := l.sending().call("POST /v1/session", fmt.Sprintf(`{"user": %q, "password": %q}`, user, password))
	require.JSONEq(l.t, `{"authentication": true, "principal": "User:`+user+`"}`, loggedIn.ok())
	cookie, err := http.ParseSetCookie(loggedIn.header.Get("Set-Cookie"))
	require.NoError(l.t, err)
	return l.sending("Cookie", cookie.Name+"="+cookie.Value), cookie
}

func TestOnlyAPasswordOrACertificateBuysAToken(t *testing.T) {
	t.Parallel()
	const grant = "grant_type=client_credentials"
	l := startLocked(t)
	token := bearer(l.askToken(grant, basic("root", rootPassword)...))
	l.sending(token...).call(losses, "").ok()
	l.askToken(grant, basic("root", url.QueryEscape(rootPassword))...).ok()
	l.askToken(grant + "&client_id=root&client_secret=" + url.QueryEscape(rootPassword)).ok()
	byCertificate := bearer(l.certified("alice").call("POST /v1/token", grant, "Content-Type", "application/x-www-form-urlencoded"))
	l.sending(byCertificate...).call(losses, "").refused(403, "forbidden", "User:CN=alice lacks the right describe on the cluster")

	browser, _ := l.browse("root", rootPassword)
	for _, headers := range [][]string{nil, token, browser.headers, basic("root", "wrong")} {
		refusal := l.askToken(grant, headers...)
		require.Equal(t, 401, refusal.status)
		require.Contains(t, refusal.body, `"error":"invalid_client"`)
	}
	require.Contains(t, l.askToken("grant_type=password", basic("root", rootPassword)...).body, `"error":"unsupported_grant_type"`)
	l.askToken(grant+"&scope="+strings.Repeat("x", 9000), basic("root", rootPassword)...).refused(400, "bad_request", "short form")
	l.sending(token[0], token[1]+"x").call(losses, "").refused(401, "login_failed", "token is refused")
	require.NotContains(t, l.log.String(), strings.TrimPrefix(token[1], "Bearer "))
}

func TestASessionEndsWithALogoutOrANewPassword(t *testing.T) {
	t.Parallel()
	l := startLocked(t)
	require.JSONEq(t, `{"authentication": true, "principal": ""}`, l.sending().call("GET /v1/session", "").ok())
	l.sending().call("POST /v1/session", `{"user": "root", "password": "wrong"}`).refused(401, "login_failed", "wrong")
	first, cookie := l.browse("root", rootPassword)
	second, _ := l.browse("root", rootPassword)
	require.True(t, cookie.HttpOnly && cookie.Secure && cookie.SameSite == http.SameSiteStrictMode)
	first.call(losses, "").ok()
	first.call("POST /v1/tier/flush", "", "Sec-Fetch-Site", "same-site").refused(403, "cross_origin", "another site")
	first.call("DELETE /v1/session", "", "Origin", "https://other.example").refused(403, "cross_origin", "another site")

	first.call("DELETE /v1/session", "").ok()
	first.call(losses, "").refused(401, "login_needed", "login")
	second.call("PUT /v1/users/root", `{"password": "another password"}`).ok()
	over := second.call(losses, "", "Sec-Fetch-Mode", "cors")
	over.refused(401, "login_needed", "login")
	require.NotContains(t, over.header.Get("WWW-Authenticate"), "Basic")
	require.Contains(t, l.sending().call(losses, "").header.Get("WWW-Authenticate"), "Basic")
}

func TestAUsersManySessionsEndOnlyItsOwn(t *testing.T) {
	t.Parallel()
	l := startLocked(t)
	root, _ := l.browse("root", rootPassword)
	root.call("PUT /v1/users/bob", `{"password": "a password of bob"}`).ok()
	oldest, _ := l.browse("bob", "a password of bob")
	for range 16 {
		l.browse("bob", "a password of bob")
	}
	require.Contains(t, oldest.call("GET /v1/session", "").ok(), `"principal":""`)
	root.call(losses, "").ok()
}

func TestAnIngestionEndsWithItsRightOrItsUser(t *testing.T) {
	t.Parallel()
	const acls = `{"acls": [{"permission": "allow", "principal": "User:bob", "operation": "write", "resource": "topic", "name": "logs"}]}`
	l, line := startLocked(t), strings.Repeat("x", 6000)+"\n"
	root := l.sending(basic("root", rootPassword)...)
	root.call("POST /v1/topics", `{"name": "logs", "partitions": 1, "settings": {"max.message.bytes": "8192"}}`).ok()
	root.call("PUT /v1/users/bob", `{"password": "a password of bob"}`).ok()
	for before, end := range [][2]string{{"POST /v1/acls/delete", acls}, {"DELETE /v1/users/bob"}} {
		root.call("POST /v1/acls", acls).ok()
		body, sender := io.Pipe()
		go func() {
			defer func() { _ = sender.Close() }()
			// The second line has the first one stored, and then waits for more.
			_, _ = io.WriteString(sender, line+line)
			stored := fmt.Sprintf(`"end_offset":%d`, before+1)
			assert.Eventually(t, func() bool { return strings.Contains(root.call("GET /v1/topics/logs/partitions", "").body, stored) }, time.Minute, time.Millisecond)
			assert.Equal(t, 200, root.call(end[0], end[1]).status)
		}()
		l.sending(basic("bob", "a password of bob")...).stream("POST /v1/topics/logs/records", body).
			refused(403, "forbidden", "all up to line 1 was stored, and nothing after it")
	}
}

func TestChangesAndRefusalsAreLoggedAndGuessingIsSlowed(t *testing.T) {
	t.Parallel()
	l := startLocked(t)
	l.sending(basic("root", rootPassword)...).call("POST /v1/brokers/9/remove", "")
	l.certified("alice").call("POST /v1/tier/flush", "")
	require.Eventually(t, func() bool {
		return strings.Contains(l.log.String(), `principal=User:root host=127.0.0.1 request="POST /v1/brokers/9/remove" status=404`)
	}, time.Minute, time.Millisecond)
	require.Contains(t, l.log.String(), "User:CN=alice")

	guesser := l.sending(basic("root", "a guess")...)
	guess := guesser.call(losses, "")
	for tries := 0; guess.status == 401 && tries < 100; tries++ {
		guess = guesser.call(losses, "")
	}
	guess.refused(429, "throttled", "wait")
	require.NotEmpty(t, guess.header.Get("Retry-After"))
	require.NotContains(t, l.log.String(), "a guess")
}

func TestARequiredCertificateSparesOnlyTheProbes(t *testing.T) {
	t.Parallel()
	l := startLocked(t, func(c *server.Config) { c.TLS.RequireClientCert = true })
	l.sending().call("GET /readyz", "").ok()
	l.sending(basic("root", rootPassword)...).call(losses, "").refused(401, "certificate_needed", "certificate")
	l.certified("alice").call(losses, "", basic("root", rootPassword)...).ok()
}

func TestAForeignHostNameReachesOnlyProbesAndMetrics(t *testing.T) {
	t.Parallel()
	n := startNode(t, func(c *server.Config) { c.AdminHosts = []string{"Sluice.Example"} })
	v := visit(t, "http://"+n.AdminAddress(), nil)
	for _, host := range []string{"localhost:9644", "[::1]:9644", "192.0.2.1", "sluice.example.:80"} {
		v.call(losses, "", "Host", host).ok()
	}
	for _, host := range []string{"rebound.example:9644", "localhost.rebound.example", "127.0.0.1.rebound.example"} {
		v.call(losses, "", "Host", host).refused(403, "unknown_host", "--admin-host")
		v.call("GET /healthz/../v1/losses", "", "Host", host).refused(403, "unknown_host", "--admin-host")
		v.call("GET /readyz", "", "Host", host).ok()
		require.NotEqual(t, 403, v.call("GET /metrics", "", "Host", host).status)
	}
	require.Equal(t, 431, v.call(losses, "", "Padding", strings.Repeat("x", 32<<10)).status)
}

func TestAStrangerTooManyClosesTheOldestStranger(t *testing.T) {
	t.Parallel()
	n := startNode(t, func(c *server.Config) { c.MemoryBytes = 32 * units.MiB })
	connect := func(request string) net.Conn {
		socket, err := net.Dial("tcp", n.AdminAddress())
		require.NoError(t, err)
		t.Cleanup(func() { _ = socket.Close() })
		if request != "" {
			exchange(t, socket, request)
		}
		return socket
	}
	trusted, prober := connect(losses), connect("GET /healthz")
	for range 32 {
		connect("")
	}
	// That is well before it would be closed as idle.
	require.NoError(t, prober.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err := io.ReadAll(prober)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	exchange(t, trusted, losses)
}

func exchange(t *testing.T, socket net.Conn, request string) {
	_, err := io.WriteString(socket, request+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
	require.NoError(t, err)
	reply := make([]byte, 4096)
	n, err := socket.Read(reply)
	require.NoError(t, err)
	require.Contains(t, string(reply[:n]), "200 OK")
}
