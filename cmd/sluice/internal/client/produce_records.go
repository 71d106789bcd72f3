package client

import (
	"bytes"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/lines"
)

// Upper bounds on what the record format adds to a batch of one record, and to each header.
const (
	recordOverhead = 100
	headerOverhead = 10
)

// origin is where a record was read.
type origin struct {
	input string
	line  int64
}

func (o origin) String() string { return fmt.Sprintf("%s:%d", o.input, o.line) }

// outgoing is a record to send, or the reason why reading stopped.
type outgoing struct {
	record *kgo.Record
	origin origin
	err    error
}

// recordMaker turns inputs into records as the flags say.
type recordMaker struct {
	key, separator string
	headers        kafkaclient.Pairs
	partition      int32
	exact, whole   bool

	pinned   bool
	framing  lines.Framing
	template kgo.Record
}

func (m *recordMaker) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&m.key, "key", "k", "", "the `KEY` of every record")
	flags.StringVar(&m.separator, "key-separator", "", "take each line's key from before the first `TEXT` in it")
	flags.VarP(&m.headers, "header", "H", "a header on every record (repeatable)")
	flags.Int32VarP(&m.partition, "partition", "p", 0, "send everything to partition `N`")
	flags.BoolVar(&m.exact, "exact", false, "cut at LF and keep every other byte, CR and byte order mark too")
	flags.BoolVar(&m.whole, "whole", false, "send each input as one record, byte for byte")
	command.MarkFlagsMutuallyExclusive("key", "key-separator")
	command.MarkFlagsMutuallyExclusive("exact", "whole")
}

func (m *recordMaker) prepare(command *cobra.Command, topic string) error {
	given := command.Flags().Changed
	if given("key-separator") && m.separator == "" {
		return program.Usagef("--key-separator is empty")
	}
	m.pinned = given("partition")
	m.template = kgo.Record{Topic: topic, Partition: m.partition}
	if given("key") {
		m.template.Key = []byte(m.key)
	}
	for _, header := range m.headers {
		m.template.Headers = append(m.template.Headers, kgo.RecordHeader{Key: header.Name, Value: []byte(header.Value)})
	}
	switch {
	case m.exact:
		m.framing = lines.Exact
	case m.whole:
		m.framing = lines.Whole
	}
	return nil
}

// records yields the records of the inputs in order, up to and including the first error. It
// refuses a long line itself: franz-go would refuse it only after sending those that follow.
func (m *recordMaker) records(inputs []input, batchBytes int) iter.Seq[outgoing] {
	bytesMax := batchBytes - recordOverhead - len(m.key)
	for _, header := range m.headers {
		bytesMax -= headerOverhead + len(header.Name) + len(header.Value)
	}
	return func(yield func(outgoing) bool) {
		for _, input := range inputs {
			if !m.read(input, max(bytesMax, 0), yield) {
				return
			}
		}
	}
}

func (m *recordMaker) read(input input, bytesMax int, yield func(outgoing) bool) bool {
	reader, err := input.open()
	if err != nil {
		yield(outgoing{err: err})
		return false
	}
	defer func() { _ = reader.Close() }()
	next := outgoing{origin: origin{input: input.name}}
	for line, err := range m.framing.Cut(reader, bytesMax) {
		next.origin.line++
		if err == nil {
			next.record, err = m.record(line)
		}
		if errors.Is(err, lines.ErrTooLong) {
			err = fmt.Errorf("the record is longer than the %d bytes that topic %q takes: raise max.message.bytes with 'sluice topic alter'",
				bytesMax, m.template.Topic)
		}
		if _, foreign := errors.AsType[lines.ForeignError](err); foreign {
			err = fmt.Errorf("%w, or send its bytes as they are with --exact or --whole", err)
		}
		if err != nil {
			next.err = fmt.Errorf("%s: %w", next.origin, err)
		}
		if !yield(next) || err != nil {
			return false
		}
	}
	return true
}

func (m *recordMaker) record(line []byte) (*kgo.Record, error) {
	record := m.template
	record.Value = line
	if m.separator != "" {
		var found bool
		if record.Key, record.Value, found = bytes.Cut(line, []byte(m.separator)); !found {
			return nil, fmt.Errorf("the line has no %q (--key-separator) after its key", m.separator)
		}
	}
	return &record, nil
}
