package client

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
)

func TestSalvageNamesWhatItCannotRead(t *testing.T) {
	directory := t.TempDir()
	out, _ := execute(t, program.Succeeded, "salvage", "--data-dir", directory, "--json")
	require.JSONEq(t, "[]", out)
	_, messages := execute(t, program.Failed, "salvage", "--data-dir", filepath.Join(directory, "absent"))
	require.Contains(t, messages, "absent")

	require.NoError(t, os.WriteFile(filepath.Join(directory, "torn"+core.StrandedSuffix), []byte("SLS1"), 0o600))
	_, messages = execute(t, program.Failed, "salvage", "--data-dir", directory)
	require.Contains(t, messages, "torn"+core.StrandedSuffix)
}

func TestOnlyAYesConfirmsAFailure(t *testing.T) {
	for typed, agreed := range map[string]bool{"y\n": true, "YES\r\n": true, "\n": false, "": false, "no\n": false} {
		require.Equal(t, agreed, agrees(t.Context(), strings.NewReader(typed)), typed)
	}
}
