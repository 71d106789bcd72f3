package tier

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/s2"
)

// ReadGroupsCopy gives the snapshot in a copy of the groups. Marked means that the data begins as one does.
func ReadGroupsCopy(data []byte) (snapshot []byte, marked, sound bool) {
	stream, marked := bytes.CutPrefix(data, []byte(groupsMagic))
	snapshot, err := io.ReadAll(s2.NewReader(bytes.NewReader(stream), s2.ReaderMaxBlockSize(groupsBlockBytes)))
	snapshot, whole := bytes.CutSuffix(snapshot, []byte(groupsMagic))
	return snapshot, marked, err == nil && marked && whole
}
