package producer

import (
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// Text is the set as the catalog keeps it.
func (s *Set) Text() string {
	if len(s.states) == 0 {
		return ""
	}
	var w wire.Writer
	s.Encode(&w)
	return string(w.Record())
}

// Parse reads what Text gave.
func Parse(text string) Set { return Decode(wire.NewReader([]byte(text))) }

// Encode writes the set as part of a partition's state.
func (s *Set) Encode(w *wire.Writer) {
	wire.Put(w, len(s.states))
	for _, p := range s.states {
		wire.Put(w, p.id)
		wire.Put(w, p.epoch)
		wire.Put(w, p.seen)
		wire.Put(w, len(p.recent))
		for _, stored := range p.recent {
			wire.Put(w, stored.Base)
			wire.Put(w, stored.sequence)
			wire.Put(w, stored.count)
		}
	}
}

// Decode reads what Encode wrote.
func Decode(r *wire.Reader) (s Set) {
	for range r.Count() {
		p := &state{id: wire.Get[meta.ProducerID](r), epoch: wire.Get[batch.ProducerEpoch](r), seen: wire.Get[meta.Timestamp](r)}
		count := r.Count()
		if count == 0 || count > recentMax {
			r.Fail()
			return Set{}
		}
		for range count {
			p.recent = append(p.recent, Stored{wire.Get[meta.Offset](r), wire.Get[batch.Sequence](r), wire.Get[int32](r)})
		}
		s.states = append(s.states, p)
	}
	return s
}
