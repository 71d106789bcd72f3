package partition

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

const pieceBytesMax = block.PlainBytesMax

// Tier is what partitions know of the tier.
type Tier struct {
	Catalog Catalog
	Cold    *cold.Cache
	// LagBytes is how far behind a store's end a reader may be before it is kept off that disk.
	LagBytes int64
	Uploader Uploader
}

// Catalog reads the tier, as a catalog.Reader does.
type Catalog interface {
	Find(t *env.Task, key meta.Key, bound catalog.Bound) (catalog.Location, bool, error)
	Load(t *env.Task, at catalog.Location) ([]batch.Batch, error)
	Failure() error
}

// Uploader takes partitions into the tier, up to their Due.
type Uploader interface {
	// Arrived counts the bytes of a new batch.
	Arrived(bytes int)
	// Hurry means that someone waits for a partition's Needed.
	Hurry()
	// Mend means that a partition has something NextToMend.
	Mend(*Partition)
}

// upload is a partition's progress into the tier, beyond what the master has recorded.
type upload struct {
	// secured is the end of what the bucket alone could restore.
	secured meta.Offset
	// needed is what someone waits to have secured, and unwanted what need not be kept locally.
	needed, unwanted meta.Offset
	// withheld is the end that was recovered, while it is above the level that consumers are owed.
	withheld meta.Offset
	// rolled has the ends at the last two checkpoints. A store rolls only behind a synced one.
	rolled [2]meta.Offset
	moving bool
	// mends is what the tier has lost and the local copy has.
	mends []stretch
	seen  sighting
}

// pieceBytes keeps a block small beside the memory that cold reads have.
func (s *Set) pieceBytes() int { return int(min(pieceBytesMax, s.config.Budget.Cold/16)) }

// Due is how far the partition should be uploaded. A tier that is no second copy takes only what
// must leave the log.
func (p *Partition) Due() meta.Offset {
	if p.log.set.master.State().Catalog.Remote {
		return p.state.End
	}
	return max(p.upload.needed, p.upload.unwanted)
}

// Reaches reports whether a copy that ends at end has all that is kept below goal.
func (p *Partition) Reaches(end, goal meta.Offset) bool { return p.placement.FirstKept(end) >= goal }

// Needed reports whether someone waits for more of the partition to be secured.
func (p *Partition) Needed() bool { return !p.Reaches(p.upload.secured, p.upload.needed) }

// Evictable reports whether securing what is committed would let local data go.
func (p *Partition) Evictable() bool {
	return min(p.upload.unwanted, p.placement.Tier.End) > max(p.upload.secured, p.placement.Tier.Local)
}

// Need has all that the partition holds now synced and secured, and returns its end.
func (p *Partition) Need() meta.Offset {
	if p.upload.needed = p.state.End; p.Needed() {
		p.log.store.Await(p.last, setting.Synced)
		p.log.set.tier.Uploader.Hurry()
	}
	return p.state.End
}

// IsSecured reports whether the bucket alone could restore the partition up to end.
func (p *Partition) IsSecured(end meta.Offset) bool { return p.Reaches(p.upload.secured, end) }

// Secured records that the bucket's journal has the commits up to end.
func (p *Partition) Secured(end meta.Offset) {
	if end > p.upload.secured {
		p.upload.secured = end
		if p.listed {
			p.log.schedule()
		}
	}
}

// Stuck is why the partition's latest batches can never be uploaded, or nil.
func (p *Partition) Stuck() error {
	if p.closed {
		return source.ErrClosed
	}
	if !p.last.Reached(setting.Synced) && p.log.store.Err() != nil {
		return p.log.store.Err()
	}
	return p.log.directory.readErr
}

// NextRun reads the next synced batches from from to stop, about a block's worth, into buffer. It also
// gives when the last of them arrived.
func (p *Partition) NextRun(t *env.Task, from meta.Totals, stop meta.Offset, buffer []byte) (run *object.Run, arrived meta.Timestamp, err error) {
	run, buffer = &object.Run{Key: p.Key, From: from}, buffer[:0]
	_, err = p.copyOut(t, from.End, min(p.syncedEnd(), stop), min(cap(buffer), p.log.set.pieceBytes()), func(b batch.Batch, entry index.Entry) {
		if len(run.Batches) == 0 {
			run.From.Bytes = max(run.From.Bytes, entry.Before)
		}
		buffer, arrived = append(buffer, b...), entry.Arrived
		run.Add(buffer[len(buffer)-len(b):], object.Step{Bytes: max(entry.Before, run.From.Bytes+int64(run.Bytes)) + int64(len(b)),
			Time: entry.Time, Summary: entry.Summary})
	})
	if len(run.Batches) > 0 {
		err = nil // The next call meets it again.
	}
	return run, arrived, err
}

// Backlog is the bytes of the partition's batches beyond the given totals.
func (p *Partition) Backlog(from meta.Totals) int64 {
	if p.Reaches(from.End, p.Due()) {
		return 0
	}
	return max(1, p.Bytes-max(from.Bytes, p.head.before))
}

// OldestNotUploaded is when the first record that the tier lacks arrived.
func (p *Partition) OldestNotUploaded(t *env.Task) (arrived meta.Timestamp, exists bool, err error) {
	if from := p.placement.FirstKept(p.placement.Tier.End); from < p.state.End {
		err = p.log.index.Walk(t, p.Key, index.From(from), func(entry index.Entry) bool {
			arrived, exists = entry.Arrived, true
			return false
		})
	}
	return arrived, exists, err
}

// ProducerCount is how many idempotent producers the partition remembers.
func (p *Partition) ProducerCount() int { return max(p.producers.Len(), producersKept) }
