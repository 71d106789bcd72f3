package master

import (
	"slices"

	"github.com/sluice/sluice/internal/units"
)

// A node that is further behind than this many entries or bytes is sent the whole state.
const recentEntriesMax, recentBytesMax = 1 << 14, 4 * units.MiB

// recent is the entries that were applied last, for the nodes that have yet to get them.
type recent struct {
	entries [][]byte
	bytes   int
	// last is the index of the last one.
	last uint64
}

func (r *recent) add(entry []byte) {
	r.entries, r.bytes, r.last = append(r.entries, entry), r.bytes+len(entry), r.last+1
}

// trim is called once the nodes that wait for an entry have been sent it.
func (r *recent) trim() {
	for len(r.entries) > recentEntriesMax || r.bytes > recentBytesMax {
		r.bytes -= len(r.entries[0])
		r.entries[0], r.entries = nil, r.entries[1:]
	}
}

func (r *recent) after(index uint64) (entries [][]byte, known bool) {
	if index == 0 || index > r.last || r.last-index > uint64(len(r.entries)) {
		return nil, false
	}
	return slices.Clone(r.entries[uint64(len(r.entries))-(r.last-index):]), true
}
