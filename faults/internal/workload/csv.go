package workload

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/internal/units"
)

const (
	traceBytesMax = units.GiB
	// titleLinesMax is how far down the header is looked for.
	titleLinesMax = 20
)

var columnNames = []string{"time", "bytes", "topic", "partition"}

// traceFile is a CSV file whose header has been found.
type traceFile struct {
	path      string
	separator rune
	header    []string
	// headerLine counts from 1, and body is all that follows it.
	headerLine int
	body       string

	clock      clock
	partitions map[[2]string]int
}

func readRecords(path string) ([]record, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, traceBytesMax+1))
	if err != nil {
		return nil, err
	}
	if len(data) > traceBytesMax {
		return nil, fmt.Errorf("%s is larger than %s: keep a part of it", path, units.Bytes(traceBytesMax))
	}
	f := &traceFile{path: path, partitions: map[[2]string]int{}}
	if err := f.findHeader(textfile.Decode(data)); err != nil {
		return nil, err
	}
	return f.records()
}

func (f *traceFile) reader(text string) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.Comment, reader.FieldsPerRecord = f.separator, '#', -1
	reader.TrimLeadingSpace, reader.ReuseRecord = f.separator != '\t', true
	return reader
}

// findHeader steps over a title, and learns the separator from the line that names the columns.
func (f *traceFile) findHeader(text string) error {
	f.body = text
	for f.headerLine = 1; f.headerLine <= titleLinesMax; f.headerLine++ {
		var line string
		line, f.body, _ = strings.Cut(f.body, "\n")
		for _, f.separator = range ",;\t|" {
			f.header, _ = f.reader(strings.ToLower(line)).Read() // A line that is not CSV is not the header.
			trim(f.header)
			if slices.Contains(f.header, "time") && slices.Contains(f.header, "bytes") {
				return f.checkHeader()
			}
		}
	}
	first, _, _ := strings.Cut(text, "\n")
	return fmt.Errorf("%s, line 1: %.60q is not a header such as time,bytes or time,bytes,topic,partition", f.path, first)
}

// checkHeader lets other columns be, unless one looks like a slip for a column that is missing.
func (f *traceFile) checkHeader() error {
	for at, name := range f.header {
		meant := textfile.Nearest(name, columnNames)
		switch {
		case meant == name && slices.Index(f.header, name) != at:
			return fmt.Errorf("%s, line %d: there are two columns named %s", f.path, f.headerLine, name)
		case !slices.Contains(f.header, meant) && len(name) >= 4 && name[:2] == meant[:2] && max(len(name)-len(meant), len(meant)-len(name)) <= 1:
			return fmt.Errorf("%s, line %d: %q is not a column: the nearest is %s", f.path, f.headerLine, name, meant)
		}
	}
	return nil
}

func trim(cells []string) {
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
}

// spreadsheetError matches a first cell such as #N/A or #DIV/0!, which would pass for a comment.
var spreadsheetError = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)

func (f *traceFile) checkComments() error {
	number := f.headerLine
	for line := range strings.Lines(f.body) {
		if number++; line[0] == '#' && spreadsheetError.MatchString(line) {
			return fmt.Errorf("%s, line %d: %s: %s is a spreadsheet's error, not a value", f.path, number, f.header[0], spreadsheetError.FindString(line))
		}
	}
	return nil
}

func (f *traceFile) records() (records []record, err error) {
	if err := f.checkComments(); err != nil {
		return nil, err
	}
	reader := f.reader(f.body)
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("%s, line %d: %w", f.path, f.headerLine+syntax.StartLine, syntax.Err)
		}
		if trim(cells); isBlank(cells) {
			continue
		}
		r, err := f.parse(cells)
		if err != nil {
			line, _ := reader.FieldPos(0)
			return nil, fmt.Errorf("%s, line %d: %w", f.path, f.headerLine+line, err)
		}
		records = append(records, r)
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}

func (f *traceFile) cell(cells []string, column string) string {
	if at := slices.Index(f.header, column); at >= 0 && at < len(cells) {
		return cells[at]
	}
	return ""
}

func (f *traceFile) parse(cells []string) (r record, err error) {
	if len(cells) > len(f.header) && !isBlank(cells[len(f.header):]) {
		return r, fmt.Errorf("the line has %d values, and the header %d", len(cells), len(f.header))
	}
	if r.at, err = f.clock.read(f.cell(cells, "time"), f.separator != ','); err != nil {
		return r, fmt.Errorf("time: %w", err)
	}
	if r.bytes, err = parseSize(f.cell(cells, "bytes")); err != nil {
		return r, fmt.Errorf("bytes: %w", err)
	}
	r.partition, err = f.partition(f.cell(cells, "topic"), f.cell(cells, "partition"))
	return r, err
}

// fractional matches a bare number with a fraction, such as 1.024, which may mean a thousand.
var fractional = regexp.MustCompile(`^\d*\.(\d{3}|\d*[1-9]\d*)$`)

func parseSize(text string) (int, error) {
	size, err := units.ParseBytes(text)
	if err != nil && strings.ContainsAny(text, "eE") { // as in 1.2E+03
		if value, failure := strconv.ParseFloat(text, 64); failure == nil && value >= 0 && value < units.TiB {
			size, err = units.Bytes(math.Round(value)), nil
		}
	}
	switch {
	case err != nil || strings.Contains(text, ".") && fractional.MatchString(text):
		return 0, fmt.Errorf("%q is not a size: write 4096 or 4KiB, with no separator for thousands", text)
	case size > BatchBytesMax:
		return 0, fmt.Errorf("a record of %s is more than %s", text, units.Bytes(BatchBytesMax))
	}
	return max(int(size), RecordBytesMin), nil
}

func (f *traceFile) partition(topic, text string) (int, error) {
	if text != "" {
		index, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 31)
		if err != nil {
			return 0, fmt.Errorf("partition: %q is not a whole number", text)
		}
		text = strconv.FormatUint(index, 10)
	}
	place, known := f.partitions[[2]string{topic, text}]
	if !known {
		if place = len(f.partitions); place == PartitionsMax {
			return 0, fmt.Errorf("partition: the trace has more than %d", PartitionsMax)
		}
		f.partitions[[2]string{topic, text}] = place
	}
	return place, nil
}

// clock reads the times of one trace, which are all seconds or all dates.
type clock struct{ seconds, dates bool }

// secondsMax admits Unix time, and refuses the same in milliseconds.
const secondsMax = 4e9

func (c *clock) read(text string, decimalComma bool) (time.Duration, error) {
	digits := text
	if decimalComma {
		digits = strings.Replace(text, ",", ".", 1)
	}
	var at time.Duration
	if seconds, err := strconv.ParseFloat(digits, 64); err == nil && seconds > -secondsMax && seconds < secondsMax {
		at, c.seconds = time.Duration(seconds*1e6+0.5)*time.Microsecond, true
	} else if date, ok := parseDate(text); ok {
		at, c.dates = time.Duration(date.UnixNano()), true
	} else {
		return 0, fmt.Errorf("%q is neither seconds, as in 12.5, nor a time such as 2026-03-01T12:00:00.250Z", text)
	}
	if c.seconds && c.dates {
		return 0, fmt.Errorf("%q is not written like the times before it: use seconds or dates throughout", text)
	}
	return at, nil
}

// parseDate takes a time without a zone as UTC, since only differences matter.
func parseDate(text string) (time.Time, bool) {
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"} {
		if date, err := time.Parse(layout, text); err == nil {
			return date, date.Year() >= 1970 && date.Year() < 2200
		}
	}
	return time.Time{}, false
}
