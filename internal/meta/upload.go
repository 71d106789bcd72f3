package meta

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/wire"
)

// ErrStale refuses a change to the catalog that rests on a state that has passed.
var ErrStale = errors.New("the catalog has moved on")

// Totals sums up a partition's batches from its very first.
type Totals struct {
	End   Offset
	Bytes int64
	// Time is at least the timestamp of every record.
	Time Timestamp
}

// Encode writes the totals as part of a record.
func (t Totals) Encode(w *wire.Writer) {
	wire.Put(w, t.End)
	wire.Put(w, t.Bytes)
	wire.Put(w, t.Time)
}

// DecodeTotals reads what Encode wrote.
func DecodeTotals(r *wire.Reader) Totals {
	return Totals{End: wire.Get[Offset](r), Bytes: wire.Get[int64](r), Time: wire.Get[Timestamp](r)}
}

// Tiered is how far a partition has come into the tier. A partition can be opened from it alone.
type Tiered struct {
	Totals
	// Producers is the state of the idempotent producers as of End. Brokers encode and read it.
	Producers string
	// Local is the offset below which the broker's own copy may be freed. It never passes End.
	Local Offset
	// Unsecured means that the bucket's journal may not yet have all the commits below Local.
	Unsecured bool
	// Arrived is when the last record came to the broker.
	Arrived Timestamp
}

// MarshalText packs the record, since a snapshot holds one for every partition.
func (t Tiered) MarshalText() ([]byte, error) {
	return pack(func(w *wire.Writer) {
		t.Encode(w)
		w.Text(t.Producers)
		wire.Put(w, t.Local)
		w.Bool(t.Unsecured)
		wire.Put(w, t.Arrived)
	}), nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Tiered) UnmarshalText(text []byte) error {
	return unpack(text, func(r *wire.Reader) {
		*t = Tiered{Totals: DecodeTotals(r), Producers: r.Text(), Local: wire.Get[Offset](r), Unsecured: r.Bool(),
			Arrived: wire.Get[Timestamp](r)}
	})
}

// Upload commits an object that takes partitions further into the tier: all of them, or none.
type Upload struct {
	Chain   TopicID `json:"chain"`
	Entry   Entry   `json:"entry"`
	Extents Extents `json:"extents"`
	// Archived means that the records come from another cluster, whose offsets may have holes.
	Archived bool `json:"archived,omitempty"`
	// Dictionaries are those that its blocks use.
	Dictionaries []ObjectName `json:"dictionaries,omitempty"`
}

// Extent is what one object holds of one partition.
type Extent struct {
	Key   Key
	Epoch Epoch
	From  Offset
	To    Totals
	// Records is how many the blocks hold. The other offsets must be in the ledger, or expired.
	Records   int64
	Producers string
	Arrived   Timestamp
}

// Extents is in order of key.
type Extents []Extent

// MarshalText packs the list, which may name every partition.
func (list Extents) MarshalText() ([]byte, error) {
	return pack(func(w *wire.Writer) {
		wire.Put(w, len(list))
		var topic TopicID
		for _, e := range list {
			if w.Bool(e.Key.Topic != topic); e.Key.Topic != topic {
				topic = e.Key.Topic
				w.Fixed(topic[:])
			}
			wire.Put(w, e.Key.Index)
			wire.Put(w, e.Epoch)
			wire.Put(w, e.From)
			e.To.Encode(w)
			wire.Put(w, e.Records)
			w.Text(e.Producers)
			wire.Put(w, e.Arrived)
		}
	}), nil
}

// UnmarshalText reads what MarshalText wrote.
func (list *Extents) UnmarshalText(text []byte) error {
	return unpack(text, func(r *wire.Reader) {
		var topic TopicID
		for range r.Count() {
			if r.Bool() {
				r.Fixed(topic[:])
			}
			*list = append(*list, Extent{Key: Key{topic, wire.Get[Index](r)}, Epoch: wire.Get[Epoch](r), From: wire.Get[Offset](r),
				To: DecodeTotals(r), Records: wire.Get[int64](r), Producers: r.Text(), Arrived: wire.Get[Timestamp](r)})
		}
	})
}

func (s *State) upload(u Upload, by NodeID) error {
	if s.Catalog.Chain(u.Chain).Has(u.Entry.ID) {
		return nil
	}
	if err := s.checkUpload(u, by); err != nil {
		return err
	}
	for _, extent := range u.Extents {
		if partition := s.Partition(extent.Key); partition != nil {
			partition.Tier.Totals, partition.Tier.Producers, partition.Tier.Arrived = extent.To, extent.Producers, extent.Arrived
			if s.Topic(extent.Key.Topic).Archived() {
				partition.Tier.Local, partition.Ceiling = extent.To.End, extent.To.End+CeilingSpan
				s.touch(extent.Key.Topic)
			}
		}
	}
	s.Catalog.change(u.Chain, func(chain *Chain) { chain.Entries = append(chain.Entries, u.Entry) })
	for _, name := range u.Dictionaries {
		chain := s.Catalog.Chain(name.Chain)
		if at := chain.placeOfDictionary(name.ID); at >= 0 && at < len(chain.Dictionaries)-1 {
			chain.Dictionaries[at].Until = s.tierEnds(name.Chain)
		}
	}
	return nil
}

func (s *State) checkUpload(u Upload, by NodeID) error {
	if !s.Catalog.Admits(u.Entry.ID.Era) {
		return fmt.Errorf("%w: a sweep may have taken the object for an orphan", ErrStale)
	}
	for _, name := range u.Dictionaries {
		if s.Topic(name.Chain) != nil && s.Catalog.Chain(name.Chain).placeOfDictionary(name.ID) < 0 {
			return fmt.Errorf("%w: a dictionary has been dropped", ErrStale)
		}
	}
	for _, e := range u.Extents {
		p := s.Partition(e.Key)
		archived := p != nil && s.Topic(e.Key.Topic).Archived()
		switch {
		case p == nil:
		case archived != u.Archived || s.owned(e.Key, by) == nil:
			return fmt.Errorf("%w: partition %d of %s is no longer in the care of node %d", ErrStale, e.Key.Index, e.Key.Topic, by)
		case e.Epoch != p.Current().Epoch:
			return fmt.Errorf("%w: partition %d of %s has a newer epoch", ErrStale, e.Key.Index, e.Key.Topic)
		case e.From < p.Tier.End || e.From > max(p.Tier.End, p.Start):
			return fmt.Errorf("%w: partition %d of %s goes on at %d, not %d", ErrStale, e.Key.Index, e.Key.Topic, p.Tier.End, e.From)
		case !archived && !p.explains(e):
			return fmt.Errorf("%w: the ledger of partition %d of %s has changed", ErrStale, e.Key.Index, e.Key.Topic)
		}
	}
	return nil
}

// explains reports whether the extent's records and the ledger's gaps make up its offsets. Once
// the start has moved into it the gaps before that are forgotten, so then only an excess shows.
func (p *Partition) explains(e Extent) bool {
	offsets := p.KeptIn(e.From, e.To.End)
	return e.Records == offsets || e.From < p.Start && e.Records < offsets
}

func (s *State) tierEnds(id TopicID) (ends []Offset) {
	if topic := s.Topic(id); topic != nil {
		for _, partition := range topic.Partitions {
			ends = append(ends, partition.Tier.End)
		}
	}
	return ends
}

// addDictionary makes a dictionary the one for its topic's new blocks.
func (s *State) addDictionary(name ObjectName) error {
	if !s.Catalog.Admits(name.ID.Era) {
		return ErrStale
	}
	s.Catalog.change(name.Chain, func(chain *Chain) {
		if chain.placeOfDictionary(name.ID) >= 0 {
			return
		}
		if last := len(chain.Dictionaries) - 1; last >= 0 {
			chain.Dictionaries[last].Until = s.tierEnds(name.Chain)
		}
		chain.Dictionaries = append(chain.Dictionaries, Dictionary{ID: name.ID})
	})
	return nil
}

// SpentDictionaries are those of a chain that only expired blocks use.
func (s *State) SpentDictionaries(chain *Chain) (spent []ObjectID) {
	topic := s.Topic(chain.Topic)
	for i, dictionary := range chain.Dictionaries {
		needed := topic != nil && i == len(chain.Dictionaries)-1
		for at, until := range dictionary.Until {
			needed = needed || topic != nil && topic.Partitions[at].Start < until
		}
		if !needed {
			spent = append(spent, dictionary.ID)
		}
	}
	return spent
}
