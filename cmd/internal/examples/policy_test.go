package examples

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/faults"
)

func TestAPolicyFromAnotherModuleIsMeasuredAndServes(t *testing.T) {
	t.Parallel()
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
