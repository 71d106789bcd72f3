package partition

import (
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// A checkpoint is the state of each partition of a store that has been written to:
//
//	| version | count | partition:20 | end | bytes | time | reserved | records at risk | producers | ...
//
// A reservation entry's payload is | reserved | records at risk |. The numbers are varints.
const checkpointVersion = 1

// state is all that a partition keeps beside the master's record of it. A partition opens from
// one, and leaves one behind when it closes.
type state struct {
	index.Totals
	reservation reservation
	producers   producer.Set
	// patchy means that recovery has missed batches, which the tier may have. It is not stored.
	patchy bool
}

// reservation says that offsets below limit may have been acknowledged or shown before they
// were synced, though never more than atRisk records at a time. The zero value is none.
type reservation struct {
	limit  meta.Offset
	atRisk int64
}

func newState(key meta.Key) *state {
	return &state{Totals: index.Totals{Key: key, Time: batch.NoTimestamp}}
}

// add is the one way in which a batch changes a state, whether it is new or replayed.
func (s *state) add(b batch.Batch, stored frame.Entry, position frame.Position) index.Entry {
	entry := index.Entry{Base: b.Base(), Position: position, Count: b.Count(), Size: int32(stored.Size),
		Before: stored.Before, Time: b.MaxTime(), Arrived: stored.Time, Summary: stored.Summary}
	if entry.Time == batch.NoTimestamp {
		entry.Time = entry.Arrived
	}
	s.End, s.Bytes, s.Time = entry.End(), entry.Before+int64(entry.Size), max(s.Time, entry.Time)
	s.producers.Record(b, stored.Time)
	return entry
}

// adopt takes in what the tier has and the log lacks: after a move, a restore, or damage.
func (s *state) adopt(tier meta.Tiered) {
	if tier.End > s.End {
		s.End, s.Bytes, s.patchy = tier.End, max(s.Bytes, tier.Bytes), true
	}
	if tier.End > 0 {
		s.Time = max(s.Time, tier.Time)
	}
	s.producers.Merge(producer.Parse(tier.Producers))
}

func encodeCheckpoint(states []*state) []byte {
	var w wire.Writer
	var key [meta.KeyBytes]byte
	wire.Put(&w, checkpointVersion)
	wire.Put(&w, len(states))
	for _, s := range states {
		s.Key.Put(key[:])
		w.Fixed(key[:])
		wire.Put(&w, s.End)
		wire.Put(&w, s.Bytes)
		wire.Put(&w, s.Time)
		s.reservation.encode(&w)
		s.producers.Encode(&w)
	}
	return w.Record()
}

func decodeCheckpoint(data []byte) (states []*state, err error) {
	r := wire.NewReader(data)
	if wire.Get[int](r) > checkpointVersion {
		return nil, frame.ErrNewer
	}
	var key [meta.KeyBytes]byte
	for range r.Count() {
		r.Fixed(key[:])
		states = append(states, &state{
			Totals:      index.Totals{Key: meta.KeyAt(key[:]), End: wire.Get[meta.Offset](r), Bytes: wire.Get[int64](r), Time: wire.Get[meta.Timestamp](r)},
			reservation: decodeReservation(r),
			producers:   producer.Decode(r),
		})
	}
	return states, r.Close()
}

func (r reservation) encode(w *wire.Writer) {
	wire.Put(w, r.limit)
	wire.Put(w, r.atRisk)
}

func decodeReservation(r *wire.Reader) reservation {
	return reservation{limit: wire.Get[meta.Offset](r), atRisk: wire.Get[int64](r)}
}
