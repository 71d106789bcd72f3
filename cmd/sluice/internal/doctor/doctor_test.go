package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/faults"
	"github.com/sluice/sluice/io/disk"
	"github.com/sluice/sluice/io/loop"
)

func execute(ctx context.Context, t *testing.T, wantStatus int, arguments ...string) (out []byte, messages string) {
	t.Helper()
	var output, errors bytes.Buffer
	command := Command()
	command.SetArgs(arguments)
	command.SetOut(&output)
	command.SetErr(&errors)
	require.Equal(t, wantStatus, program.Run(ctx, command), errors.String())
	return output.Bytes(), errors.String()
}

func requireEmpty(t *testing.T, folder string) {
	t.Helper()
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, left)
}

func hardwareInScenario(t *testing.T, profile string) string {
	t.Helper()
	scenario := filepath.Join(filepath.Dir(profile), "scenario.toml")
	require.NoError(t, os.WriteFile(scenario, []byte(`
		workload = {rate = 100, record_size = "100B"}
		hardware.file = "`+filepath.Base(profile)+`"
		faults.power_loss = 1
		run = {crashes = 2, window = "100ms", measure = "1s"}
		[option.adaptive]`), 0o600))
	result, err := faults.Run(t.Context(), scenario, faults.Options{})
	require.NoError(t, err)
	return result.Rows[0].Hardware
}

func TestADirectoryInUseIsMeasuredAndLeftAsItWas(t *testing.T) {
	directory, profile := t.TempDir(), filepath.Join(t.TempDir(), "hardware.toml")
	l := loop.New()
	defer l.Close()
	locked, err := disk.Open(l, directory, disk.Auto)
	require.NoError(t, err)
	defer func() { require.NoError(t, locked.Close()) }()

	out, _ := execute(t.Context(), t, program.Succeeded, directory, "--json", "--profile", profile, "--raid", "level=raid5,disks=4,chunk=64KiB")
	var reports []report
	require.NoError(t, json.Unmarshal(out, &reports))
	require.Len(t, reports, 1)
	require.EqualValues(t, 3*chunkBytes, reports[0].Array.StripeBytes)
	require.Positive(t, reports[0].Measured.Syncs)
	require.Positive(t, reports[0].Measured.WriteBytesPerSecond)
	requireEmpty(t, directory)
	require.Regexp(t, `(?i)raid ?5`, hardwareInScenario(t, profile))
}

func TestAScenarioAcceptsTheProfileOfEachKindOfStorage(t *testing.T) {
	for want, e := range map[string]examination{
		"nvme":      on(hardDisk("nvme0n1")),
		"raid ?10":  on(md("raid10", 5)),
		"raid ?1":   on(md("raid1", 2)),
		"raid ?5":   on(md("raid5", 4), journalled),
		"protected": on(hardDisk("sda"), stated, protected),
	} {
		profile := filepath.Join(t.TempDir(), "hardware.toml")
		require.NoError(t, writeProfile(profile, e))
		require.Regexp(t, "(?i)"+want, hardwareInScenario(t, profile))
		require.ErrorContains(t, writeProfile(profile, e), "exists")
	}
}

func TestAnInterruptLeavesNoScratchFileAndMakesNoDirectory(t *testing.T) {
	parent := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, messages := execute(ctx, t, program.Failed, "--data-dir", filepath.Join(parent, "not", "yet"))
	require.Contains(t, messages, "interrupted")
	requireEmpty(t, parent)
}

func TestBadArgumentsAreExplained(t *testing.T) {
	_, messages := execute(t.Context(), t, program.Failed, "doctor_test.go")
	require.Contains(t, messages, "is a file")
	_, messages = execute(t.Context(), t, program.Misused, t.TempDir(), t.TempDir(), "--profile", "both.toml")
	require.Contains(t, messages, "one directory")
	_, messages = execute(t.Context(), t, program.Misused, "--raid", "level=raid6,disks=3,chunk=64KiB")
	require.Contains(t, messages, "raid6 needs disks from 4")
}

func TestWithoutADirectoryTheVariablesOfServeCount(t *testing.T) {
	file := filepath.Join(t.TempDir(), "not-a-folder")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	t.Setenv("SLUICE_DATA_DIR", file)
	_, messages := execute(t.Context(), t, program.Failed)
	require.Contains(t, messages, file)
}
