package main

import (
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/units"
)

const (
	// What all connections together leave unacknowledged by default: enough to keep five full
	// requests in flight while more are built. Beyond that, the client only misses its caches.
	inFlightBytes   = 8 * units.MiB
	inFlightRecords = 50_000
	// batchOverhead bounds what the format adds to a batch of one record.
	batchOverhead = 100
	// streamsMax bounds connections times partitions: each such pair has its own counters.
	streamsMax = 1 << 24
)

// workload is everything about a run that is the same for every broker.
type workload struct {
	topics, partitions int
	settings           kafkaclient.Pairs

	recordSize units.Bytes
	linesFile  string
	payload    *payload

	connections, inFlight, sticky int
	acks                          kafkaclient.Acks
	codec                         kafkaclient.Codec
	linger                        time.Duration
	batchSize, requestSize        units.Bytes

	groups, members int

	rate                      int
	duration, warmUp, timeout time.Duration
	bytes, backlog            units.Bytes
}

func (w *workload) addFlags(command *cobra.Command) {
	w.recordSize, w.batchSize, w.requestSize, w.bytes = units.KiB, 256*units.KiB, units.MiB, 8*units.GiB
	w.acks, w.codec = kafkaclient.AcksLeader, "none"
	flags := command.Flags()
	flags.IntVar(&w.topics, "topics", 1, "number of topics")
	flags.IntVar(&w.partitions, "partitions", 16, "partitions in each topic")
	flags.Var(&w.settings, "set", "a setting of the topics (repeatable)")
	flags.Var(&w.recordSize, "record-size", "key and value together; the value is incompressible")
	flags.StringVar(&w.linesFile, "lines", "", "take values from the lines of `FILE`")
	flags.IntVar(&w.connections, "connections", 1, "producers, each with a connection of its own")
	flags.IntVar(&w.inFlight, "in-flight", 0, "unacknowledged records per connection (default: 8MiB or 50,000 in all)")
	flags.IntVar(&w.sticky, "sticky", 1, "records in a row to one partition")
	flags.Var(&w.acks, "acks", "what a producer waits for; all is idempotent")
	flags.Var(&w.codec, "compression", "none, gzip, snappy, lz4 or zstd")
	flags.DurationVar(&w.linger, "linger", 5*time.Millisecond, "how long a batch may wait to fill")
	flags.Var(&w.batchSize, "batch-size", "the largest batch, before compression")
	flags.Var(&w.requestSize, "request-size", "the largest produce request")
	flags.IntVar(&w.groups, "groups", 1, "consumer groups; with 0, records are checked after the clock stops")
	flags.IntVar(&w.members, "members", 1, "consumers in each group")
	flags.IntVar(&w.rate, "rate", 0, "records a second, and measure latency (default: as fast as possible)")
	flags.DurationVar(&w.duration, "duration", 30*time.Second, "stop producing after this long")
	flags.Var(&w.bytes, "bytes", "or after this much")
	flags.DurationVar(&w.warmUp, "warm-up", 2*time.Second, "run this long before measuring")
	flags.Var(&w.backlog, "backlog", "store this much first, and measure until one more group has read it")
	flags.DurationVar(&w.timeout, "timeout", time.Minute, "give up after this long without progress")
	command.MarkFlagsMutuallyExclusive("record-size", "lines")
}

func (w *workload) partitionsTotal() int { return w.topics * w.partitions }

// prepare checks the flags and builds the payload.
func (w *workload) prepare(given func(flag string) bool) (err error) {
	for _, bound := range []struct {
		flag               string
		value, least, most int
	}{
		{"topics", w.topics, 1, streamsMax},
		{"partitions", w.partitions, 1, streamsMax},
		{"connections", w.connections, 1, math.MaxUint16},
		{"in-flight", w.inFlight, 0, 1 << 22},
		{"sticky", w.sticky, 1, math.MaxInt32},
		{"groups", w.groups, 0, 1000},
		{"members", w.members, 1, 1000},
		{"rate", w.rate, 0, 1e9},
		{"record-size", int(w.recordSize), keySize, 64 * units.MiB},
		{"batch-size", int(w.batchSize), 512, 64 * units.MiB},
		{"request-size", int(w.requestSize), max(units.KiB, int(w.batchSize)), units.GiB},
	} {
		if bound.value < bound.least || bound.value > bound.most {
			return program.Usagef("--%s is %d: it must be from %d to %d", bound.flag, bound.value, bound.least, bound.most)
		}
	}
	switch {
	case w.partitionsTotal() > streamsMax/w.connections:
		return program.Usagef("--topics times --partitions times --connections must not pass %d", streamsMax)
	case w.duration <= 0 || w.bytes <= 0:
		return program.Usagef("--duration and --bytes must be more than 0")
	case w.warmUp < 0 || w.linger < 0 || w.timeout < time.Second:
		return program.Usagef("--warm-up and --linger must not be negative, and --timeout must be at least 1s")
	case w.backlog > 0 && (given("duration") || given("bytes")):
		return program.Usagef("a run with --backlog lasts until the backlog is read: leave out --duration and --bytes")
	case w.backlog > 0 && w.rate == 0:
		return program.Usagef("--backlog needs a --rate for the live load beside it")
	}
	if w.linesFile == "" {
		w.payload = randomPayload(int(w.recordSize)-keySize, int(w.batchSize))
	} else if w.payload, err = linesPayload(w.linesFile); err != nil {
		return err
	}
	mean, largest := w.payload.recordSizes()
	if largest+batchOverhead > int(w.batchSize) {
		return program.Usagef("a record of %d bytes does not fit a batch of %s: raise --batch-size, --request-size and the topics' max.message.bytes",
			largest, w.batchSize)
	}
	if w.inFlight == 0 {
		w.inFlight = max(1, min(inFlightBytes/mean, inFlightRecords)/w.connections)
	}
	return nil
}
