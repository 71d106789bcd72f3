package check

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/flush"
)

// History is all that the clients of one run have seen.
type History struct {
	now        func() time.Duration
	violations []Violation
	faults     []Fault

	// Topics includes those that have been deleted.
	Topics  []*Topic
	Views   []*View
	batches []*Batch
	lives   []life
	ledger  []core.Loss
	groups  map[string]*Group

	acknowledgements []*acknowledgement

	tier tier
	// cluster is nil for a single node.
	cluster *cluster

	directories int
	cap         flush.Cap
	producerIDs map[int64]bool
	// The most that the broker's calendar has been ahead of the true time, and behind it.
	wallAhead, wallBehind time.Duration

	// Acknowledged and Lost count records. Lost is known only after Judge.
	Acknowledged, Lost int64
}

// NewHistory begins the history of a broker with so many data directories, and its cap.
func NewHistory(now func() time.Duration, directories int, limit flush.Cap) *History {
	return &History{now: now, directories: directories, cap: limit, groups: map[string]*Group{}, producerIDs: map[int64]bool{}}
}

// Life numbers the broker's processes that came to serve. A reply belongs to the life in which
// its request was sent, since no connection outlasts a process.
type Life int

// Ending is how a process ended, from the mildest to the worst.
type Ending int

// The endings.
const (
	Running Ending = iota
	Stopped
	Killed
	MachineDown
)

type life struct {
	// ending is the worst between this life and the next, since recovery can be interrupted
	// before it has synced what the last process left.
	ending  Ending
	endedAt time.Duration
	// reopenings counts releases of a directory, each of which can lose as much as a crash.
	reopenings int
	// partial means that it began with a store that it could not open. For that store, the life
	// before it has yet to be recovered from.
	partial bool
	// generation counts the restores before it.
	generation int
}

// Life is the one that is serving, or the next to serve.
func (h *History) Life() Life {
	if last := len(h.lives) - 1; last >= 0 && h.lives[last].ending == Running {
		return Life(last)
	}
	return Life(len(h.lives))
}

// Ready notes that a process has begun to serve, with this ledger. Partial means that it says
// that a store is out of use.
func (h *History) Ready(ledger []core.Loss, partial bool) {
	unclean := slices.ContainsFunc(h.unrecovered(), func(l life) bool { return l.ending != Stopped })
	if h.tier.restored {
		h.takeStock(h.unmarked(ledger))
	} else if len(h.lives) > 0 && !unclean && slices.ContainsFunc(ledger[min(len(h.ledger), len(ledger)):], isLocal) {
		h.Violate(Quiet, "a clean stop added %+v to the ledger", ledger[len(h.ledger)])
	}
	h.lives = append(h.lives, life{partial: partial, generation: h.Generation()})
	h.Ledger(ledger)
}

// Ended notes the end of a process, whether or not it came to serve.
func (h *History) Ended(how Ending) {
	lives := h.unrecovered()
	for i := range lives {
		lives[i].end(how, h.now())
	}
}

func (l *life) end(how Ending, now time.Duration) {
	if l.ending == Running {
		l.endedAt = now
	}
	if l.ending != Stopped { // That leaves nothing unsynced for a later crash to take.
		l.ending = max(l.ending, how)
	}
}

// unrecovered is the last life, and those before it that no start has wholly recovered from.
func (h *History) unrecovered() []life {
	first := max(len(h.lives)-1, 0)
	for first > 0 && h.lives[first].partial {
		first--
	}
	return h.lives[first:]
}

// Reopening notes that the operator is about to release a directory.
func (h *History) Reopening() { h.lives[len(h.lives)-1].reopenings++ }

// Ledger takes the ledger as it is now.
func (h *History) Ledger(ledger []core.Loss) {
	ledger = h.unmarked(ledger)
	for i, known := range h.ledger {
		if i >= len(ledger) || ledger[i] != known {
			h.Violate(Reported, "the ledger has forgotten %+v", known)
			break
		}
	}
	h.ledger = ledger
}

// WallAhead notes how far the broker's calendar is ahead of the true time, which retention uses.
func (h *History) WallAhead(by time.Duration) {
	h.wallAhead, h.wallBehind = max(h.wallAhead, by), max(h.wallBehind, -by)
}

// ProducerID notes an id that the broker has given out.
func (h *History) ProducerID(id int64) {
	if h.producerIDs[id] {
		h.Violate(Unique, "producer id %d was given twice", id)
	}
	h.producerIDs[id] = true
}

// IsFenced reports whether a directory refuses writes or reads until it is released.
func IsFenced(d core.DirectoryStatus) bool { return d.WriteFence != nil || d.ReadFence != nil }
