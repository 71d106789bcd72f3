package main

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

//go:embed kafka.sh
var kafkaScript string

// kafkaPatience allows for a first download, and for deleting thousands of partitions.
const kafkaPatience = 10 * time.Minute

// kafka is a running Apache Kafka.
type kafka struct {
	*brokerprocess.Process
	address, directory string
}

func startKafka(ctx context.Context, directory string, settings kafkaclient.Pairs) (*kafka, error) {
	ports, err := freePorts(2)
	if err != nil {
		return nil, err
	}
	arguments := []string{"-c", kafkaScript, "kafka.sh", "serve", "--data-dir", directory, "--port", ports[0], "--controller-port", ports[1]}
	for _, setting := range settings {
		arguments = append(arguments, "--set", setting.Name+"="+setting.Value)
	}
	process, err := brokerprocess.Start("bash", arguments...)
	if err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	k := &kafka{process, "127.0.0.1:" + ports[0], directory}
	ctx, cancel := context.WithTimeout(ctx, kafkaPatience)
	defer cancel()
	if err := k.Await(ctx, 200*time.Millisecond, func() bool { return k.answers(ctx) }); err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	return k, nil
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(count int) (ports []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", brokerprocess.AnyPort)
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

func (k *kafka) answers(ctx context.Context) bool {
	client, err := kafkaclient.Dial(ctx, []string{k.address}, dialPatience)
	if err == nil {
		client.Close()
	}
	return err == nil
}

// measure returns when the run's files are gone: Kafka deletes them in the background, and
// that work must not fall into the next run.
func (k *kafka) measure(ctx context.Context, load *workload) (*result, error) {
	outcome, err := measure(ctx, load, target{addresses: []string{k.address}, process: k.ID(), directory: k.directory})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kafkaPatience)
	defer cancel()
	if err := k.Await(ctx, 200*time.Millisecond, func() bool {
		entries, err := os.ReadDir(filepath.Join(k.directory, "log"))
		return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.HasPrefix(entry.Name(), topicPrefix) })
	}); err != nil {
		return nil, fmt.Errorf("wait for Kafka to delete the run's files: %w", err)
	}
	return outcome, nil
}
