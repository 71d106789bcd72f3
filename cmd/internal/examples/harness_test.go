package examples

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	// The examples import these, so a change there must make go test forget its cached result.
	_ "github.com/sluice/sluice/core/env/contract"
	_ "github.com/sluice/sluice/io/server"
)

func runIn(t *testing.T, folder, program string, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, arguments...)
	command.Dir = folder
	command.Env = append(command.Environ(), "GOPROXY=off", "GOFLAGS=", "GOWORK=off")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

// copyExample makes a module that depends on this checkout. It starts from the checkout's own
// requirements, so the build needs only the modules that this test was built from. A workspace,
// or go mod tidy, would look up those for other systems too.
func copyExample(t *testing.T, name string) (folder string) {
	const module = "github.com/sluice/sluice"
	checkout, err := filepath.Abs("../../..")
	require.NoError(t, err)
	folder = t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(filepath.Join(checkout, "docs/examples", name))))
	for _, file := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(checkout, file))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, file), content, 0o600))
	}
	runIn(t, folder, "go", "mod", "edit", "-module=example.com/"+name, "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	return folder
}
