package object

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/s3test"
)

func TestAURLNamesABucketOrAFolder(t *testing.T) {
	for url, want := range map[string]location{
		"s3://logs":             {bucket: "logs"},
		"s3://logs/":            {bucket: "logs"},
		"S3://my.logs/a/b=1":    {bucket: "my.logs", prefix: "a/b=1/"},
		"s3://logs/a/":          {bucket: "logs", prefix: "a/"},
		"file:///srv/tier":      {directory: "/srv/tier"},
		"file:///my%20@ tier#1": {directory: "/my @ tier#1"},
	} {
		got, err := Config{URL: url}.locate()
		require.NoError(t, err, url)
		require.Equal(t, want, got)
	}
}

func TestABadURLOrEndpointGetsAdviceThatRepeatsNoSecret(t *testing.T) {
	const endpoint = "http://127.0.0.1:9000"
	for config, saying := range map[Config]string{
		{"", ""}:                                    "is empty",
		{"logs", ""}:                                "write s3://BUCKET/PREFIX or file:///DIRECTORY",
		{"s3:/logs", ""}:                            "write s3://BUCKET/PREFIX or",
		{"gs://logs", ""}:                           "write s3://BUCKET/PREFIX or",
		{"/srv/tier", ""}:                           "write file:///srv/tier",
		{endpoint + "/logs", ""}:                    "as the S3 endpoint",
		{"s3://127.0.0.1:9000/logs", ""}:            "as the S3 endpoint",
		{"s3://", ""}:                               "names no bucket",
		{"s3:///tier", ""}:                          "names no bucket",
		{"s3://my logs", ""}:                        "a bucket's name is",
		{"s3://logs--use1-az4--x-s3", ""}:           "general purpose bucket",
		{"s3://logs//tier", ""}:                     "a prefix is",
		{"s3://logs/../tier", ""}:                   "a prefix is",
		{"s3://logs/tier\n", ""}:                    "a prefix is",
		{"s3://key:hunter2@logs", ""}:               "takes no credentials",
		{"s3://logs?secret=hunter2", ""}:            "takes no credentials",
		{"file://srv/tier", ""}:                     "three slashes",
		{"file://", ""}:                             "three slashes",
		{"file:///100%", ""}:                        "%25",
		{"file:///srv/tier", endpoint}:              "a folder has no S3 endpoint",
		{mockURL, "127.0.0.1:9000"}:                 "write http://HOST:PORT",
		{mockURL, "localhost:9000"}:                 "write http://HOST:PORT",
		{mockURL, "http://"}:                        "write http://HOST:PORT",
		{mockURL, "http://127.0.0.1:90000"}:         "write http://HOST:PORT",
		{mockURL, "http://key:hunter2@127.0.0.1:1"}: "takes no credentials",
	} {
		err := config.Check()
		requireFailure(t, err, nil, saying)
		require.NotContains(t, err.Error(), "hunter2")
		_, opened := Open(t.Context(), nil, config)
		require.Equal(t, err, opened)
	}
}

func TestAStoreIsKnownByItsURL(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "tier")
	store := open(t, "file://"+directory, "")
	require.Equal(t, "file://"+directory, store.Name())
	require.NoError(t, store.put("a/b"))
	require.FileExists(t, filepath.Join(directory, "a", "b"))

	require.Equal(t, mockURL, openMock(t, nil).Name())
}

func TestOnlyAmazonNeedsARegion(t *testing.T) {
	s3test.SetEnvironment(t)
	t.Setenv("AWS_REGION", "")
	_, err := Open(t.Context(), nil, Config{URL: mockURL})
	requireFailure(t, err, nil, "set AWS_REGION")

	var signature atomic.Value
	// The SDK uses path style of its own accord only for an address in digits.
	endpoint := strings.Replace(startMock(t, func(_ http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/logs/tier/a", r.URL.Path)
		signature.Store(r.Header.Get("Authorization"))
	}), "127.0.0.1", "localhost", 1)
	require.NoError(t, open(t, mockURL, endpoint).delete("a"))
	require.Contains(t, signature.Load(), "/us-east-1/s3/")

	t.Setenv("AWS_REGION", "eu-west-1")
	t.Setenv("AWS_ENDPOINT_URL", endpoint)
	store := open(t, mockURL, "")
	require.Equal(t, endpoint, *store.bucket().client.Options().BaseEndpoint)
	require.NoError(t, store.delete("a"))
	require.Contains(t, signature.Load(), "/eu-west-1/s3/")
}

func TestMissingCredentialsAreExplained(t *testing.T) {
	s3test.SetEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	endpoint := startMock(t, func(http.ResponseWriter, *http.Request) { t.Error("a request went out unsigned") })
	requireFailure(t, open(t, mockURL, endpoint).get("a"), env.ErrRefused, "found no credentials; set AWS_ACCESS_KEY_ID")

	t.Setenv("AWS_PROFILE", "mistyped")
	_, err := Open(t.Context(), nil, Config{URL: mockURL, S3Endpoint: endpoint})
	requireFailure(t, err, nil, "mistyped")
}

func TestCredentialsFromAProgramAreRenewedAndNeverShown(t *testing.T) {
	s3test.SetEnvironment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	settings, output := filepath.Join(t.TempDir(), "config"), filepath.Join(t.TempDir(), "output")
	t.Setenv("AWS_CONFIG_FILE", settings)
	require.NoError(t, os.WriteFile(settings, []byte("[default]\ncredential_process = cat "+output+"\n"), 0o600))
	const issued = `{"Version":1,"AccessKeyId":"a","SecretAccessKey":"hunter2","SessionToken":"hunter3","Expiration":"2999-01-01T00:00:00Z"}`
	require.NoError(t, os.WriteFile(output, []byte(issued), 0o600))
	store := open(t, mockURL, startMock(t, func(w http.ResponseWriter, r *http.Request) {
		replying(400, "<Error><Code>ExpiredToken</Code><Message>"+r.Header.Get("X-Amz-Security-Token")+"</Message></Error>")(w, r)
	}))
	requireFailure(t, store.get("a"), nil, "the next request renews them (400 ExpiredToken: (secret))")

	require.NoError(t, os.WriteFile(output, []byte(issued[:len(issued)-1]), 0o600))
	err := store.get("a")
	requireFailure(t, err, nil, "could not be renewed")
	require.NotContains(t, err.Error(), "hunter")
}

func TestTLSNeedsATrustedCertificate(t *testing.T) {
	s3test.SetEnvironment(t)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "HTTP/1.1", r.Proto)
		replying(200, "", anETag)(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	requireFailure(t, open(t, mockURL, server.URL).put("a"), env.ErrRefused, "AWS_CA_BUNDLE")

	bundle := filepath.Join(t.TempDir(), "authority.pem")
	require.NoError(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("AWS_CA_BUNDLE", bundle)
	require.NoError(t, open(t, mockURL, server.URL).put("a"))

	plain := strings.Replace(startMock(t, nil), "http:", "https:", 1)
	requireFailure(t, open(t, mockURL, plain).put("a"), env.ErrRefused, "begin the S3 endpoint with http://")
}
