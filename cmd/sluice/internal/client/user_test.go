package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
)

func TestUsersAndRightsAreManagedFromTheCommandLine(t *testing.T) {
	config, folder := testConfig(t.TempDir()), t.TempDir()
	access := &config.Access
	access.Authenticate, access.Secret = true, make(core.Secret, 32)
	access.Administrator, access.AdministratorPassword = "root", core.Secret("root's password")
	broker := start(t, config)
	for _, user := range []string{"root", "ann"} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, user), []byte(user+"'s password\r\n"), 0o600))
	}
	as := func(user string, status int, line string) string {
		t.Helper()
		out, messages := execute(t, status, append(strings.Fields(line), "-b", broker.Address(), "--user", user, "--password-file", filepath.Join(folder, user))...)
		return strings.Join(strings.Fields(out+messages), " ")
	}
	as("root", 0, "user set ann --new-password-file "+filepath.Join(folder, "ann"))
	require.Contains(t, as("root", 0, "user list"), "ann SCRAM-SHA-256,SCRAM-SHA-512 root")
	require.Contains(t, as("ann", 1, "user list"), "needs the right to describe the cluster")
	as("ann", 1, "topic create logs.web")

	as("root", 0, "acl allow ann --operation create,describe-configs,read --topic-prefix logs.")
	as("root", 0, "acl deny User:ann --operation all --topic logs.audit --host 127.0.0.1")
	as("ann", 0, "topic create logs.web")
	as("ann", 1, "topic create logs.audit")
	require.Equal(t, "PRINCIPAL PERMISSION OPERATION RESOURCE NAME HOST User:ann allow read topic-prefix logs. *",
		as("root", 0, "acl list ann --topic logs.web --operation read"))
	require.Contains(t, as("root", 1, "acl remove ann --topic logs.web"), "nothing was removed")
	require.Contains(t, as("root", 2, "acl remove ann --topic="), "is empty")
	require.Contains(t, as("root", 2, "acl allow ann --operation read --topic logs.*"), "a prefix without it")
	require.Contains(t, as("root", 2, "acl allow ann --operation peek --cluster"), "not an operation")
	require.Equal(t, 4, strings.Count(as("root", 0, "acl remove ann"), "User:ann"))
	as("ann", 1, "topic create logs.app")

	require.Contains(t, as("root", 1, "user delete ann bob"), `user "bob" does not exist`)
	require.Contains(t, as("ann", 1, "topic list"), "password")
}

func TestANewPasswordIsTheFirstLineOfStandardInput(t *testing.T) {
	for given, want := range map[string]string{"with spaces \r\nmore": "with spaces ", "\ufeffno end": "no end", "": "", "\nsecond": ""} {
		command := new(cobra.Command)
		command.SetIn(strings.NewReader(given))
		password, err := readNewPassword(command, "", "ann")
		require.Equal(t, want, password)
		require.Equal(t, want == "", err != nil)
	}
}
