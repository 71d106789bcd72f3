package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/s3test"
)

// remote is a bucket behind a proxy.
type remote struct {
	*s3test.Bucket
	proxy *s3test.Proxy
}

func startRemote(t testing.TB) remote {
	bucket := s3test.Start(t)
	return remote{bucket, s3test.StartProxy(t, bucket.Endpoint)}
}

func (r remote) flags(more ...string) []string {
	return append([]string{"--tier=" + r.URL("prod"), "--s3-endpoint=" + r.proxy.Endpoint}, more...)
}

// try runs a command of sluice that uses the bucket alone.
func (r remote) try(t testing.TB, arguments ...string) outcome {
	t.Helper()
	return execute(t, "", binary(t), append(arguments, r.flags()...)...)
}

// loseDisk kills the broker, and starts it again from the bucket alone.
func (b *broker) loseDisk(r remote) {
	b.t.Helper()
	b.Kill()
	require.NoError(b.t, os.RemoveAll(b.directory))
	r.try(b.t, "tier", "restore", "--data-dir", b.directory).succeeded(b.t)
	b.restart()
}

func (b *broker) tierStatus() core.TierStatus {
	b.t.Helper()
	return decode[core.TierStatus](b.t, b.admin("tier", "status", "--json"))
}

func (b *broker) awaitTier(reached func(core.TierStatus) bool) {
	b.t.Helper()
	for ctx := patiently(b.t); !reached(b.tierStatus()); time.Sleep(50 * time.Millisecond) {
		require.NoError(b.t, ctx.Err(), b.admin("tier", "status"))
	}
}

// sorted puts lines from several partitions into one order.
func sorted(text string) string {
	return strings.Join(slices.Sorted(strings.Lines(text)), "")
}

func TestARestoreAfterAFlushHasEveryRecordSettingAndCommit(t *testing.T) {
	t.Parallel()
	r := startRemote(t)
	b := startBroker(t, r.flags()...)
	b.run("topic", "create", "logs", "-p", "3", "--set", "retention.ms=-1", "--set", "max.message.bytes=2000000")
	b.try(logLines(3000), "produce", "logs", "--key-separator", "\t", "--header", "env=prod", "--acks", "1").succeeded(t)
	b.try(logLines(500), "produce", "plain", "--compression", "none").succeeded(t)
	b.run("consume", "plain", "--group", "indexer", "-n", "123")
	records := sorted(b.run("consume", "logs", "--json"))
	require.Contains(t, b.admin("tier", "flush"), r.URL("prod"))
	require.Regexp(t, `(?m)^plain +\S+ KiB +\S+ KiB +[2-9]\.\d +0 B +- `, b.admin("tier", "status"))

	b.loseDisk(r)
	requireSameText(t, records, sorted(b.run("consume", "logs", "--json")))
	requireSameText(t, records, sorted(r.try(t, "tier", "cat", "logs", "--json").succeeded(t)))
	require.Regexp(t, `(?s)max.message.bytes +2000000 .*retention.ms +-1 `, b.run("topic", "describe", "logs"))
	requireSameText(t, strings.TrimPrefix(logLines(500), logLines(123)), b.run("consume", "plain", "--group", "indexer"))
	require.Regexp(t, `(?s)plain +0 +500 .*restore +a restore skipped`, b.admin("losses", "plain"))
	require.Contains(t, b.admin("tier", "verify"), "no damage")

	b.try("later\n", "produce", "plain").succeeded(t)
	require.Equal(t, "later\n", b.run("consume", "plain", "--group", "indexer"))
	if kcat, err := exec.LookPath("kcat"); err == nil {
		read := execute(t, "", kcat, "-b", b.Brokers, "-C", "-t", "plain", "-e", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10")
		requireSameText(t, logLines(500)+"later\n", read.succeeded(t))
	}
}

func TestLosingTheDiskUnderLoadLosesNothingAtTheLevelTierAndReusesNoOffset(t *testing.T) {
	t.Parallel()
	r := startRemote(t)
	b := startBroker(t, r.flags()...)
	b.run("topic", "create", "orders", "-p", "4", "--set", "durability=tier")
	b.run("topic", "create", "logs")
	load := startLoad(b, "orders")
	plain := b.client(kgo.DefaultProduceTopic("logs"))
	last := int64(-1)
	for range 3 {
		load.awaitMore(300)
		exposed := kgo.StringRecord("perhaps never uploaded")
		require.NoError(t, plain.ProduceSync(patiently(t), exposed).FirstErr())
		require.Greater(t, exposed.Offset, last)
		last = exposed.Offset
		b.loseDisk(r)
	}
	load.awaitMore(300)
	load.finish()
	load.requireAllStored(b)
}

func TestATierThatIsGivenLaterGetsWhatTheDefaultOneAndTheLogHold(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	require.Contains(t, b.try("", "topic", "create", "orders", "--set", "durability=tier").failed(t, program.Failed), "--tier")
	b.run("topic", "create", "logs", "--set", "local.retention.bytes=1")
	b.try(logLines(1000), "produce", "logs").succeeded(t)
	require.Contains(t, b.admin("tier", "flush"), "no second copy")
	b.try("local\n", "produce", "logs").succeeded(t)
	records := b.run("consume", "logs", "--json")
	require.NoError(t, b.Stop())

	r := startRemote(t)
	b.flags = r.flags("--tier-interval=200ms")
	b.restart()
	requireSameText(t, records, b.run("consume", "logs", "--json"))
	b.awaitTier(func(s core.TierStatus) bool { return s.MovingBytes == 0 && s.Topics[0].UploadBacklogBytes == 0 })
	b.run("topic", "create", "orders", "--set", "durability=tier")
	b.admin("tier", "flush")
	left, err := filepath.Glob(filepath.Join(b.directory, "tier", "data", "*", "*"))
	require.NoError(t, err)
	require.Empty(t, left)
	b.loseDisk(r)
	requireSameText(t, records, b.run("consume", "logs", "--json"))
}

func TestABrokerRestartsDuringAnOutageAndAFlushWaitsItOut(t *testing.T) {
	t.Parallel()
	r := startRemote(t)
	b := startBroker(t, r.flags()...)
	r.proxy.SetOutage(s3test.Disconnecting)
	b.try("before\n", "produce", "logs").succeeded(t)
	require.NoError(t, b.Stop())
	b.restart()
	b.try("during\n", "produce", "logs").succeeded(t)
	require.Equal(t, "before\nduring\n", b.run("consume", "logs"))
	require.Regexp(t, `(?m)^Problem +\S`, b.admin("tier", "status"))

	flush, err := brokerprocess.Start(binary(t), "tier", "flush", "--admin", b.Admin, "--timeout=500ms")
	require.NoError(t, err)
	t.Cleanup(flush.Kill)
	require.NoError(t, flush.Await(patiently(t), 10*time.Millisecond, func() bool { return strings.Contains(flush.Output(), "to upload. Problem:") }))
	r.proxy.SetOutage(s3test.Up)
	require.NoError(t, flush.Wait(), flush.Output())
	require.Equal(t, "before\nduring\n", r.try(t, "tier", "cat", "logs").succeeded(t))
	require.Empty(t, b.tierStatus().Problem)
}

func TestDirectoriesAreAddedAndDrainedUnderLoad(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	b.run("topic", "create", "orders", "-p", "4")
	load := startLoad(b, "orders")
	load.awaitMore(500)
	require.Contains(t, execute(t, "", binary(t), "directory", "drain", b.directory, "--admin", b.Admin).failed(t, program.Failed), b.directory)

	second := filepath.Join(t.TempDir(), "second")
	added := execute(t, "", binary(t), "directory", "add", second, "--admin", b.Admin)
	require.Regexp(t, second+` +- +sound`, added.succeeded(t))
	require.Contains(t, added.messages, "--data-dir "+second)
	require.Regexp(t, `drained`, b.admin("directory", "drain", b.directory))
	require.Regexp(t, second+` +\(shared\) +4 `, b.admin("directory", "list"))
	load.awaitMore(500)

	require.Regexp(t, b.directory+` +- +sound`, b.admin("directory", "drain", b.directory, "--cancel"))
	b.admin("directory", "drain", second)
	load.awaitMore(500)
	load.finish()
	require.NoError(t, b.Stop())
	require.NoError(t, os.RemoveAll(second))
	b.restart()
	load.requireAllStored(b)
	require.JSONEq(t, "[]", b.admin("losses", "--json"))
}
