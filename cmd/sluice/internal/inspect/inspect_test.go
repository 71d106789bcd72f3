package inspect

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/server"
)

const records = 40

func inspect(t *testing.T, status int, arguments ...string) (out, messages string) {
	t.Helper()
	var output, errors strings.Builder
	command := Command()
	command.SetArgs(arguments)
	command.SetOut(&output)
	command.SetErr(&errors)
	require.Equal(t, status, program.Run(t.Context(), command), errors.String())
	return output.String(), errors.String()
}

func inspectAs[T report](t *testing.T, status int, path string) (found T) {
	t.Helper()
	out, _ := inspect(t, status, path, "--json")
	require.NoError(t, json.Unmarshal([]byte(out), &found))
	return found
}

// stoppedDirectory has the records of "logs" over several segments, and in the default tier.
func stoppedDirectory(t *testing.T) string {
	config := server.DefaultConfig()
	config.Listen, config.Admin, config.DataDirs = "127.0.0.1:0", "127.0.0.1:0", []string{t.TempDir()}
	config.SegmentBytes, config.JournalBytes, config.BufferBytes, config.Log = 128*units.KiB, 128*units.KiB, 32*units.KiB, slog.New(slog.DiscardHandler)
	running, err := server.Start(t.Context(), config)
	require.NoError(t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(running.Address()), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("logs"),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerLinger(0))
	require.NoError(t, err)
	for i := range records {
		require.NoError(t, client.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprintf("record %02d%8000s", i, ""))).FirstErr())
	}
	client.Close()
	flushed, err := http.Post("http://"+running.AdminAddress()+"/v1/tier/flush", "", nil)
	require.NoError(t, err)
	require.NoError(t, flushed.Body.Close())
	_, messages := inspect(t, program.Failed, config.DataDirs[0])
	require.Contains(t, messages, "is in use")
	require.NoError(t, running.Stop(context.Background()))
	return config.DataDirs[0]
}

func fingerprint(t *testing.T, root string) (files []string) {
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		data, _ := os.ReadFile(path)
		files = append(files, fmt.Sprint(path, info.ModTime(), sha256.Sum256(data)))
		return err
	}))
	return files
}

// spoil changes the first file that holds some text, a little after that.
func spoil(t *testing.T, pattern, text string) (path string) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			data[at+len(text)+3]++
			require.NoError(t, os.WriteFile(path, data, 0o600))
			return path
		}
	}
	require.Fail(t, "no file holds it", text)
	return ""
}

func TestInspectCountsEveryRecordFindsDamageAndChangesNothing(t *testing.T) {
	root := stoppedDirectory(t)
	before := fingerprint(t, root)
	found := inspectAs[directory](t, program.Succeeded, root)
	logs := found.Stores[0].Partitions[0]
	require.Greater(t, found.Stores[0].Segments, 2)
	require.EqualValues(t, 1, found.Node)
	require.Equal(t, "logs", logs.Topic)
	require.Equal(t, []int64{0, records - 1, records, records}, []int64{logs.FirstOffset, logs.LastOffset, logs.Records, *logs.TierEnd})
	out, _ := inspect(t, program.Succeeded, root)
	require.Regexp(t, `\ndata +logs +0 +0 +39 +40 +40 `, out)
	require.Equal(t, before, fingerprint(t, root))

	spoiled := spoil(t, filepath.Join(root, "data-*.log"), "record 03")
	before = fingerprint(t, root)
	data := inspectAs[directory](t, program.Failed, root).Stores[0]
	require.Len(t, data.Damage, 1)
	require.Equal(t, filepath.Base(spoiled), data.Damage[0].File)
	require.EqualValues(t, records-1, data.Partitions[0].Records)
	require.Equal(t, before, fingerprint(t, root))

	require.NoError(t, os.Truncate(spoiled, 64*units.KiB))
	require.Len(t, inspectAs[directory](t, program.Failed, root).Stores[0].Damage, 2, "the end of a sealed segment is missed too")

	objects, _ := filepath.Glob(filepath.Join(root, "tier", "data", "*", "*"))
	var holder string
	for _, path := range objects {
		if o := inspectAs[object](t, program.Succeeded, path); o.Kind == "blocks" && o.Blocks[len(o.Blocks)-1].LastOffset == records-1 {
			holder = path
		}
	}
	spoil(t, holder, "")
	require.Contains(t, inspectAs[object](t, program.Failed, holder).Blocks[0].Problem, "checksum")

	renamed := filepath.Join(t.TempDir(), "download")
	require.NoError(t, os.Rename(holder, renamed))
	for path, words := range map[string]string{renamed: "keep the one that it has", t.TempDir(): "not a data directory", spoiled: "give the directory", holder: "no such file"} {
		_, messages := inspect(t, program.Failed, path)
		require.Contains(t, messages, words)
	}
}
