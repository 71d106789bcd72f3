package client

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/io/server"
)

// tiered is a broker whose tier is a folder. The tier has six records of logs, an hour apart from
// 2026-03-01T00:00:00Z on, which go to its two partitions in turn.
type tiered struct {
	*server.Server
	folder, url string
}

func startTiered(t *testing.T) tiered {
	config, folder := testConfig(t.TempDir()), t.TempDir()
	config.Tier.URL = "file://" + folder
	broker := tiered{start(t, config), folder, config.Tier.URL}
	execute(t, program.Succeeded, "topic", "create", "logs", "-p", "2", "--set", "retention.ms=-1", "-b", broker.Address())
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	require.NoError(t, err)
	defer client.Close()
	for hour := range 6 {
		record := &kgo.Record{Topic: "logs", Partition: int32(hour % 2), Value: fmt.Append(nil, hour), Timestamp: time.Date(2026, 3, 1, hour, 0, 0, 0, time.UTC)}
		require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	execute(t, program.Succeeded, "tier", "flush", "--admin", broker.AdminAddress())
	return broker
}

// spoil changes the first byte of each object that matches, or only of the last.
func (b tiered) spoil(t *testing.T, pattern string, last bool) {
	paths, err := filepath.Glob(filepath.Join(b.folder, pattern))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	if last {
		paths = paths[len(paths)-1:]
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		data[0]++
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

func TestCatSelectsByTimeAndPartition(t *testing.T) {
	t.Setenv("SLUICE_TIER", startTiered(t).url)
	for want, flags := range map[string][]string{
		"0\n2\n4\n1\n3\n5\n": nil,
		"2\n1\n3\n":          {"--from", "2026-03-01T01:00:00Z", "--to", "2026-03-01T04:00:00Z"},
		"135":                {"-p", "1", "-p", "1", "--format", "raw"},
		"":                   {"--from", "2026-03-01T05:00:01Z"},
	} {
		out, _ := execute(t, program.Succeeded, append([]string{"tier", "cat", "logs"}, flags...)...)
		require.Equal(t, want, out, flags)
	}
}

func TestMistakesWithTheTierAloneAreNamed(t *testing.T) {
	broker, missing := startTiered(t), filepath.Join(t.TempDir(), "missing")
	for saying, c := range map[string]struct {
		status    int
		arguments []string
	}{
		"with --tier":        {program.Misused, []string{"cat", "logs"}},
		"a data directory":   {program.Misused, []string{"restore", "--tier", broker.url}},
		"write file://":      {program.Misused, []string{"cat", "logs", "--tier", broker.folder}},
		"write a time":       {program.Misused, []string{"cat", "logs", "--tier", broker.url, "--from", "1500"}},
		"is not before":      {program.Misused, []string{"cat", "logs", "--tier", broker.url, "--from", "1h", "--to", "2h"}},
		`no topic "log"`:     {program.Failed, []string{"cat", "log", "--tier", broker.url}},
		"has no partition 2": {program.Failed, []string{"cat", "logs", "--tier", broker.url, "-p", "2"}},
		"there is no folder": {program.Failed, []string{"cat", "logs", "--tier", "file://" + missing}},
		"holds no cluster":   {program.Failed, []string{"restore", "--tier", "file://" + t.TempDir(), "--data-dir", t.TempDir()}},
	} {
		_, messages := execute(t, c.status, append([]string{"tier"}, c.arguments...)...)
		require.Contains(t, messages, saying)
	}
	require.NoDirExists(t, missing)
}

func TestDamageFailsVerifyAndCatAndEntersTheLedger(t *testing.T) {
	broker, config := startTiered(t), testConfig(t.TempDir())
	config.Tier.URL = broker.url
	execute(t, program.Succeeded, "tier", "restore", "--tier", broker.url, "--data-dir", config.DataDirs[0])
	admin := start(t, config).AdminAddress()
	out, _ := execute(t, program.Succeeded, "tier", "verify", "--admin", admin, "--json")
	require.JSONEq(t, `{"blocks":2,"damaged":[]}`, out)

	broker.spoil(t, "data/shared/*", false)
	out, messages := execute(t, program.Failed, "tier", "cat", "logs", "--tier", broker.url)
	require.Equal(t, "1\n3\n5\n", out)
	require.Contains(t, messages, "offsets 0 to 2 of partition 0")
	out, _ = execute(t, program.Failed, "tier", "verify", "--admin", admin)
	require.Regexp(t, `(?m)^logs +0 +0 +2$`, out)
	out, _ = execute(t, program.Succeeded, "losses", "--admin", admin)
	require.Regexp(t, `(?s)logs +0 +0 +2 +3 +tier_damage.*tier_damage +an object in the tier`, out)
}

func TestADamagedJournalIsRestoredOnlyWithConsent(t *testing.T) {
	broker := startTiered(t)
	execute(t, program.Succeeded, "topic", "create", "later", "-b", broker.Address())
	execute(t, program.Succeeded, "tier", "flush", "--admin", broker.AdminAddress())
	broker.spoil(t, "meta/*/*", true)
	t.Setenv("SLUICE_DATA_DIR", t.TempDir())
	_, messages := execute(t, program.Failed, "tier", "restore", "--tier", broker.url)
	require.Contains(t, messages, "--accept-older")
	out, _ := execute(t, program.Succeeded, "tier", "restore", "--tier", broker.url, "--accept-older")
	require.Contains(t, out, "Restored 1 topic with 2 partitions")
}

func TestARestoreRefusesASurvivingDirectoryBeforeItFences(t *testing.T) {
	broker, survivor := startTiered(t), t.TempDir()
	require.NoError(t, startBroker(t, survivor).Stop(t.Context()))
	_, messages := execute(t, program.Failed, "tier", "restore", "--tier", broker.url, "--data-dir", t.TempDir(), "--data-dir", survivor)
	require.Contains(t, messages, survivor+" is not empty")
	execute(t, program.Succeeded, "topic", "create", "later", "-b", broker.Address())
	execute(t, program.Succeeded, "tier", "flush", "--admin", broker.AdminAddress())
}

func TestStatusShowsABackfillAndKeepsAProblemAsText(t *testing.T) {
	admin := answering(t, http.StatusOK, `{"name":"s3://b","remote":true,"problem":"down\u001b[2J","moving_bytes":2048,
		"topics":[{"topic":"logs","local_bytes":4096,"upload_backlog_bytes":1024,"upload_lag_seconds":61.2,"requests":{"puts":3,"gets":4}}]}`)
	out, _ := execute(t, program.Succeeded, "tier", "status", "--admin", admin)
	require.Regexp(t, `Problem +down\\x1b\[2J\nNote +STORED leaves out.*\nBacklog +1 KiB to upload, and 2 KiB to move`, out)
	require.Regexp(t, `logs +4 KiB +0 B +- +1 KiB +1m1s +3 +4`, out)
}

func TestADrainThatCannotEndFails(t *testing.T) {
	for saying, body := range map[string]string{
		"cancelled":      `[{"name":"/a","stores":[{"partitions":1}]}]`,
		"bad sector":     `[{"name":"/a","draining":true,"read_fence":"bad sector","stores":[{"partitions":1}]}]`,
		"did not open":   `[{"name":"/a","draining":true,"write_fence":"did not open","stores":[]}]`,
		"no longer has ": `[]`,
	} {
		_, messages := execute(t, program.Failed, "directory", "drain", "/a", "--admin", answering(t, http.StatusOK, body))
		require.Contains(t, messages, saying)
	}
}
