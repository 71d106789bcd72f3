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

	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// comparison runs one workload against Sluice and Apache Kafka in turn.
type comparison struct {
	load          *workload
	binary        string
	sluiceFlags   []string
	kafkaSettings kafkaclient.Pairs
	kafkaWarmUp   time.Duration
	runs          int
	parent        string
	kill          bool

	directory string
	progress  io.Writer
}

func newCompareCommand(load *workload, asJSON *bool) *cobra.Command {
	c := &comparison{load: load}
	command := &cobra.Command{
		Use:   "compare --sluice BINARY",
		Short: "Run one workload against Sluice and Apache Kafka in turn",
		Long: `Run one workload against Sluice and Apache Kafka in turn, and print medians, spread and ratios.

Sluice starts afresh for each run. Kafka starts once and is warmed up, so that its code is
compiled. All records are deleted between runs. This needs Linux, Java 17 or later, and Maven
for the first download of Kafka.`,
		Example: `  go build ./cmd/sluice && sluice-bench compare --sluice ./sluice
  sluice-bench compare --sluice ./sluice --topics 1000 --partitions 10 --groups 2
  sluice-bench compare --sluice ./sluice --sluice-flag=--memory=256MiB --dir /mnt/array`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			if err := c.prepare(command); err != nil {
				return err
			}
			outcome, err := c.perform(command.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return terminal.PrintJSON(command.OutOrStdout(), outcome)
			}
			return terminal.Print(command.OutOrStdout(), outcome.table())
		},
	}
	flags := command.Flags()
	flags.StringVar(&c.binary, "sluice", "sluice", "the sluice `BINARY` to measure")
	flags.StringArrayVar(&c.sluiceFlags, "sluice-flag", nil, "one more `ARGUMENT` for sluice serve (repeatable)")
	flags.Var(&c.kafkaSettings, "kafka-set", "a broker setting for Kafka (repeatable)")
	flags.DurationVar(&c.kafkaWarmUp, "kafka-warm-up", 30*time.Second, "run the workload on Kafka this long before the first run")
	flags.IntVar(&c.runs, "runs", 5, "runs against each broker")
	// Not the system's temporary directory, which is often in memory.
	flags.StringVar(&c.parent, "dir", ".", "keep both brokers' data in a temporary folder under `DIR`")
	flags.BoolVar(&c.kill, "kill", false, "after each run, kill Sluice and time its restart")
	return command
}

func (c *comparison) prepare(command *cobra.Command) (err error) {
	if c.runs < 1 || c.kafkaWarmUp < 0 {
		return program.Usagef("--runs must be at least 1, and --kafka-warm-up must not be negative")
	}
	if err := c.load.prepare(command.Flags().Changed); err != nil {
		return err
	}
	if c.binary, err = exec.LookPath(c.binary); err != nil {
		return fmt.Errorf("%w: build it with 'go build ./cmd/sluice' and give --sluice ./sluice", err)
	}
	c.progress = command.ErrOrStderr()
	return nil
}

func (c *comparison) perform(ctx context.Context) (outcome *summary, err error) {
	if c.directory, err = os.MkdirTemp(c.parent, topicPrefix); err != nil {
		return nil, fmt.Errorf("--dir: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.directory)) }()
	fmt.Fprintln(c.progress, "Starting Kafka")
	peer, err := startKafka(ctx, filepath.Join(c.directory, "kafka"), c.kafkaSettings)
	if err != nil {
		return nil, err
	}
	defer peer.Kill()
	if err := c.warmUp(ctx, peer); err != nil {
		return nil, fmt.Errorf("warm up Kafka: %w", err)
	}
	var sluice, kafka []*result
	for number := 1; number <= c.runs; number++ {
		ours, err := c.turn("Sluice", number, func() (*result, error) { return c.measureSluice(ctx) })
		if err != nil {
			return nil, err
		}
		theirs, err := c.turn("Kafka", number, func() (*result, error) { return peer.measure(ctx, c.load) })
		if err != nil {
			return nil, err
		}
		sluice, kafka = append(sluice, ours), append(kafka, theirs)
	}
	return summarise(sluice, kafka), nil
}

// warmUp takes as many runs as fill the time, since --bytes may end each one early.
func (c *comparison) warmUp(ctx context.Context, peer *kafka) error {
	load := *c.load
	load.warmUp, load.backlog = 0, 0
	for left := c.kafkaWarmUp; left > 0; {
		fmt.Fprintf(c.progress, "Warming up Kafka for %s\n", left.Round(time.Millisecond))
		load.duration = max(left, time.Second)
		outcome, err := peer.measure(ctx, &load)
		if err != nil {
			return err
		}
		left -= max(time.Second, time.Duration(outcome.Seconds*float64(time.Second)))
	}
	return nil
}

// turn starts a run with no garbage and no dirty pages left from the one before.
func (c *comparison) turn(broker string, number int, measure func() (*result, error)) (*result, error) {
	runtime.GC()
	syscall.Sync()
	outcome, err := measure()
	if err == nil {
		err = outcome.Check.verdict()
	}
	if err != nil {
		return nil, fmt.Errorf("%s, run %d: %w", broker, number, err)
	}
	fmt.Fprintf(c.progress, "Run %d of %d, %s: %s MiB/s at %s CPU s/GiB\n",
		number, c.runs, broker, rounded(outcome.MiBPerSecond), rounded(outcome.Broker.CPUSecondsPerGiB))
	return outcome, nil
}

func (c *comparison) measureSluice(ctx context.Context) (outcome *result, err error) {
	directory := filepath.Join(c.directory, "sluice")
	defer func() { err = errors.Join(err, os.RemoveAll(directory)) }()
	sluice, err := c.startSluice(ctx, directory)
	if err != nil {
		return nil, err
	}
	outcome, err = measure(ctx, c.load, target{addresses: []string{sluice.Brokers}, process: sluice.ID(), directory: directory, keep: true})
	if err == nil && c.kill {
		sluice.Kill()
		killed := time.Now()
		if sluice, err = c.startSluice(ctx, directory); err != nil {
			return nil, err
		}
		outcome.ReadyAfterKillSeconds = time.Since(killed).Seconds()
	}
	if stop := sluice.Stop(); stop != nil {
		err = errors.Join(err, fmt.Errorf("the broker did not stop cleanly: %w", stop))
	}
	return outcome, err
}

func (c *comparison) startSluice(ctx context.Context, directory string) (*brokerprocess.Sluice, error) {
	ctx, cancel := context.WithTimeout(ctx, c.load.timeout)
	defer cancel()
	return brokerprocess.StartSluice(ctx, c.binary, directory, brokerprocess.AnyPort, c.sluiceFlags...)
}
