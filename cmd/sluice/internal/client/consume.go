package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

type consumer struct {
	*connection
	topics []string
	from   position
	// to ends the reading early, if it is given.
	to     position
	only   []int32
	group  string
	count  uint64
	follow bool
	format format
}

func newConsumeCommand() *cobra.Command {
	c := &consumer{from: position{text: "start"}, format: formatLines}
	command := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print records",
		Long: `Print the records that the topics hold now, and stop. With --follow, wait for more.

With --group, start where the group left off, and commit what was printed. --from then applies
only to partitions that the group has never committed to.

Formats:
  lines   each value and a newline; on a terminal, control characters are shown as escapes
  raw     each value, byte for byte, with nothing between
  table   offset, time, key and headers too
  json    one object a line; bytes that are not UTF-8 go in key_base64 or value_base64

` + positionHelp,
		Example: `  sluice consume logs
  sluice consume logs --from -10 --follow
  sluice consume logs --from 15m --format table
  sluice consume logs --group indexer --count 100 --json`,
		Args: program.Arguments("TOPIC..."),
		RunE: c.run,
	}
	c.connection = newConnection(command)
	flags := command.Flags()
	flags.Var(&c.from, "from", "where to start in each partition")
	flags.Int32SliceVarP(&c.only, "partition", "p", nil, "only partition `N` (repeatable)")
	flags.StringVarP(&c.group, "group", "g", "", "read as a member of this consumer `GROUP`")
	flags.Uint64VarP(&c.count, "count", "n", 0, "stop after `N` records")
	flags.BoolVarP(&c.follow, "follow", "f", false, "wait for new records, until interrupted")
	flags.Var(&c.format, "format", "lines, raw, table or json")
	command.MarkFlagsMutuallyExclusive("group", "partition")
	return command
}

func (c *consumer) run(command *cobra.Command, topics []string) error {
	c.topics = topics
	if err := c.checkFlags(command.Flags().Changed); err != nil {
		return err
	}
	return c.carryOut(command.Context(), &reading{printer: newRecordPrinter(command.OutOrStdout(), c.format), warnings: command.ErrOrStderr()})
}

// carryOut connects a reading that has its outputs, and reads to the end.
func (c *consumer) carryOut(ctx context.Context, r *reading) error {
	adminClient, err := c.dial(ctx)
	if err != nil {
		return err
	}
	defer adminClient.Close()
	r.consumer, r.admin = c, adminClient
	var places []place
	if err := c.ask(ctx, func(ctx context.Context) (err error) {
		places, err = c.startingPlaces(ctx, r.admin)
		return err
	}); err != nil {
		return err
	}
	if r.progress = newProgress(places, c.follow); r.progress.finished() {
		return nil
	}
	// Closing waits for the group to be left, which takes long if the broker is gone.
	life, abandon := context.WithCancel(context.Background())
	defer abandon()
	if r.client, err = c.dial(ctx, append(c.options(places), kgo.WithContext(life))...); err != nil {
		return err
	}
	defer func() {
		time.AfterFunc(c.timeout.Duration/2, abandon)
		r.client.CloseAllowingRebalance()
	}()
	return errors.Join(r.read(ctx), c.commit(r.client))
}

func (c *consumer) checkFlags(given func(string) bool) error {
	switch {
	case given("count") && c.count == 0:
		return program.Usagef("--count must be at least 1")
	case given("group") && c.group == "":
		return program.Usagef("--group is empty")
	}
	return c.format.reconcile(c.asJSON, given("format"))
}

func (c *consumer) startingPlaces(ctx context.Context, admin *kgo.Client) ([]place, error) {
	places, err := c.from.resolve(ctx, admin, c.topics, c.only)
	if err == nil && c.to.text != "" {
		err = c.to.truncate(ctx, admin, places, c.topics, c.only)
	}
	if err != nil || c.group == "" {
		return places, err
	}
	committed, err := fetchCommitted(ctx, kadm.NewClient(admin), c.group)
	for i, place := range places {
		if offset := committedIn(committed, place.partitionID); offset >= 0 {
			places[i].offset = min(max(offset, place.start), place.end)
		}
	}
	return places, err
}

func (c *consumer) options(places []place) []kgo.Opt {
	starts := map[string]map[int32]kgo.Offset{}
	for _, place := range places {
		if starts[place.topic] == nil {
			starts[place.topic] = map[int32]kgo.Offset{}
		}
		starts[place.topic][place.number] = kgo.NewOffset().At(min(place.offset, place.end))
	}
	options := []kgo.Opt{
		kgo.FetchMaxBytes(16 * units.MiB),
		kgo.BrokerMaxReadBytes(units.GiB),
		kgo.FetchMaxWait(500 * time.Millisecond),
		// On Kafka, a transaction's marker may be the last thing before the end.
		kgo.KeepControlRecords(),
	}
	if c.group == "" {
		return append(options, kgo.ConsumePartitions(starts))
	}
	return append(options, kgo.ConsumerGroup(c.group), kgo.ConsumeTopics(c.topics...),
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(10*time.Second), kgo.HeartbeatInterval(time.Second),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			for topic, partitions := range offsets {
				for number, offset := range partitions {
					if start, known := starts[topic][number]; known && offset.EpochOffset().Offset < 0 {
						partitions[number] = start
					}
				}
			}
			return offsets, nil
		}))
}

// commit runs after an interrupt too, so it does not take the command's context.
func (c *consumer) commit(client *kgo.Client) error {
	if c.group == "" {
		return nil
	}
	if err := c.ask(context.Background(), client.CommitMarkedOffsets); err != nil {
		return fmt.Errorf("the last records printed are not committed, and will be read again: %w", aGroup.refused(c.group, err, ""))
	}
	return nil
}
