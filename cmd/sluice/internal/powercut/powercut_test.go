package powercut

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/sluice/internal/serve"
)

// The rig starts this very program, so the test binary stands in for sluice serve.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		root := &cobra.Command{Use: "sluice"}
		root.AddCommand(serve.Command())
		program.Main(root)
	}
	os.Exit(m.Run())
}

func execute(ctx context.Context, errors io.Writer, arguments ...string) (out string, status int) {
	var output bytes.Buffer
	command := Command()
	command.SetArgs(arguments)
	command.SetOut(&output)
	command.SetErr(errors)
	status = program.Run(ctx, command)
	return output.String(), status
}

// shortCuts gives the flags of a brief run, and checks at the end that it has left nothing.
func shortCuts(t *testing.T, flags ...string) []string {
	_, noFormat := exec.LookPath("mkfs.ext4")
	if _, noLoop := os.Stat("/dev/loop-control"); noFormat != nil || noLoop != nil || os.Geteuid() != 0 {
		t.Skip("needs root, loop devices and mkfs.ext4")
	}
	t.Parallel()
	scratch := t.TempDir()
	t.Cleanup(func() {
		left, err := os.ReadDir(scratch)
		require.NoError(t, err)
		require.Empty(t, left)
		images, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
		require.NoError(t, err)
		for _, image := range images {
			path, _ := os.ReadFile(image)
			require.NotContains(t, string(path), scratch)
		}
	})
	return slices.Concat([]string{"--dir", scratch, "--cuts", "2", "--load", "300ms", "--rate", "2000"}, flags)
}

func TestRealCutsKeepEveryPromise(t *testing.T) {
	var progress bytes.Buffer
	out, status := execute(t.Context(), &progress, shortCuts(t, "--json", "--flush", "every:interval=1h", "--max-exposed", "records=150")...)
	require.Equal(t, program.Succeeded, status, progress.String()+out)
	var result report
	require.NoError(t, json.Unmarshal([]byte(out), &result))
	require.Len(t, result.Rows, 3)
	for _, r := range result.Rows {
		require.Equal(t, kept, r.Verdict)
		require.Len(t, r.Cuts, 2)
		require.Positive(t, r.Acknowledged)
		require.LessOrEqual(t, r.LostWorst, int64(150))
	}
	require.Zero(t, result.Rows[2].LostWorst)
}

func TestABrokerThatLosesItsFilesFailsTheRun(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	forgetful := filepath.Join(t.TempDir(), "forgetful")
	script := "#!/bin/sh\nrm -f -- \"$3\"/*.log\nexec '" + self + "' \"$@\"\n"
	require.NoError(t, os.WriteFile(forgetful, []byte(script), 0o700))

	var messages bytes.Buffer
	out, status := execute(t.Context(), &messages, shortCuts(t, "--sluice", forgetful, "--levels", "synced", "--cuts", "1")...)
	require.Equal(t, program.Failed, status)
	require.Regexp(t, `synced .* broken`, out)
	require.Contains(t, messages.String(), "a promise was broken")
}

type interrupter struct {
	strings.Builder
	interrupt func()
}

func (i *interrupter) Write(text []byte) (int, error) {
	i.interrupt()
	return i.Builder.Write(text)
}

func TestAnInterruptLeavesNothingBehind(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	messages := &interrupter{interrupt: cancel}
	_, status := execute(ctx, messages, shortCuts(t)...)
	require.Equal(t, program.Failed, status)
	require.Contains(t, messages.String(), "interrupted")
}

func TestAWrongCommandLineIsRefusedBeforeAnythingIsMade(t *testing.T) {
	for arguments, message := range map[string]string{
		"--file-system btrfs":       "use ext4 or xfs",
		"--cuts 0":                  "at least 1",
		"--levels sync":             "not memory, written or synced",
		"--record-size 4":           "from 8 bytes",
		"--load 1h":                 "lower the rate",
		"--flush sometimes":         "--flush",
		"--max-exposed rows=1":      "--max-exposed",
		"--kafka missing.sh":        "--kafka",
		"--kafka k.sh --io default": "--io",
	} {
		var messages bytes.Buffer
		_, status := execute(t.Context(), &messages, strings.Fields(arguments)...)
		require.Equal(t, program.Misused, status, arguments)
		require.Contains(t, messages.String(), message)
	}
}
