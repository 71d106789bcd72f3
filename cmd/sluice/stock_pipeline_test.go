//go:build clients && pipeline

package main

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	syslogTopic, syslogView = "syslog", "syslog-db"
	roundMessages           = 600
)

// pipeline runs the files in docs/examples/pipeline, with only their ports and folder changed.
type pipeline struct {
	fragile
	folder string
	syslog net.Conn
	flink  *child
	// sent has the messages that each of the topic and the view must give, and doomed those that the broker lost.
	sent, doomed map[string][]string
}

func startPipeline(t *testing.T) *pipeline {
	b, folder := startBroker(t), t.TempDir()
	topic := createFragile(b, syslogTopic)
	b.run("view", "create", syslogView, "--of", syslogTopic, "--filter", `key startsWith "db-"`)

	require.NoError(t, os.CopyFS(folder, os.DirFS("../../docs/examples/pipeline")))
	local := strings.NewReplacer("/tmp/pipeline", folder, "127.0.0.1:9092", b.Brokers,
		`port="5514"`, `port="0" listenPortFileName="`+folder+`/port"`)
	for _, name := range []string{"rsyslog.conf", "job.properties"} {
		text, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(local.Replace(string(text))), 0o600))
	}
	built := execute(t, "", "mvn", "--batch-mode", "--quiet", "--file", folder, "compile")
	require.Zero(t, built.status, built.out)

	p := &pipeline{fragile: topic, folder: folder, sent: map[string][]string{}, doomed: map[string][]string{}}
	startChild(t, "rsyslog", "rsyslogd", "-n", "-f", folder+"/rsyslog.conf", "-i", folder+"/rsyslog.pid").await("listen", func() bool {
		port, err := os.ReadFile(folder + "/port")
		if err != nil || len(port) == 0 {
			return false
		}
		p.syslog, err = net.Dial("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
		return err == nil
	})
	t.Cleanup(func() { _ = p.syslog.Close() })
	p.startFlink()
	return p
}

func (p *pipeline) startFlink(arguments ...string) {
	p.flink = startChild(p.t, "Flink", append([]string{"java", "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=" + p.t.TempDir(),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.org.apache.flink.metrics=error",
		"-cp", p.folder + "/target/classes:" + p.folder + "/target/dependency/*", "Archive", p.folder + "/job.properties"}, arguments...)...)
}

// resumeFlink takes the latest checkpoint. Their numbers go on from one run to the next.
func (p *pipeline) resumeFlink() {
	complete, err := filepath.Glob(p.folder + "/checkpoints/*/chk-*/_metadata")
	require.NoError(p.t, err)
	require.NotEmpty(p.t, complete)
	number := func(path string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(filepath.Dir(path)), "chk-"))
		return n
	}
	p.startFlink("--execution.state-recovery.path", slices.MaxFunc(complete, func(a, b string) int { return cmp.Compare(number(a), number(b)) }))
}

// send gives rsyslog a round of messages from twenty hosts, half of which the view takes.
func (p *pipeline) send(round string, also ...map[string][]string) {
	for i := range roundMessages {
		host, message := fmt.Sprintf("%s-%d", []string{"db", "web"}[i%2], i%20), fmt.Sprintf(`%s %d: "café" is closed`, round, i)
		_, err := fmt.Fprintf(p.syslog, "<14>1 2026-03-01T12:00:00Z %s shop - - - %s\n", host, message)
		require.NoError(p.t, err)
		for _, lists := range append(also, p.sent) {
			if lists[syslogTopic] = append(lists[syslogTopic], message); i%2 == 0 {
				lists[syslogView] = append(lists[syslogView], message)
			}
		}
	}
}

// archived has what Flink has published, and so has in a complete checkpoint. Other files are hidden.
func (p *pipeline) archived(topic string) (deliveries []delivery) {
	files, err := filepath.Glob(filepath.Join(p.folder, "archive", topic, "*", "part-*"))
	require.NoError(p.t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(p.t, err)
		deliveries = append(deliveries, parseDeliveries(string(text))...)
	}
	return slices.DeleteFunc(deliveries, isTick)
}

func (p *pipeline) awaitArchive() {
	for topic, sent := range p.sent {
		p.flink.await("archive "+topic, func() bool { return len(p.messages(p.archived(topic))) >= len(sent) })
	}
}

func (p *pipeline) awaitFetches() {
	for topic := range p.sent {
		p.awaitFetch(p.flink, topic, "archive-"+topic+"-0")
	}
}

// messages is sorted, and has each once: rsyslog sends one again when it finds that the broker was away.
func (p *pipeline) messages(deliveries []delivery) (messages []string) {
	for _, d := range deliveries {
		messages = append(messages, decode[struct{ Message string }](p.t, d.value).Message)
	}
	return slices.Compact(slices.Sorted(slices.Values(messages)))
}

func TestPipelineFromRsyslogToFlinkResumesAcrossGaps(t *testing.T) {
	p := startPipeline(t)
	p.send("first")
	p.awaitArchive()
	var gaps ledger
	var crashes int
	// crash loses a round that is in Flink's latest checkpoint.
	crash := func(round string, meanwhile func()) {
		crashes++
		gaps = append(gaps, p.lose(func() {
			p.send(round, p.doomed)
			p.awaitArchive()
			meanwhile()
		})...)
	}

	// Flink resumes at offsets that lie beyond the end of the log.
	crash("doomed once", p.flink.Kill)
	p.resumeFlink()
	p.awaitFetches()
	p.send("second")
	p.awaitArchive()

	// It resumes inside a gap that records already follow.
	crash("doomed twice", p.flink.Kill)
	p.send("third")
	await(t, func() bool {
		return len(p.messages(slices.DeleteFunc(p.stored(syslogTopic), isTick))) == 3*roundMessages
	})
	p.resumeFlink()
	p.awaitArchive()

	// It runs on.
	crash("doomed thrice", func() {})
	p.awaitFetches()
	p.send("fourth")
	p.awaitArchive()

	for topic, sent := range p.sent {
		archived := p.archived(topic)
		require.Equal(t, slices.Sorted(slices.Values(sent)), p.messages(archived), "every message of %s is archived", topic)
		kept := slices.DeleteFunc(slices.Clone(archived), gaps.covers)
		require.ElementsMatch(t, slices.DeleteFunc(p.stored(topic), isTick), kept, "each record that %s has is archived once", topic)
		lost := slices.DeleteFunc(slices.Clone(archived), func(d delivery) bool { return !gaps.covers(d) })
		require.Equal(t, slices.Sorted(slices.Values(p.doomed[topic])), p.messages(lost))
		require.Len(t, lost, len(p.doomed[topic]), "so is each that it lost")
		repeated := len(archived) - len(sent)
		require.LessOrEqual(t, repeated, crashes, "rsyslog repeats at most one message for each crash")
		t.Logf("%s: %d messages, %d repeated by rsyslog, %d records archived, %d of them from the ledger's %d gaps",
			topic, len(sent), repeated, len(archived), len(lost), len(gaps))
	}
}
