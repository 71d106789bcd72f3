package web_test

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/io/server"
)

func TestUsersAndACLsAreManagedThroughTheAdminPort(t *testing.T) {
	n := startNode(t, func(c *server.Config) {
		c.Access.Authenticate, c.Access.Secret = true, make(core.Secret, 32)
		c.Access.Administrator, c.Access.AdministratorPassword = "root", core.Secret("root's password")
	})
	call := func(request, body string) answer {
		return n.call(request, body, "Content-Type", "application/json", "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("root:root's password")))
	}
	call("PUT /v1/users/ann", `{"password": "short"}`).refused(http.StatusBadRequest, "bad_request", "8 to 1024 bytes")
	call("PUT /v1/users/ann", `{"password": "ann's password"}`).ok()
	require.JSONEq(t, `{"items": [{"name": "ann", "mechanisms": ["SCRAM-SHA-256", "SCRAM-SHA-512"]}], "total": 2, "next": "ann"}`, call("GET /v1/users?limit=1", "").ok())

	const reads = `{"permission": "allow", "principal": "User:ann", "host": "*", "operation": "read", "resource": "topic", "name": "logs.", "prefixed": true}`
	call("POST /v1/acls", `{"acls": [`+reads+`, {"principal": "ann"}]}`).refused(http.StatusBadRequest, "bad_request", "acls[1]")
	require.Contains(t, call("GET /v1/acls?principal=User:ann", "").ok(), `"total":0`)
	call("POST /v1/acls", `{"acls": [`+reads+`]}`).ok()
	require.JSONEq(t, `{"items": [`+reads+`], "total": 1, "next": ""}`, call("GET /v1/acls?principal=User:ann", "").ok())
	call("POST /v1/acls/delete", `{"acls": [{"principal": "User:ann"}]}`).refused(http.StatusBadRequest, "bad_request", "acls[0]")
	require.JSONEq(t, `{"acls": [`+reads+`]}`, call("POST /v1/acls/delete", `{"acls": [`+reads+`]}`).ok())

	call("POST /v1/token-key/rotate", `{"end_tokens": true}`).ok()
	call("DELETE /v1/users/ann", "").ok()
	call("DELETE /v1/users/ann", "").refused(http.StatusNotFound, "unknown_user", `"ann"`)
	startNode(t).call("GET /v1/users", "").refused(http.StatusConflict, "authentication_off", "authentication is off")
}
