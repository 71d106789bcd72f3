//go:build clients

package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	haystack, haystackPartitions = "haystack", 2
	recordsPerNeedle             = 100_000
)

// greetings are what Java prints when all is well.
var greetings = regexp.MustCompile(`(?m)^(Picked up JAVA_TOOL_OPTIONS|The consumer rebalance protocol).*\n`)

func besidesDeliveries(printed string) string {
	return greetings.ReplaceAllString(deliveryLine.ReplaceAllString(printed, ""), "")
}

// needles is a topic in which one record in recordsPerNeedle matches, and those that read its views.
type needles struct {
	*broker
	producer *kgo.Client
	want     []delivery
	// readers has those who share the partitions of a view, by its name.
	readers map[string][]*child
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
		n.want = append(n.want, delivery{partition, record.Offset, string(record.Value)})
	}
	require.NoError(n.t, n.producer.Flush(patiently(n.t)))
}

// view makes one for each reader, so that none gains from another's scan. No summary helps with a key.
func (n *needles) view(name string) string {
	n.run("view", "create", name, "--of", haystack, "--filter", `key == "needle"`)
	return name
}

func (n *needles) deliveries(view string) (deliveries []delivery) {
	for _, reader := range n.readers[view] {
		deliveries = append(deliveries, reader.deliveries()...)
	}
	return deliveries
}

func (n *needles) awaitReaders() {
	for view, readers := range n.readers {
		readers[0].await("read every match", func() bool { return len(n.deliveries(view)) >= len(n.want) })
	}
}

// It runs alone, since kafka-go reports an error for a reply that is even a second late.
func TestStockClientsReadASparseView(t *testing.T) {
	// With so little memory, many reads and every search for an end stop short of the next match.
	b := startBroker(t, "--memory", "64MiB")
	b.run("topic", "create", haystack, "--partitions", fmt.Sprint(haystackPartitions))
	n := &needles{broker: b, readers: map[string][]*child{},
		producer: b.client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.Lz4Compression()))}
	for range 5 {
		n.hide()
	}
	for _, client := range stockClients {
		view := n.view(client.name)
		for partition := range haystackPartitions {
			n.readers[view] = append(n.readers[view], client.start(b, read, view, partition))
		}
	}
	for _, client := range stockMembers {
		view := n.view(client.name + "-group")
		n.readers[view] = []*child{client.start(b, join, view, view)}
	}
	for range 3 {
		n.awaitReaders()
		time.Sleep(2 * time.Second) // Several waits end with nothing.
		n.hide()
	}
	n.awaitReaders()

	for _, way := range [][]string{{"-C", "-t", n.view("to-end")}, {"-G", "to-end", n.view("to-end-in-group")}} {
		ended := execute(t, "", "kcat", append([]string{"-b", b.Brokers, "-e", "-q", "-f", `%p %o %s\n`, "-X", "auto.offset.reset=earliest"}, way...)...)
		assert.Equal(t, byPartition(n.want), byPartition(parseDeliveries(ended.succeeded(t))), "kcat -e %s", way)
		assert.Empty(t, besidesDeliveries(ended.out+ended.messages))
	}
	require.Len(t, strings.Fields(b.run("consume", n.view("consume"))), len(n.want))
	for view, readers := range n.readers {
		if strings.HasSuffix(view, "-group") {
			readers[0].await("have no lag", func() bool {
				lags, err := kadm.NewClient(n.producer).Lag(t.Context(), view)
				return err == nil && len(lags[view].Lag[view]) == haystackPartitions && lags[view].Lag.Total() == 0
			})
		}
		assert.Equal(t, byPartition(n.want), byPartition(n.deliveries(view)), view)
		for _, reader := range readers {
			assert.Empty(t, besidesDeliveries(reader.text()+reader.Output()), "the errors of %s", reader.name)
		}
	}
}
