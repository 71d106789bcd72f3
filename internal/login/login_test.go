package login

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func saved(t *testing.T, folder, name, text string) string {
	path := filepath.Join(folder, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestMistakeInTheSettingsIsNamed(t *testing.T) {
	lines := saved(t, t.TempDir(), "lines", "hunter2\nhunter2\n")
	for reason, settings := range map[string]Settings{
		"needs a password":     {User: "alice"},
		"need --user":          {PasswordFile: lines},
		"on one line":          {User: "alice", PasswordFile: lines},
		"need --tls":           {User: "alice", Mechanism: "PLAIN"},
		"so they need --tls":   {TokenFile: lines},
		"give one":             {User: "alice", TokenFile: lines},
		"holds no certificate": {CA: lines},
		"unencrypted key":      {ClientCert: lines},
	} {
		_, err := settings.Load("")
		require.ErrorContains(t, err, reason)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAPasswordIsNeitherPrintedNorSentInTheClear(t *testing.T) {
	credentials, err := Settings{User: "alice"}.Load("hunter2")
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v", credentials, credentials, credentials), "hunter2")

	request, err := http.NewRequest(http.MethodGet, "http://broker.invalid:9644/v1/losses", nil)
	require.NoError(t, err)
	require.ErrorIs(t, credentials.sign(request), ErrExposed)
	require.Empty(t, request.Header)
}

func TestCredentialsGoOnlyToTheBrokersListedWithThem(t *testing.T) {
	folder := t.TempDir()
	saved(t, folder, "password", "hunter2\r\n")
	sources := Sources(saved(t, folder, "sources.toml", "[[source]]\nbrokers = ['a:1', 'b:1']\nuser = 'archiver'\npassword-file = 'password'"))
	require.NoError(t, sources.Check())

	listed, err := sources.For([]string{"b:1"})
	require.NoError(t, err)
	require.Equal(t, "hunter2", listed.password)
	other, err := sources.For([]string{"c:1"})
	require.NoError(t, err)
	require.Empty(t, other.Options())
	_, err = sources.For([]string{"a:1", "c:1"})
	require.ErrorContains(t, err, "add c:1")
}

func TestAPasswordInTheSourcesFileIsRefusedAndNotQuoted(t *testing.T) {
	for _, line := range []string{"password = 'hunter2'", "password = hunter2"} {
		err := Sources(saved(t, t.TempDir(), "sources.toml", "[[source]]\nbrokers = ['a:1']\n"+line)).Check()
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter")
	}
}
