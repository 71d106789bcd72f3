package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
)

const (
	haystack, haystackPartitions = "haystack", 2
	recordsPerNeedle             = 100_000
)

// needles is a topic in which one record in recordsPerNeedle matches, and those that read its views.
type needles struct {
	*broker
	producer *kgo.Client
	// want has a line for each match, as the readers print it.
	want []string
	// readers gives what each has printed, errors and all, by the name of its view and its group.
	readers map[string]func() string
}

// hide adds one match, with other records on both sides of it.
func (n *needles) hide() {
	partition := int32(len(n.want) % haystackPartitions)
	for i := range recordsPerNeedle {
		record := &kgo.Record{Topic: haystack, Partition: partition, Key: []byte("hay"), Value: strconv.AppendInt(nil, int64(i), 10)}
		if i != recordsPerNeedle/3 {
			n.producer.Produce(n.t.Context(), record, nil)
			continue
		}
		record.Key, record.Value = []byte("needle"), fmt.Append(nil, "needle", len(n.want))
		require.NoError(n.t, n.producer.ProduceSync(patiently(n.t), record).FirstErr())
		n.want = append(n.want, fmt.Sprintf("%d %d %s", partition, record.Offset, record.Value))
	}
	require.NoError(n.t, n.producer.Flush(patiently(n.t)))
}

// view makes one for each reader, so that none gains from another's scan. No summary helps with a key.
func (n *needles) view(name string) string {
	n.run("view", "create", name, "--of", haystack, "--filter", `key == "needle"`)
	return name
}

func (n *needles) start(name string, command ...string) {
	process, err := brokerprocess.Start(command[0], command[1:]...)
	require.NoError(n.t, err)
	n.t.Cleanup(process.Kill)
	n.readers[name] = process.Output
}

// startBoth runs one of the programs in testdata/readers alone, and another in a group.
func (n *needles) startBoth(name string, command ...string) {
	n.start(name, append(command, n.Brokers, n.view(name), fmt.Sprint(haystackPartitions))...)
	n.startInGroup(name+"-group", command...)
}

func (n *needles) startInGroup(name string, command ...string) {
	n.start(name, append(command, n.Brokers, n.view(name), fmt.Sprint(haystackPartitions), name)...)
}

func (n *needles) startFranzGo(name string, options ...kgo.Opt) {
	var mutex sync.Mutex
	var out strings.Builder
	client := n.client(append(options, kgo.ConsumeTopics(n.view(name)))...)
	go func() {
		for n.t.Context().Err() == nil {
			fetches := client.PollFetches(n.t.Context())
			mutex.Lock()
			fetches.EachRecord(func(r *kgo.Record) { fmt.Fprintln(&out, r.Partition, r.Offset, string(r.Value)) })
			fetches.EachError(func(_ string, _ int32, err error) { fmt.Fprintln(&out, err) })
			mutex.Unlock()
		}
	}()
	n.readers[name] = func() string {
		mutex.Lock()
		defer mutex.Unlock()
		return out.String()
	}
}

func (n *needles) kcat(arguments ...string) []string {
	return append([]string{"kcat", "-b", n.Brokers, "-q", "-u", "-f", `%p %o %s\n`, "-X", "auto.offset.reset=earliest"}, arguments...)
}

// check keeps the order within each partition.
func (n *needles) check(name, printed string) {
	byPartition := func(lines []string) []string {
		return slices.SortedStableFunc(slices.Values(lines), func(a, b string) int { return strings.Compare(a[:min(1, len(a))], b[:min(1, len(b))]) })
	}
	assert.Equal(n.t, byPartition(n.want), byPartition(strings.Split(strings.TrimSpace(printed), "\n")), name)
}

func (n *needles) awaitReaders() {
	deadline := time.Now().Add(patience)
	for name, printed := range n.readers {
		for strings.Count(printed(), " needle") < len(n.want) {
			require.True(n.t, time.Now().Before(deadline), "%s has stalled:\n%s", name, printed())
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func TestStockClientsReadASparseView(t *testing.T) {
	python := os.Getenv("SLUICE_PYTHON")
	if python == "" {
		t.Skip("set SLUICE_PYTHON to a Python that has confluent-kafka and kafka-python; kcat and what kafka.sh needs must be there too")
	}
	sources, err := filepath.Abs("testdata/readers")
	require.NoError(t, err)
	goReaders := filepath.Join(t.TempDir(), "readers")
	execute(t, "", "go", "build", "-C", sources, "-o", goReaders, ".").succeeded(t)
	require.NoError(t, exec.Command("../sluice-bench/kafka.sh", "fetch").Run())
	fetched, _ := filepath.Glob(cmp.Or(os.Getenv("XDG_CACHE_HOME"), os.Getenv("HOME")+"/.cache") + "/sluice/kafka-*/jars")
	require.NotEmpty(t, fetched)
	classes, jars := t.TempDir(), slices.Max(fetched)+"/*"
	execute(t, "", "javac", "-proc:none", "-cp", jars, "-d", classes, sources+"/Reader.java").succeeded(t)
	java := []string{"java", "-XX:TieredStopAtLevel=1", "-Xmx128m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classes + ":" + jars, "Reader"}

	// With so little memory, many reads and every search for an end stop short of the next match.
	n := &needles{broker: startBroker(t, "--memory", "64MiB"), readers: map[string]func() string{}}
	n.run("topic", "create", haystack, "--partitions", fmt.Sprint(haystackPartitions))
	n.producer = n.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	for range 5 {
		n.hide()
	}
	n.startBoth("java", append(java, "classic")...)
	n.startInGroup("java-consumer-group", append(java, "consumer")...)
	for _, name := range []string{"sarama", "kafka-go"} {
		n.startBoth(name, goReaders, name)
	}
	for _, name := range []string{"confluent-kafka", "kafka-python"} {
		n.startBoth(name, python, sources+"/reader.py", name)
	}
	n.start("kcat", n.kcat("-C", "-t", n.view("kcat"))...)
	n.start("kcat-group", n.kcat("-G", "kcat-group", n.view("kcat-group"))...)
	n.startFranzGo("franz-go")
	n.startFranzGo("franz-go-group", kgo.ConsumerGroup("franz-go-group"))
	for range 3 {
		n.awaitReaders()
		time.Sleep(2 * time.Second) // Several waits end with nothing.
		n.hide()
	}
	n.awaitReaders()

	for name, command := range map[string][]string{
		"kcat -e":    n.kcat("-e", "-C", "-t", n.view("to-end")),
		"kcat -e -G": n.kcat("-e", "-G", "to-end", n.view("to-end-in-group")),
	} {
		ended := execute(t, "", command[0], command[1:]...)
		n.check(name, ended.succeeded(t)+ended.messages)
	}
	require.Len(t, strings.Fields(n.run("consume", n.view("consume"))), len(n.want))
	for name, printed := range n.readers {
		if strings.HasSuffix(name, "-group") {
			assert.Eventually(t, func() bool {
				lags, err := kadm.NewClient(n.producer).Lag(t.Context(), name)
				return err == nil && len(lags[name].Lag[name]) == haystackPartitions && lags[name].Lag.Total() == 0
			}, patience, 200*time.Millisecond, "the lag of %s reaches zero", name)
		}
		n.check(name, printed())
	}
	t.Logf("%d readers each got %d matches", len(n.readers), len(n.want))
}
