package vault

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

const (
	folder        = "meta/"
	keyLayout     = folder + "%08d/%016d"
	formatVersion = 1
	// inflatedBytesMax is far above the largest state, and bounds what a bad object can cost.
	inflatedBytesMax = 1 << 30
)

var errDamaged = errors.New("it is damaged")

// place is the position of an entry in the journal.
type place struct {
	generation int
	number     uint64
}

func (p place) key() string { return fmt.Sprintf(keyLayout, p.generation, p.number) }

func (p place) next() place { return place{p.generation, p.number + 1} }

// list gives the places of all entries, in order.
func list(t *env.Task, b *bucket.Bucket) (places []place, err error) {
	err = b.List(t, folder, func(info env.ObjectInfo) error {
		var p place
		if _, err := fmt.Sscanf(info.Key, keyLayout, &p.generation, &p.number); err == nil && p.key() == info.Key {
			places = append(places, p)
		}
		return nil
	})
	return places, err
}

type kind string

const (
	snapshotKind kind = "snapshot"
	changesKind  kind = "changes"
	sealKind     kind = "seal"
)

// entry is one object of the journal. It is gzipped JSON lines: this head, and then a state, or
// the commands since the entry before, or for a seal nothing.
type entry struct {
	Version int  `json:"version"`
	Kind    kind `json:"kind"`
	// Writer is random for each process.
	Writer uint64 `json:"writer"`
	// Applied is the index in the raft log that the entry brings the state to.
	Applied uint64         `json:"applied"`
	Time    meta.Timestamp `json:"time"`
	lines   [][]byte
}

func (e entry) encode(w *gzip.Writer) []byte {
	e.Version = formatVersion
	head, err := json.Marshal(e)
	assert.NoError(err, "a head is plain data")
	var data bytes.Buffer
	w.Reset(&data)
	for _, line := range append([][]byte{head}, e.lines...) {
		_, err = w.Write(line)
		_, newline := w.Write([]byte{'\n'})
		assert.NoError(errors.Join(err, newline), "memory can be written")
	}
	assert.NoError(w.Close(), "memory can be written")
	return data.Bytes()
}

func newWriter() *gzip.Writer {
	w, err := gzip.NewWriterLevel(nil, gzip.StatelessCompression)
	assert.NoError(err, "the level is valid")
	return w
}

func decodeEntry(data []byte) (e entry, err error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return entry{}, errDamaged
	}
	text, err := io.ReadAll(io.LimitReader(r, inflatedBytesMax))
	lines := bytes.Split(bytes.TrimSuffix(text, []byte{'\n'}), []byte{'\n'})
	switch malformed := json.Unmarshal(lines[0], &e); {
	case err == nil && e.Version > formatVersion:
		return entry{}, fmt.Errorf("%w: its journal has format version %d, and this Sluice reads up to %d: run a newer Sluice",
			bucket.ErrUnfit, e.Version, formatVersion)
	case err != nil || malformed != nil || e.Kind == snapshotKind && len(lines) != 2:
		return entry{}, errDamaged
	}
	e.lines = lines[1:]
	return e, nil
}

// read asks again for an entry that came damaged, in case that happened on the way.
func read(t *env.Task, e env.Env, b *bucket.Bucket, at place) (found entry, err error) {
	err = b.Persist(t, triesMax, func() error {
		data, err := b.Get(t, at.key(), env.Range{})
		if err != nil {
			return err
		}
		if t.Work(e.Workers, func() { found, err = decodeEntry(data) }); err != nil {
			return fmt.Errorf("read %s in %s: %w", at.key(), b.Name(), err)
		}
		return nil
	})
	return found, err
}
