// Package stranded keeps the records that a disk still held when their partition went on without it.
//
// They are in files of the data directory that the broker never reads or removes:
//
//	| "SLS1" | length:4 | head, as JSON | batch | batch | ... | zeros |
package stranded

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// Suffix ends the name of each such file.
const Suffix = ".stranded"

const (
	magic                       = "SLS1"
	bufferBytes                 = 256 * units.KiB
	headBytesMax, batchBytesMax = 4 * units.KiB, 64 * units.MiB
	// prefixBytes is as much of a batch as gives its length.
	prefixBytes = 12
)

var errDamaged = errors.New("the file is damaged")

// Head says whose records a file holds.
type Head struct {
	Topic     string       `json:"topic"`
	TopicID   meta.TopicID `json:"topic_id"`
	Partition meta.Index   `json:"partition"`
	First     meta.Offset  `json:"first"`
}

// Writer makes one file, unless it is given no batch.
type Writer struct {
	disk    env.Disk
	head    Head
	name    string
	file    env.File
	buffer  []byte
	written int64
	records int64
}

// NewWriter touches nothing yet.
func NewWriter(disk env.Disk, head Head) *Writer { return &Writer{disk: disk, head: head} }

// Records counts those added.
func (w *Writer) Records() int64 { return w.records }

// Add appends a batch.
func (w *Writer) Add(t *env.Task, b batch.Batch) (err error) {
	if w.file == nil {
		// Two strandings can begin at the same offset, but their first records never have the same.
		w.name = fmt.Sprintf("topic%d-%d-%d%s", w.head.TopicID.Serial(), w.head.Partition, b.Base(), Suffix)
		if w.file, err = env.Await(t, func(done func(env.File, error)) { w.disk.Create(w.name+".part", done) }); err != nil {
			return err
		}
		head, err := json.Marshal(w.head)
		assert.NoError(err, "a head is plain data")
		w.buffer = append(binary.BigEndian.AppendUint32(append(env.NewBuffer(bufferBytes)[:0], magic...), uint32(len(head))), head...)
	}
	w.records += int64(b.Count())
	for len(b) > 0 && err == nil {
		taken := min(len(b), bufferBytes-len(w.buffer))
		if w.buffer, b = append(w.buffer, b[:taken]...), b[taken:]; len(w.buffer) == bufferBytes {
			err = w.flush(t)
		}
	}
	return err
}

func (w *Writer) flush(t *env.Task) error {
	whole := w.buffer[:env.RoundUp(len(w.buffer))]
	clear(whole[len(w.buffer):])
	err := t.Do(func(done func(error)) { w.file.Write([][]byte{whole}, w.written, done) })
	w.buffer, w.written = w.buffer[:0], w.written+int64(len(whole))
	return err
}

// Finish makes the file durable under its name.
func (w *Writer) Finish(t *env.Task) (err error) {
	if w.file == nil {
		return nil
	}
	if len(w.buffer) > 0 {
		err = w.flush(t)
	}
	if err == nil {
		err = t.Do(w.file.Sync)
	}
	if err == nil {
		err = t.Do(func(done func(error)) { w.disk.Rename(w.name+".part", w.name, done) })
	}
	if err != nil {
		return err
	}
	return t.Do(w.disk.SyncNames)
}

// Close lets go of the file.
func (w *Writer) Close() {
	if w.file != nil {
		w.file.Close()
	}
}

// Read shows visit each batch of a file.
func Read(r io.Reader, visit func(Head, batch.Batch) error) error {
	head, err := readHead(r)
	for err == nil {
		prefix := make([]byte, prefixBytes)
		if _, err := io.ReadFull(r, prefix); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		length := binary.BigEndian.Uint32(prefix[prefixBytes-4:])
		if length == 0 {
			return readPadding(io.MultiReader(bytes.NewReader(prefix), r))
		}
		b := batch.Batch(append(prefix, make([]byte, min(length, batchBytesMax))...))
		if _, err := io.ReadFull(r, b[prefixBytes:]); err != nil || !b.Intact() {
			return errDamaged
		}
		err = visit(head, b)
	}
	return err
}

// readPadding tells the file's end from a stretch of it that has been zeroed.
func readPadding(r io.Reader) error {
	rest, err := io.ReadAll(io.LimitReader(r, prefixBytes+env.BlockBytes))
	if err == nil && (len(rest) == prefixBytes+env.BlockBytes || len(bytes.TrimLeft(rest, "\x00")) > 0) {
		return errDamaged
	}
	return err
}

func readHead(r io.Reader) (head Head, err error) {
	start := make([]byte, len(magic)+4)
	if _, err := io.ReadFull(r, start); err != nil || string(start[:len(magic)]) != magic {
		return Head{}, errors.New("it is not a file of stranded records, or a newer Sluice wrote it")
	}
	text := make([]byte, min(binary.BigEndian.Uint32(start[len(magic):]), headBytesMax))
	if _, err := io.ReadFull(r, text); err != nil || json.Unmarshal(text, &head) != nil {
		return Head{}, errDamaged
	}
	return head, nil
}
