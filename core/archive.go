package core

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const archiveCacheBytes = 64 * units.MiB

// ErrDamaged means that an object in the tier is corrupt or missing.
var ErrDamaged = catalog.ErrDamaged

// Selection picks records from a bucket.
type Selection struct {
	Topic string
	// Partitions is empty for all.
	Partitions []int32
	// From is included and To is not. A zero time sets no limit.
	From, To time.Time
}

// Record is one record of a topic. Its bytes are good only until the function that gets it returns.
type Record struct {
	Partition  int32
	Offset     int64
	Time       time.Time
	Key, Value []byte
	Headers    []Header
}

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// ReadBucket shows visit the selected records from a bucket alone, partition by partition, on a
// worker. Load gives the latest state, and is asked again if a running cluster replaces an object.
// Damage is passed over, and returned at the end.
func ReadBucket(t *env.Task, e env.Env, b *bucket.Bucket, load func() (*meta.State, error), selection Selection, visit func(Record) error) error {
	a := &archive{env: e, bucket: b, load: load, selection: selection, visit: visit, from: math.MinInt64, to: math.MaxInt64}
	if !selection.From.IsZero() {
		a.from = meta.TimestampOf(selection.From)
	}
	if !selection.To.IsZero() {
		a.to = meta.TimestampOf(selection.To)
	}
	if _, err := a.refresh(); err != nil {
		return err
	}
	topic := a.state.TopicNamed(selection.Topic)
	if topic == nil {
		return fmt.Errorf("%s has no topic %q", b.Name(), selection.Topic)
	}
	if topic.IsView() {
		return fmt.Errorf("%q is a view, which stores nothing: read its topic, %q", selection.Topic, a.state.Topic(topic.Base).Name)
	}
	partitions := selection.Partitions
	for index := 0; len(selection.Partitions) == 0 && index < len(topic.Partitions); index++ {
		partitions = append(partitions, int32(index))
	}
	for _, index := range partitions {
		if topic.Partition(meta.Index(index)) == nil {
			return fmt.Errorf("topic %q has no partition %d", selection.Topic, index)
		}
	}
	for _, index := range partitions {
		if err := a.read(t, meta.Key{Topic: topic.ID, Index: meta.Index(index)}); err != nil {
			return err
		}
	}
	return a.damage
}

type archive struct {
	env       env.Env
	bucket    *bucket.Bucket
	load      func() (*meta.State, error)
	selection Selection
	from, to  meta.Timestamp
	visit     func(Record) error

	state  *meta.State
	reader *catalog.Reader
	damage error
}

// refresh reports whether the catalog has changed.
func (a *archive) refresh() (bool, error) {
	state, err := a.load()
	if err != nil || a.state != nil && state.Catalog.Edition == a.state.Catalog.Edition {
		return false, err
	}
	a.state, a.reader = state, catalog.NewReader(a.env, state, a.bucket, archiveCacheBytes)
	return true, nil
}

func (a *archive) read(t *env.Task, key meta.Key) error {
	for offset := meta.Offset(0); ; {
		placement := a.state.Partition(key)
		if placement == nil || placement.FirstKept(offset) >= placement.Tier.End {
			return nil
		}
		offset = placement.FirstKept(offset)
		end, err := a.readBlock(t, key, placement, offset)
		if errors.Is(err, ErrDamaged) {
			var changed bool
			if changed, err = a.refresh(); changed {
				continue
			}
			a.damage = errors.Join(a.damage, fmt.Errorf("%w: offsets %d to %d of partition %d", ErrDamaged, offset, end-1, key.Index))
		}
		if err != nil {
			return err
		}
		offset = end
	}
}

// readBlock deals with the offsets from offset on that one block covers, and returns their end.
func (a *archive) readBlock(t *env.Task, key meta.Key, placement *meta.Partition, offset meta.Offset) (meta.Offset, error) {
	at, found, err := a.reader.Find(t, key, catalog.From(offset))
	switch {
	case err != nil:
		return offset, err
	case !found:
		return placement.Tier.End, ErrDamaged
	case at.From.End > offset:
		return at.From.End, ErrDamaged
	case at.To.Time < a.from:
		return a.skip(t, key, placement, at.To.End)
	case at.Time < a.from:
		return at.To.End, nil
	}
	// A later block may hold an earlier time, so none can be passed over for being too late.
	batches, err := a.reader.Load(t, at)
	t.Work(a.env.Workers, func() {
		for i := 0; i < len(batches) && err == nil; i++ {
			malformed := block.Records(batches[i], func(r block.Record) bool {
				if r.Offset >= offset && placement.FirstKept(r.Offset) == r.Offset && a.from <= r.Time && r.Time < a.to {
					err = a.visit(exported(key, r))
				}
				return err == nil
			})
			err = errors.Join(err, malformed)
		}
	})
	return at.To.End, err
}

// skip gives the offset of the first block that reaches the selected time.
func (a *archive) skip(t *env.Task, key meta.Key, placement *meta.Partition, offset meta.Offset) (meta.Offset, error) {
	at, found, err := a.reader.Find(t, key, catalog.Bound{Offset: offset, Time: a.from})
	switch {
	case found && at.From.Time < a.from:
		return max(offset, at.From.End), nil
	case err == nil && placement.Tier.Time < a.from:
		return placement.Tier.End, nil
	}
	return offset, err // Damage may hide it, so go on block by block.
}

func exported(key meta.Key, r block.Record) Record {
	record := Record{Partition: int32(key.Index), Offset: int64(r.Offset), Time: r.Time.Time(), Key: r.Key, Value: r.Value}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, Header(header))
	}
	return record
}
