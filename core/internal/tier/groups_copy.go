package tier

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/s2"
)

// A copy of the consumer groups is this magic and then an S2 stream, which has checksums of its
// own but no end. So it holds their snapshot and the magic again. This wrapping never changes:
// the snapshot has the version.
const (
	groupsMagic      = "SLG1"
	groupsBlockBytes = 64 << 10
)

func encodeGroupsCopy(snapshot []byte) ([]byte, error) {
	data := bytes.NewBufferString(groupsMagic)
	w := s2.NewWriter(data, s2.WriterConcurrency(1), s2.WriterBlockSize(groupsBlockBytes))
	_, err := w.Write(append(snapshot, groupsMagic...))
	err = errors.Join(err, w.Close())
	return data.Bytes(), err
}

// ReadGroupsCopy gives the snapshot in a copy of the groups. Marked means that the data begins as one does.
func ReadGroupsCopy(data []byte) (snapshot []byte, marked, sound bool) {
	stream, marked := bytes.CutPrefix(data, []byte(groupsMagic))
	snapshot, err := io.ReadAll(s2.NewReader(bytes.NewReader(stream), s2.ReaderMaxBlockSize(groupsBlockBytes)))
	snapshot, whole := bytes.CutSuffix(snapshot, []byte(groupsMagic))
	return snapshot, marked, err == nil && marked && whole
}
