package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/upstream"
)

// source is the topic that an archive copies. It is read with the archiver's own driver, so the two
// agree on what a record is.
type source struct {
	brokers, topic string
	timeout        time.Duration
	loop           *loop.Loop
	driver         *upstream.Upstreams
}

// addSourceFlags is for the commands that call openSource.
func (c *connection) addSourceFlags(command *cobra.Command) {
	command.Flags().StringVar(&c.sourceLogins, "source-logins", "", "TOML `FILE` that says how to log in at the source, as the archiver has it")
}

func (c *connection) openSource(brokers, topic string) *source {
	l := loop.New()
	driver := upstream.New(l)
	driver.UseLogins(cmp.Or(c.sourceLogins, os.Getenv("SLUICE_SOURCE_LOGINS")))
	return &source{brokers: brokers, topic: topic, timeout: c.timeout.Duration, loop: l, driver: driver}
}

func (s *source) close() {
	s.driver.Close()
	s.loop.Close()
}

func askSource[T any](ctx context.Context, s *source, start func(done func(T, error))) (none T, err error) {
	var answer T
	outcome := make(chan error, 1)
	start(func(value T, err error) { answer = value; outcome <- err })
	select {
	case err = <-outcome:
		if errors.Is(err, env.ErrNotFound) {
			err = fmt.Errorf("the source at %s has no topic %q", s.brokers, s.topic)
		}
		return answer, err
	case <-time.After(s.timeout):
		return none, fmt.Errorf("the source at %s did not answer within %s (--timeout)", s.brokers, s.timeout)
	case <-ctx.Done():
		return none, errInterrupted
	}
}

// ends is indexed by partition.
func (s *source) ends(ctx context.Context) (ends []int64, err error) {
	found, err := askSource(ctx, s, func(done func(env.UpstreamTopic, error)) { s.driver.Describe(s.brokers, s.topic, done) })
	for _, partition := range found.Partitions {
		ends = append(ends, partition.End)
	}
	return ends, err
}

func (s *source) groups(ctx context.Context) ([]env.UpstreamGroup, error) {
	return askSource(ctx, s, func(done func([]env.UpstreamGroup, error)) { s.driver.Groups(s.brokers, s.topic, done) })
}

// hasRecords reports whether there is one to copy from an offset up to end. Transaction markers,
// aborted records and what has been deleted take up offsets too.
func (s *source) hasRecords(ctx context.Context, from env.UpstreamPosition, end int64) (bool, error) {
	const probeBytes = 64 << 10
	for from.Offset < end {
		found, err := askSource(ctx, s, func(done func([]env.UpstreamRecords, error)) {
			s.driver.Fetch(s.brokers, s.topic, []env.UpstreamPosition{from}, probeBytes, done)
		})
		if err != nil {
			return false, err
		}
		switch r := found[0]; {
		case errors.Is(r.Err, env.ErrOutOfRange) && r.Start > from.Offset:
			from.Offset = r.Start
		case r.Err != nil:
			return false, fmt.Errorf("partition %d of the source: %w", from.Partition, r.Err)
		case len(r.Batches) > 0 || r.Next == from.Offset:
			return true, nil
		default:
			from.Offset = r.Next
		}
	}
	return false, nil
}
