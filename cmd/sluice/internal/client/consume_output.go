package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

// format is the flag for how records are printed.
type format string

const (
	formatLines format = "lines"
	formatRaw   format = "raw"
	formatTable format = "table"
	formatJSON  format = "json"
)

func (f *format) Set(text string) error {
	switch chosen := format(text); chosen {
	case formatLines, formatRaw, formatTable, formatJSON:
		*f = chosen
		return nil
	}
	return errors.New("write lines, raw, table or json")
}

// reconcile applies --json.
func (f *format) reconcile(asJSON, given bool) error {
	if asJSON && given && *f != formatJSON {
		return program.Usagef("--json contradicts --format %s", *f)
	}
	if asJSON {
		*f = formatJSON
	}
	return nil
}

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

// recordPrinter buffers its output. A failed write shows when it is flushed.
type recordPrinter struct {
	*bufio.Writer
	format     format
	onTerminal bool
	headed     bool
}

func newRecordPrinter(out io.Writer, format format) *recordPrinter {
	return &recordPrinter{Writer: bufio.NewWriterSize(out, 64<<10), format: format, onTerminal: terminal.Is(out)}
}

// printStored prints a record that has not come from a broker, and gives the error of any write so far.
func (p *recordPrinter) printStored(topic string, r core.Record) error {
	record := kgo.Record{Topic: topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Time, Key: r.Key, Value: r.Value}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	p.print(&record)
	_, err := p.Write(nil)
	return err
}

func (p *recordPrinter) print(record *kgo.Record) {
	switch {
	case p.format == formatJSON:
		_ = terminal.PrintJSON(p, newJSONRecord(record))
	case p.format == formatTable:
		p.printRow(record)
	case p.format == formatRaw:
		_, _ = p.Write(record.Value)
	case p.onTerminal:
		fmt.Fprintln(p, terminal.Escape(string(record.Value)))
	default:
		_, _ = p.Write(record.Value)
		_ = p.WriteByte('\n')
	}
}

// Rows are printed as they come, so their columns have fixed widths.
func (p *recordPrinter) printRow(record *kgo.Record) {
	const layout = "%-12s  %-9v  %-10v  %-24s  %-12s  %-12s  %s\n"
	if !p.headed {
		fmt.Fprintf(p, layout, "TOPIC", "PARTITION", "OFFSET", "TIME", "KEY", "HEADERS", "VALUE")
		p.headed = true
	}
	headers := make([]string, len(record.Headers))
	for i, header := range record.Headers {
		headers[i] = header.Key + "=" + string(header.Value)
	}
	fmt.Fprintf(p, layout, terminal.Cell(record.Topic), record.Partition, record.Offset, timestamp(record.Timestamp),
		terminal.Cell(string(record.Key)), terminal.Cell(strings.Join(headers, ",")), terminal.Cell(string(record.Value)))
}

type jsonRecord struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Timestamp string `json:"timestamp"`
	jsonPair
	Headers []jsonPair `json:"headers"`
}

// jsonPair puts bytes that are not UTF-8 under another name, so that a script cannot take
// base64 for the text itself.
type jsonPair struct {
	Key         *string `json:"key"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func newJSONRecord(record *kgo.Record) jsonRecord {
	headers := make([]jsonPair, len(record.Headers))
	for i, header := range record.Headers {
		headers[i] = newJSONPair([]byte(header.Key), header.Value)
	}
	return jsonRecord{
		record.Topic, record.Partition, record.Offset, timestamp(record.Timestamp), newJSONPair(record.Key, record.Value), headers,
	}
}

func newJSONPair(key, value []byte) (pair jsonPair) {
	pair.Key, pair.KeyBase64 = textOrBinary(key)
	pair.Value, pair.ValueBase64 = textOrBinary(value)
	return pair
}

func textOrBinary(data []byte) (*string, []byte) {
	if data == nil || !utf8.Valid(data) {
		return nil, data
	}
	return new(string(data)), nil
}
