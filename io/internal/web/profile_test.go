package web_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAProfileComesInPprofsFormat(t *testing.T) {
	const gzipMagic = "\x1f\x8b"
	n := startNode(t)
	require.True(t, strings.HasPrefix(n.call("GET /v1/profiles/heap", "").ok(), gzipMagic))
	n.call("GET /v1/profiles/cpu?seconds=600", "").refused(http.StatusBadRequest, "bad_request", "from 1 to 50")
	n.call("GET /v1/profiles/cmdline", "").refused(http.StatusBadRequest, "bad_request", "choose cpu")
}
