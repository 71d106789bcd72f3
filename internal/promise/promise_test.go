package promise

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func newRecord(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "record.txt")
	require.NoError(t, os.WriteFile(path, []byte("# Letters.\nb\nc\n"), 0o600))
	return path
}

func TestARemovalIsToldFromAnAddition(t *testing.T) {
	complaints, err := compare(newRecord(t), []string{"c", "a"}, false)
	require.NoError(t, err)
	require.Len(t, complaints, 2)
	require.Regexp(t, `^REMOVED.*\n- b$`, complaints[0])
	require.Regexp(t, `^ADDED.*\n\+ a$`, complaints[1])
}

func TestAnUpdateAddsAndNeverRemoves(t *testing.T) {
	path := newRecord(t)
	complaints, err := compare(path, []string{"c", "a", "a"}, true)
	require.NoError(t, err)
	require.Len(t, complaints, 1)
	require.Contains(t, complaints[0], "REMOVED")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "# Letters.\na\nb\nc\n", string(text))
}
