package serve

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// These only check settings, so nothing is bound.
func TestAPortForOtherMachinesNeedsALoginOrAWord(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, writeSecret(secret))
	const open, node = "--listen 0.0.0.0:9092 --advertise a:9092", "--masters 1@a:9744 --tier file:///mnt/tier"
	for flags, refusal := range map[string]string{
		"--listen localhost:9092 --admin [::1]:9644": "",
		"AUTH":                                       "",
		open:                                         "--listen 0.0.0.0:9092 lets anyone",
		open + " --tls-cert c":                       "--allow-anonymous",
		open + " --cluster-secret-file SECRET":       "--allow-anonymous",
		open + " --allow-anonymous":                  "",
		open + " AUTH":                               "add --tls-cert, or --plaintext kafka",
		open + " AUTH --plaintext kafka":             "",
		open + " AUTH --tls-cert c":                  "",
		open + " CERTIFIED":                          "",
		open + " CERTIFIED --plaintext kafka":        "--allow-anonymous",
		"--admin :9644":                              "--admin :9644 lets anyone",
		"--admin localhost.example.com:9644":         "--allow-anonymous",
		"--admin :9644 AUTH --plaintext kafka":       "--plaintext admin",
		node:                                         "--cluster-secret-file, or --allow-anonymous",
		node + " --allow-anonymous":                  "",
		node + " --cluster-secret-file SECRET":       "",
		node + " --cluster-listen 127.0.0.1:9744":    "",
		"--listener out=:1/a:1":                      "--listener :1 lets anyone",
		"--listener out=:1/a:1 AUTH --plaintext out": "",
		"--listener out=:1 --allow-anonymous":        "NAME=HOST:PORT/ADVERTISED:PORT",
		"--listener cluster=localhost:1":             "is taken",
		"--listener a=localhost:1,a=localhost:2":     "is taken",
		"--listener localhost:1":                     "NAME=HOST:PORT",
		"--auth":                                     "sluice secret FILE",
		"AUTH --administrator root":                  "go together",
		"--tls-key k":                                "need --tls-cert",
		"--tls-cert c --tls-require-client-cert":     "needs --tls-client-ca",
		"--plaintext cluster":                        "is not a port",
	} {
		expanded := strings.NewReplacer("AUTH", "--auth --cluster-secret-file "+secret, "SECRET", secret,
			"CERTIFIED", "--tls-cert c --tls-client-ca a --tls-require-client-cert").Replace(flags)
		if _, err := resolved(strings.Fields(expanded)...); refusal == "" {
			require.NoError(t, err, flags)
		} else {
			require.ErrorContains(t, err, refusal, flags)
		}
	}
}

func TestSecretsStayOutOfDumpsAndErrors(t *testing.T) {
	secret, password := strings.Repeat("hunter2", 5), saved(t, "hunter2hunter2\r\n")
	config, err := resolved("--auth", "--cluster-secret-file", saved(t, secret+"\n"), "--administrator=root", "--administrator-password-file", password)
	require.NoError(t, err)
	require.Equal(t, secret, string(config.Access.Secret))
	require.NotContains(t, fmt.Sprintf("%v %+v %#v %s", config, config, config, config.Access.Secret), "hunter2")

	_, err = resolved("--cluster-secret-file", password)
	require.ErrorContains(t, err, "at least 32")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestASecretIsForItsOwnerAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, writeSecret(path))
	file, err := os.Stat(path)
	require.NoError(t, err)
	require.Zero(t, file.Mode().Perm()&0o077)
}
