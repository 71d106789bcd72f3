package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/s3test"
)

// patience ends a step that hangs. It says nothing about how fast a step should be.
const patience = 2 * time.Minute

var buildDirectory string

func TestMain(m *testing.M) {
	var err error
	if buildDirectory, err = os.MkdirTemp("", "sluice-test-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Every child inherits these, so none can reach for a developer's own account.
	for _, variable := range s3test.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
	status := m.Run()
	_ = os.RemoveAll(buildDirectory)
	os.Exit(status)
}

var buildOnce = sync.OnceValues(func() (string, error) {
	path := filepath.Join(buildDirectory, "sluice")
	// Debug information is most of the linker's work, and a stack trace does not need it.
	if output, err := exec.Command("go", "build", "-ldflags=-w", "-o", path, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w: %s", err, output)
	}
	return path, nil
})

// binary is the path of the real sluice, built by the first test that asks.
func binary(t testing.TB) string {
	t.Helper()
	path, err := buildOnce()
	require.NoError(t, err)
	return path
}

func patiently(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// outcome is how a program ended.
type outcome struct {
	status        int
	out, messages string
}

// execute runs any program to its end.
func execute(t testing.TB, input, path string, arguments ...string) outcome {
	t.Helper()
	var out, messages bytes.Buffer
	command := exec.CommandContext(patiently(t), path, arguments...)
	command.Dir = buildDirectory
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &out, &messages
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return outcome{command.ProcessState.ExitCode(), out.String(), messages.String()}
}

// succeeded returns the standard output of a program that must have exited with status 0.
func (o outcome) succeeded(t testing.TB) string {
	t.Helper()
	require.Equal(t, program.Succeeded, o.status, o.messages)
	return o.out
}

// failed returns the one line with which sluice must have explained that status.
func (o outcome) failed(t testing.TB, status int) string {
	t.Helper()
	require.Equal(t, status, o.status, o.messages)
	require.Regexp(t, `^sluice: [^\n]+\n$`, o.messages)
	return o.messages
}

// broker is a "sluice serve" that keeps its directory and its Kafka port across restarts. It is
// killed when the test ends.
type broker struct {
	*brokerprocess.Sluice
	t         testing.TB
	directory string
	flags     []string
}

func startBroker(t testing.TB, flags ...string) *broker {
	t.Helper()
	b := &broker{t: t, directory: filepath.Join(t.TempDir(), "data"), flags: flags}
	b.listen(brokerprocess.AnyPort)
	t.Cleanup(func() {
		if b.Kill(); t.Failed() {
			t.Logf("the broker's output since its last start:\n%s", b.Output())
		}
	})
	return b
}

// restart follows Kill or Stop.
func (b *broker) restart() {
	b.t.Helper()
	b.listen(b.Brokers)
}

func (b *broker) listen(address string) {
	b.t.Helper()
	started, err := brokerprocess.StartSluice(patiently(b.t), binary(b.t), b.directory, address, b.flags...)
	require.NoError(b.t, err)
	b.Sluice = started
}

// try runs a client command of sluice against the broker's Kafka port.
func (b *broker) try(input string, arguments ...string) outcome {
	b.t.Helper()
	return execute(b.t, input, binary(b.t), append([]string{"--brokers=" + b.Brokers, "--timeout=" + patience.String()}, arguments...)...)
}

// run is try for a command that reads no input and must succeed.
func (b *broker) run(arguments ...string) string {
	b.t.Helper()
	return b.try("", arguments...).succeeded(b.t)
}

// admin runs a command of sluice that must succeed against the broker's admin port.
func (b *broker) admin(arguments ...string) string {
	b.t.Helper()
	return execute(b.t, "", binary(b.t), append(arguments, "--admin", b.Admin)...).succeeded(b.t)
}

// client returns a franz-go client that reconnects at once, and is closed when the test ends.
func (b *broker) client(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client, err := kafkaclient.Dial(b.t.Context(), []string{b.Brokers}, patience, append([]kgo.Opt{
		kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
		kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.WithContext(b.t.Context()),
	}, options...)...)
	require.NoError(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

// poll waits for records, and returns at most count of them.
func poll(t testing.TB, client *kgo.Client, count int) []*kgo.Record {
	t.Helper()
	fetches := client.PollRecords(patiently(t), count)
	require.NoError(t, fetches.Err())
	return fetches.Records()
}

// decode reads what a command printed under --json.
func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// logLines makes text that compresses as a log does, with a few bytes that are not UTF-8.
func logLines(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "081109 %06d INFO dfs.DataNode: block blk_%d of %d bytes\tfrom caf\xe9-%d\n", i, i*7919, i*i%65521, i%13)
	}
	return text.String()
}

// requireSameText keeps a failure readable, where require.Equal would print both texts.
func requireSameText(t testing.TB, want, got string) {
	t.Helper()
	wantLines, gotLines := strings.SplitAfter(want, "\n"), strings.SplitAfter(got, "\n")
	for i := range min(len(wantLines), len(gotLines)) {
		require.Equal(t, wantLines[i], gotLines[i], "line %d", i+1)
	}
	require.Equal(t, len(wantLines), len(gotLines), "the number of lines")
}
