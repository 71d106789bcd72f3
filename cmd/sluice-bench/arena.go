package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
)

// arena starts brokers and measures them in turn, so that a machine whose speed drifts favours none.
type arena struct {
	binary        string
	kafkaSettings kafkaclient.Pairs
	kafkaWarmUp   time.Duration
	runs          int
	parent        string
	progress      io.Writer
}

// entrant is one broker under one workload.
type entrant struct {
	name string
	load *workload
	// measure makes one run. It is nil for Kafka, which outlives its runs.
	measure func(ctx context.Context, load *workload, directory string) (*result, error)
}

const (
	sluiceName = "Sluice"
	kafkaName  = "Kafka"
)

func (a *arena) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&a.binary, "sluice", "sluice", "the sluice `BINARY` to measure")
	flags.Var(&a.kafkaSettings, "kafka-set", "a broker setting for Kafka (repeatable)")
	flags.DurationVar(&a.kafkaWarmUp, "kafka-warm-up", 30*time.Second, "run the workload on Kafka this long before the first run")
	flags.IntVar(&a.runs, "runs", 5, "runs against each broker")
	// Not the system's temporary directory, which is often in memory.
	flags.StringVar(&a.parent, "dir", ".", "keep the brokers' data in a temporary folder under `DIR`")
}

func (a *arena) prepare(command *cobra.Command) (err error) {
	if a.runs < 1 || a.kafkaWarmUp < 0 {
		return program.Usagef("--runs must be at least 1, and --kafka-warm-up must not be negative")
	}
	if a.binary, err = exec.LookPath(a.binary); err != nil {
		return fmt.Errorf("%w: build it with 'go build ./cmd/sluice' and give --sluice ./sluice", err)
	}
	a.progress = command.ErrOrStderr()
	return nil
}

// alternate gives each entrant's runs by its name.
func (a *arena) alternate(ctx context.Context, entrants ...entrant) (runs map[string][]*result, err error) {
	directory, err := os.MkdirTemp(a.parent, topicPrefix)
	if err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
	for i, e := range entrants {
		if e.measure != nil {
			continue
		}
		fmt.Fprintln(a.progress, "Starting Kafka")
		peer, err := startKafka(ctx, filepath.Join(directory, "kafka"), a.kafkaSettings)
		if err != nil {
			return nil, err
		}
		defer peer.Kill()
		if err := a.warmUp(ctx, peer, *e.load); err != nil {
			return nil, fmt.Errorf("warm up Kafka: %w", err)
		}
		entrants[i].measure = func(ctx context.Context, load *workload, _ string) (*result, error) { return peer.measure(ctx, load) }
	}
	runs = map[string][]*result{}
	for number := 1; number <= a.runs; number++ {
		for _, e := range entrants {
			outcome, err := e.takeTurn(ctx, filepath.Join(directory, "run"))
			if err != nil {
				return nil, fmt.Errorf("%s, run %d: %w", e.name, number, err)
			}
			fmt.Fprintf(a.progress, "Run %d of %d, %s: %s MiB/s at %s CPU s/GiB\n",
				number, a.runs, e.name, rounded(outcome.MiBPerSecond), rounded(outcome.Broker.CPUSecondsPerGiB))
			runs[e.name] = append(runs[e.name], outcome)
		}
	}
	return runs, nil
}

// warmUp takes as many runs as fill the time, since --bytes may end each one early.
func (a *arena) warmUp(ctx context.Context, peer *kafka, load workload) error {
	load.warmUp, load.backlog = 0, 0
	for left := a.kafkaWarmUp; left > 0; {
		fmt.Fprintf(a.progress, "Warming up Kafka for %s\n", left.Round(time.Millisecond))
		load.duration = max(left, time.Second)
		outcome, err := peer.measure(ctx, &load)
		if err != nil {
			return err
		}
		left -= max(time.Second, time.Duration(outcome.Seconds*float64(time.Second)))
	}
	return nil
}

// takeTurn starts a run with no garbage and no dirty pages left from the one before.
func (e entrant) takeTurn(ctx context.Context, directory string) (*result, error) {
	runtime.GC()
	syscall.Sync()
	outcome, err := e.measure(ctx, e.load, directory)
	if err == nil {
		err = outcome.Check.verdict()
	}
	return outcome, errors.Join(err, os.RemoveAll(directory))
}
