// Package lines cuts a stream into records, as people really save them.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// Framing is how an input is cut into records.
type Framing int

const (
	// Text drops what only describes the file: a UTF-8 byte order mark and CR before LF.
	Text Framing = iota
	// Exact cuts at LF and keeps every other byte.
	Exact
	// Whole makes one record of everything.
	Whole
)

// ErrTooLong is a record above the limit that Cut was given.
var ErrTooLong = errors.New("too long")

// ForeignError is an input that is not the text that it should be. It says how to convert that.
type ForeignError string

func (e ForeignError) Error() string { return "the input " + string(e) }

// Cut yields an input's records, each in memory of its own and never nil, since nil would be
// a null value. It ends at the first error, and holds little more than bytesMax at a time.
func (f Framing) Cut(input io.Reader, bytesMax int) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		if f == Whole {
			record, err := io.ReadAll(io.LimitReader(input, int64(bytesMax)+1))
			if len(record) > bytesMax {
				err = ErrTooLong
			}
			yield(record, err)
			return
		}
		reader := bufio.NewReaderSize(input, 64<<10)
		for first := true; ; first = false {
			line, readErr := readLine(reader, bytesMax+len(utf8Mark+"\r\n"))
			record, err := f.record(line, first, bytesMax)
			last := errors.Is(readErr, io.EOF)
			switch {
			case readErr != nil && !last:
				yield(nil, readErr)
				return
			case err != nil:
				yield(nil, err)
				return
			case record == nil || !yield(record, nil) || last:
				return
			}
		}
	}
}

// readLine returns a line with its LF, or the start of it once that is longer than bytesMax.
func readLine(reader *bufio.Reader, bytesMax int) ([]byte, error) {
	var line []byte
	for len(line) <= bytesMax {
		piece, err := reader.ReadSlice('\n')
		line = append(line, piece...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	return line, nil
}

const utf8Mark = "\xef\xbb\xbf"

// record is nil when the input ended with nothing after the last LF.
func (f Framing) record(line []byte, first bool, bytesMax int) ([]byte, error) {
	if f == Text && first {
		if err := refuseForeign(line); err != nil {
			return nil, err
		}
		line = bytes.TrimPrefix(line, []byte(utf8Mark))
	}
	if len(line) == 0 {
		return nil, nil
	}
	line, ended := bytes.CutSuffix(line, []byte("\n"))
	if f == Text && ended {
		line = bytes.TrimSuffix(line, []byte("\r"))
	}
	if len(line) > bytesMax {
		return nil, ErrTooLong
	}
	return line, nil
}

// refuseForeign recognises, by its first line, an input that cutting at LF would garble.
func refuseForeign(line []byte) error {
	var cause string
	switch {
	case bytes.HasPrefix(line, []byte("\xff\xfe\x00\x00")), bytes.HasPrefix(line, []byte("\x00\x00\xfe\xff")):
		cause = "is UTF-32: convert it with 'iconv -f UTF-32 -t UTF-8'"
	case bytes.HasPrefix(line, []byte("\xff\xfe")), bytes.HasPrefix(line, []byte("\xfe\xff")):
		cause = "is UTF-16: convert it with 'iconv -f UTF-16 -t UTF-8'"
	case bytes.HasPrefix(line, []byte("\x1f\x8b\x08")):
		cause = "is compressed: pipe it through 'gzip -dc'"
	case bytes.ContainsRune(line, '\r') && !bytes.HasSuffix(line, []byte("\n")):
		cause = `ends its lines with CR alone: convert it with "tr '\r' '\n'"`
	default:
		return nil
	}
	return ForeignError(cause)
}
