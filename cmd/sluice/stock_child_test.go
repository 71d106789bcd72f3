//go:build clients

package main

import (
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
)

// child is a program that runs beside the test, and is killed when that ends. Its Output is what
// it has put on standard error.
type child struct {
	*brokerprocess.Process
	t     testing.TB
	name  string
	input io.WriteCloser
	// transcript is its standard output.
	transcript
}

func startChild(t testing.TB, name string, line ...string) *child {
	t.Helper()
	c, command := &child{t: t, name: name}, exec.Command(line[0], line[1:]...)
	command.Stdout = &c.transcript
	var err error
	c.input, err = command.StdinPipe()
	require.NoError(t, err)
	c.Process, err = brokerprocess.StartCommand(command)
	require.NoError(t, err, name)
	t.Cleanup(func() {
		if c.Kill(); t.Failed() && c.Output() != "" {
			t.Logf("%s said:\n%s", name, c.Output()[max(0, len(c.Output())-3000):])
		}
	})
	return c
}

func absolute(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	return path
}

func (c *child) feed(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.input, text)
	require.NoError(c.t, err, c.name)
}

// finish ends a producer's input, upon which it must deliver all that it has and succeed.
func (c *child) finish() {
	c.t.Helper()
	require.NoError(c.t, c.input.Close())
	defer time.AfterFunc(patience, c.Kill).Stop()
	require.NoError(c.t, c.Wait(), c.name)
}

// await fails at once if the program exits.
func (c *child) await(what string, reached func() bool) {
	c.t.Helper()
	require.NoError(c.t, c.Await(patiently(c.t), 50*time.Millisecond, reached), "waiting for %s to %s", c.name, what)
}

// delivery is a record as a consumer got it.
type delivery struct {
	partition int32
	offset    int64
	value     string
}

// Kafka's console consumer labels the numbers.
var deliveryLine = regexp.MustCompile(`(?m)^(?:Partition:)?(\d+)\s(?:Offset:)?(\d+)\s(.*)\n`)

func parseDeliveries(text string) (deliveries []delivery) {
	for _, fields := range deliveryLine.FindAllStringSubmatch(text, -1) {
		partition, _ := strconv.ParseInt(fields[1], 10, 32)
		offset, _ := strconv.ParseInt(fields[2], 10, 64)
		deliveries = append(deliveries, delivery{int32(partition), offset, fields[3]})
	}
	return deliveries
}

func (c *child) deliveries() []delivery { return parseDeliveries(c.text()) }

// byPartition keeps the order within each.
func byPartition(deliveries []delivery) map[int32][]delivery {
	partitions := map[int32][]delivery{}
	for _, d := range deliveries {
		partitions[d.partition] = append(partitions[d.partition], d)
	}
	return partitions
}
