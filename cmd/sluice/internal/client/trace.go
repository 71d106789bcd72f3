package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// traceRecordsMax bounds the memory of a trace, which is sorted before it is written.
const traceRecordsMax = 20_000_000

func newTraceCommand() *cobra.Command {
	c, t := &consumer{from: position{text: "start"}}, &trace{first: math.MaxInt64, known: map[partitionID]*tracedPartition{}}
	var span patience
	record := &cobra.Command{
		Use:   "record TOPIC...",
		Short: "Print when records arrived and how large they were, without their contents",
		Long: `Print a trace of the topics for 'sluice faults run' to replay: CSV with a line for each record,
in the order of their timestamps. The columns are the seconds since the first record, the bytes
of its key, value and headers, its topic and its partition.

` + positionHelp,
		Example: `  sluice trace record logs --from 2h --duration 10m > logs.csv
  sluice trace record logs metrics --brokers kafka1:9092 --count 1000000 > busy.csv
  sluice trace record logs --from end --follow --duration 5m > live.csv`,
		Args: program.Arguments("TOPIC..."),
		RunE: func(command *cobra.Command, topics []string) error {
			if command.Flags().Changed("count") && (t.count < 1 || t.count > traceRecordsMax) {
				return program.Usagef("--count must be from 1 to %d", traceRecordsMax)
			}
			c.topics, t.span, t.reading = topics, span.Duration, &reading{printer: t, warnings: command.ErrOrStderr()}
			if err := t.gather(command.Context(), c); err != nil {
				return err
			}
			return t.write(command.OutOrStdout(), c.asJSON)
		},
	}
	c.connection = newConnection(record)
	flags := record.Flags()
	flags.Var(&c.from, "from", "where to start in each partition")
	flags.Var(&c.to, "to", "where to stop in each partition (default end)")
	flags.Var(&span, "duration", "keep only this much time from the first record; with --follow, also stop after it")
	flags.IntVarP(&t.count, "count", "n", 0, "keep only the earliest `N` records")
	flags.Int32SliceVarP(&c.only, "partition", "p", nil, "only partition `N` (repeatable)")
	flags.BoolVarP(&c.follow, "follow", "f", false, "wait for new records, until --duration, --count or an interrupt")
	record.MarkFlagsMutuallyExclusive("to", "follow")

	command := &cobra.Command{Use: "trace", Short: "Take the shape of a real workload, for the fault workbench"}
	command.AddCommand(record)
	return command
}

// trace gathers arrivals. Partitions are fetched at their own pace, so its limits cannot
// simply end the reading: that would keep much of one partition and nothing of another.
type trace struct {
	reading *reading
	// count and span are zero for no limit.
	count int
	span  time.Duration

	arrivals []arrival
	known    map[partitionID]*tracedPartition
	// first is the earliest timestamp so far.
	first   int64
	failure error
}

type tracedPartition struct {
	partitionID
	records int
}

type arrival struct {
	millis, bytes int64
	partition     *tracedPartition
}

func (t *trace) gather(ctx context.Context, c *consumer) error {
	if c.follow {
		c.count = uint64(t.count)
	}
	if c.follow && t.span > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.span)
		defer cancel()
	}
	if err := c.carryOut(ctx, t.reading); err != nil {
		return err
	}
	if t.prune(); len(t.arrivals) == 0 {
		return errors.New("there are no records to trace: check --from and --to, or wait for some with --follow")
	}
	return nil
}

func (t *trace) print(record *kgo.Record) {
	id := partitionID{record.Topic, record.Partition}
	if t.known[id] == nil {
		t.known[id] = &tracedPartition{partitionID: id}
	}
	a := arrival{millis: record.Timestamp.UnixMilli(), bytes: int64(len(record.Key) + len(record.Value)), partition: t.known[id]}
	for _, header := range record.Headers {
		a.bytes += int64(len(header.Key) + len(header.Value))
	}
	if a.millis < 0 {
		t.failure = cmp.Or(t.failure, fmt.Errorf("%s has no timestamp at offset %d: start after such records with --from", id, record.Offset))
		return
	}
	t.first, t.arrivals = min(t.first, a.millis), append(t.arrivals, a)
	a.partition.records++
	if !t.reading.follow && (a.partition.records == t.count || t.tooLate(a)) {
		t.reading.progress.narrow(id, 0, record.Offset)
		t.reading.client.PauseFetchPartitions(map[string][]int32{id.topic: {id.number}})
	}
}

func (t *trace) tooLate(a arrival) bool {
	return t.span > 0 && a.millis-t.first >= t.span.Milliseconds()
}

// Flush keeps the arrivals within their bound. Nothing can be written until all have come.
func (t *trace) Flush() error {
	if t.count > 0 && len(t.arrivals) > 2*t.count {
		t.prune()
	}
	if t.count == 0 && len(t.arrivals) > traceRecordsMax {
		return fmt.Errorf("a trace holds at most %d records: narrow it with --from, --to, --duration or --count", traceRecordsMax)
	}
	return t.failure
}

// prune sorts the arrivals and applies the limits. Within a millisecond it goes by partition and
// offset, so that the same records always give the same trace.
func (t *trace) prune() {
	t.arrivals = slices.DeleteFunc(t.arrivals, t.tooLate)
	slices.SortStableFunc(t.arrivals, func(a, b arrival) int {
		if a.millis != b.millis {
			return cmp.Compare(a.millis, b.millis)
		}
		return cmp.Or(cmp.Compare(a.partition.topic, b.partition.topic), cmp.Compare(a.partition.number, b.partition.number))
	})
	if t.count > 0 {
		t.arrivals = t.arrivals[:min(len(t.arrivals), t.count)]
	}
}

func (t *trace) write(out io.Writer, asJSON bool) error {
	if asJSON {
		return t.writeJSON(out)
	}
	// A failed write shows when the writer is flushed.
	lines := csv.NewWriter(out)
	_ = lines.Write([]string{"time", "bytes", "topic", "partition"})
	for _, a := range t.arrivals {
		topic := a.partition.topic
		if strings.IndexAny(topic, "=+-@") == 0 {
			topic = "'" + topic // A spreadsheet would take it for a formula.
		}
		_ = lines.Write([]string{strconv.FormatFloat(t.secondsTo(a), 'f', 3, 64), strconv.FormatInt(a.bytes, 10), topic, strconv.Itoa(int(a.partition.number))})
	}
	lines.Flush()
	return lines.Error()
}

func (t *trace) writeJSON(out io.Writer) error {
	type line struct {
		Time      float64 `json:"time"`
		Bytes     int64   `json:"bytes"`
		Topic     string  `json:"topic"`
		Partition int32   `json:"partition"`
	}
	buffered := bufio.NewWriter(out)
	for _, a := range t.arrivals {
		if err := terminal.PrintJSON(buffered, line{t.secondsTo(a), a.bytes, a.partition.topic, a.partition.number}); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func (t *trace) secondsTo(a arrival) float64 { return float64(a.millis-t.first) / 1000 }
