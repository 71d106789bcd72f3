package examples

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/faults"
	// The example imports it, so a change there must make go test forget its cached result.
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

func TestAPolicyFromAnotherModuleIsMeasuredAndServes(t *testing.T) {
	folder := copyExample(t, "policy")
	binary := filepath.Join(folder, "lull")
	runIn(t, folder, "go", "build", "-ldflags=-s -w", "-buildvcs=false", "-o", binary, ".")

	t.Run("in the simulator", func(t *testing.T) {
		require.Contains(t, runIn(t, folder, binary, "report", "lull.toml", "report", "run.crashes=20"), "lull")
		require.FileExists(t, filepath.Join(folder, "report/report.html"))
		saved, err := os.ReadFile(filepath.Join(folder, "report/report.json"))
		require.NoError(t, err)
		var report faults.Report
		require.NoError(t, json.Unmarshal(saved, &report))
		require.Len(t, report.Rows, 3)
		eager, patient := report.Rows[1], report.Rows[2]
		require.Greater(t, eager.Speed.SyncsPerSecond, patient.Speed.SyncsPerSecond)
		require.Less(t, eager.LostPerYear.Mean, patient.LostPerYear.Mean)
	})

	t.Run("in a real broker", func(t *testing.T) {
		broker, err := brokerprocess.StartSluice(t.Context(), binary, t.TempDir(), brokerprocess.AnyPort, "--flush", "lull:quiet=1ms")
		require.NoError(t, err)
		defer broker.Kill()
		client, err := kgo.NewClient(kgo.SeedBrokers(broker.Brokers), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("logs"),
			kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"logs": {0: kgo.NewOffset().AtStart()}}))
		require.NoError(t, err)
		defer client.Close()
		require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord("hello")).FirstErr())
		fetches := client.PollRecords(t.Context(), 1)
		require.NoError(t, fetches.Err())
		require.Equal(t, "hello", string(fetches.Records()[0].Value))
		require.NoError(t, broker.Stop())
	})
}
