// Package catalog finds and reads blocks in the tier, starting from the master's catalog.
package catalog

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// triesMax is how often an object is asked for before it counts as damaged or out of reach.
	triesMax = 3
	// failureKept is how long readers keep to a local copy after a read has failed.
	failureKept = 20 * time.Second
)

var (
	// ErrDamaged means that an object is corrupt or missing, in a bucket that otherwise works.
	ErrDamaged = errors.New("an object in the tier is damaged or missing")
	// ErrMoved means that the catalog has changed under a read, which should begin again.
	ErrMoved = errors.New("the object has been replaced")
)

var (
	markDamaged = cover.New("catalog: an object is damaged")
	markMoved   = cover.New("catalog: an object is replaced under a read")
)

// Reader reads the objects of one catalog.
type Reader struct {
	// Workers is how many blocks may be decoded at once. The other workers are left to live traffic.
	Workers int

	env    env.Env
	state  *meta.State
	bucket *bucket.Bucket
	cache  cache
	// failure is that of the latest read, at the instant failed.
	failure error
	failed  env.Instant
	refused bool

	decoders []*block.Decoder
	decoding int
	decoded  bell.Bell
}

// NewReader keeps up to memoryBytes of indexes and dictionaries.
func NewReader(e env.Env, state *meta.State, b *bucket.Bucket, memoryBytes int64) *Reader {
	return &Reader{env: e, state: state, bucket: b, cache: newCache(e.Clock, memoryBytes)}
}

// Failure is why the tier cannot be read just now, or nil. A bucket may answer and yet be of no
// use: it takes puts but no gets, or is a folder that is not mounted.
func (r *Reader) Failure() error {
	if r.failure != nil && r.env.Clock.Now().Sub(r.failed) <= failureKept {
		return r.failure
	}
	return r.bucket.Failure()
}

func (r *Reader) fail(cause error) error {
	r.failure, r.failed = cause, r.env.Clock.Now()
	return cause
}

// refuse says once that a later release has written to the tier, since a consumer sees only an error code.
func (r *Reader) refuse(name meta.ObjectName, cause error) error {
	cause = fmt.Errorf("read %s: %w", name.Key(), cause)
	if !r.refused {
		r.refused = true
		r.env.Log.Error("an object in the tier cannot be read", "tier", r.bucket.Name(), "cause", cause)
	}
	return r.fail(cause)
}

// Forget drops the indexes and dictionaries in memory, so that reads show what the bucket has now.
func (r *Reader) Forget() {
	for r.cache.recent.Len() > 0 {
		r.cache.remove(r.cache.recent.Back())
	}
}

// MemoryBytes is what the reader holds now.
func (r *Reader) MemoryBytes() int64 { return r.cache.held }

// Index gives the index of an entry that was in the catalog at that edition.
func (r *Reader) Index(t *env.Task, chain meta.TopicID, entry meta.Entry, edition uint64) (*object.Index, error) {
	name := meta.ObjectName{Chain: chain, ID: entry.ID}
	found, err := r.cache.get(t, name, func() (loaded item, err error) {
		err = r.fetch(t, name, env.Range{Offset: entry.IndexAt}, edition, func(data []byte) (err error) {
			t.Work(r.env.Workers, func() { loaded.index, err = object.ReadIndex(data, entry.ID) })
			return err
		})
		return loaded, err
	})
	return found.index, err
}

// Remember saves a reader the trip for what has just been uploaded.
func (r *Reader) Remember(chain meta.TopicID, id meta.ObjectID, index *object.Index) {
	r.cache.put(meta.ObjectName{Chain: chain, ID: id}, item{index: index})
}

// Dictionary gives a topic's dictionary, or nil for the zero id.
func (r *Reader) Dictionary(t *env.Task, topic meta.TopicID, id meta.ObjectID) (*block.Dictionary, error) {
	if id == (meta.ObjectID{}) {
		return nil, nil
	}
	name := meta.ObjectName{Chain: topic, ID: id}
	found, err := r.cache.get(t, name, func() (loaded item, err error) {
		err = r.fetch(t, name, env.Range{}, r.state.Catalog.Edition, func(data []byte) (err error) {
			t.Work(r.env.Workers, func() { loaded.dictionary, err = block.ParseDictionary(data) })
			return err
		})
		return loaded, err
	})
	return found.dictionary, err
}

// Load downloads and decodes one block.
func (r *Reader) Load(t *env.Task, at Location) (batches []batch.Batch, err error) {
	dictionary, err := r.Dictionary(t, at.Key.Topic, at.Dictionary)
	if err != nil {
		return nil, err
	}
	err = r.fetch(t, at.Object, env.Range{Offset: at.At, Bytes: at.Size}, at.edition, func(data []byte) (err error) {
		batches, err = r.decode(t, at.Row, data, dictionary)
		return err
	})
	return batches, err
}

// decode fails with block.ErrDamaged unless data is the block that row describes.
func (r *Reader) decode(t *env.Task, row object.Row, data []byte, dictionary *block.Dictionary) (batches []batch.Batch, err error) {
	for r.decoding >= max(1, r.Workers) {
		r.decoded.Wait(t)
	}
	r.decoding++
	decoder := new(block.Decoder)
	if last := len(r.decoders) - 1; last >= 0 {
		decoder, r.decoders = r.decoders[last], r.decoders[:last]
	}
	t.Work(r.env.Workers, func() { batches, err = decoder.Decode(data, dictionary) })
	r.decoding, r.decoders = r.decoding-1, append(r.decoders, decoder)
	r.decoded.RingOne(r.env.Clock)
	if err == nil && (len(batches) == 0 || batches[0].Base() < row.From.End || batches[len(batches)-1].End() != row.To.End) {
		return nil, block.ErrDamaged
	}
	return batches, err
}

// fetch calls an object damaged only if it was so at every try, is still in the catalog, and the
// bucket is the cluster's. A shared folder that is not mounted must not fill the ledger.
func (r *Reader) fetch(t *env.Task, name meta.ObjectName, part env.Range, edition uint64, use func([]byte) error) error {
	var failure error
	var corrupt bool
	for try := range triesMax {
		if try > 0 {
			r.bucket.Pause(t, try-1)
		}
		data, err := r.bucket.Get(t, name.Key(), part)
		if err == nil {
			err = use(data)
		}
		switch missing := errors.Is(err, env.ErrNotFound); {
		case err == nil:
			r.failure = nil
			return nil
		case missing && r.state.Catalog.Edition != edition:
			markMoved.Hit()
			return ErrMoved
		case errors.Is(err, block.ErrNewer) || errors.Is(err, object.ErrNewer):
			return r.refuse(name, err)
		case !missing && !errors.Is(err, block.ErrDamaged):
			failure = err
		case !missing:
			corrupt = true
		}
	}
	if failure != nil {
		return r.fail(failure)
	}
	if err := r.bucket.Check(t, r.state.Cluster); err != nil {
		return r.fail(fmt.Errorf("%s cannot be read, and the tier does not look like this cluster's: %s", name.Key(), err.Error()))
	}
	markDamaged.Hit()
	if corrupt || !r.state.Clustered() {
		r.env.Log.Error("an object in the tier is damaged or missing", "tier", r.bucket.Name(), "key", name.Key())
	} else {
		// Its owner asks the master before it enters anything in the ledger, and logs that.
		r.env.Log.Info("an object is not in the tier: it may have been replaced since this node last heard", "tier", r.bucket.Name(), "key", name.Key())
	}
	return fmt.Errorf("%w: %s", ErrDamaged, name.Key())
}
