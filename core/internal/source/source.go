// Package source is the one interface through which consumers read, wherever the records are.
package source

import (
	"errors"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
)

// Why a source cannot be read. Any other error is a failure of the storage, which may pass.
var (
	ErrOutOfRange = errors.New("the offset is out of range")
	// ErrClosed means that the partition has been deleted or is no longer here.
	ErrClosed = errors.New("the partition is not open on this broker")
)

// Source is one partition as consumers see it.
type Source interface {
	// Placement holds the start, the leader epochs and the gaps.
	Placement() *meta.Partition
	// End follows the last record that can be read.
	End() meta.Offset
	// Watermark is End, or less if it is known that no record for this source lies between.
	Watermark() meta.Offset
	// Tail is where a consumer begins that wants only new records. It may look for the last one.
	Tail(t *env.Task) (meta.Offset, error)
	// Lag is what there is to read from offset on.
	Lag(t *env.Task, offset meta.Offset) (Lag, error)
	// Read adds to reply whole batches, from the one that holds offset or else the next one,
	// up to limit bytes. It calls done at once if it need not wait.
	Read(offset meta.Offset, limit int, reply *Reply, done func(Records, error))
	// FirstAt finds the first record whose timestamp is at least time.
	FirstAt(t *env.Task, time meta.Timestamp) (found batch.Found, ok bool, err error)
	// Latest finds the first record that has the highest timestamp.
	Latest(t *env.Task) (found batch.Found, ok bool, err error)
	// Watchers are told when the source grows, changes otherwise, or closes.
	Watchers() *Watchers
}

// Records is what one Read gave.
type Records struct {
	// Parts stay valid until the Reply is released.
	Parts [][]byte
	Bytes int
	// More means that there are records after these that a limit kept out.
	More bool
	// Filtered means that the batches are a view's, whose offsets have holes, and that the source's
	// end may move with nothing to read.
	Filtered bool
}

// Watcher is someone who waits on a source. It may be on one list at a time.
type Watcher struct {
	// Changed gets the number of new bytes, or zero for any other change. It must not watch or
	// unwatch.
	Changed func(bytes int)
	list    *Watchers
	slot    int
}

// Watchers is a list that is cheap to join and leave. The zero value is empty.
type Watchers struct{ all []*Watcher }

// Watch moves w to the list.
func (w *Watcher) Watch(list *Watchers) {
	if w.list == list {
		return
	}
	w.Unwatch()
	w.list, w.slot = list, len(list.all)
	list.all = append(list.all, w)
}

// Unwatch takes w off its list, if it is on one.
func (w *Watcher) Unwatch() {
	if w.list == nil {
		return
	}
	all := w.list.all
	last := all[len(all)-1]
	all[w.slot], last.slot = last, w.slot
	all[len(all)-1] = nil
	w.list.all, w.list = all[:len(all)-1], nil
}

// Empty reports whether nobody watches.
func (list *Watchers) Empty() bool { return len(list.all) == 0 }

// Notify tells every watcher.
func (list *Watchers) Notify(bytes int) {
	for _, w := range list.all {
		w.Changed(bytes)
	}
}
