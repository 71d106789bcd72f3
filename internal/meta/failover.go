package meta

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// Forever is the patience of a topic whose partitions wait for their disk.
const Forever = time.Duration(math.MaxInt64)

// Patience is how long the topic's partitions wait for a disk that is gone before they reopen elsewhere.
func (t *Topic) Patience() time.Duration {
	if t.setting("failover") == "auto" || t.setting("durability") == "tier" || t.Archived() {
		return 0
	}
	if text := t.setting("failover.after"); text != "" {
		if after, err := ParsePatience(text); err == nil {
			return after
		}
	}
	return Forever
}

// ParsePatience reads a value of failover.after: a duration, or milliseconds as Kafka writes them.
func ParsePatience(text string) (time.Duration, error) {
	if millis, err := strconv.ParseInt(text, 10, 41); err == nil && millis >= 0 {
		return time.Duration(millis) * time.Millisecond, nil
	} else if millis == -1 {
		return Forever, nil
	}
	return units.ParseDuration(text)
}

// IsDown reports whether a store cannot serve its partitions.
func (s *State) IsDown(store *Store) bool {
	node, directory := s.Broker(store.Node), s.Store(store.Directory)
	return !node.Alive() || node.Presence == Up && (store.Absent || directory != nil && directory.Fenced)
}

// Failover reopens the partitions of a data directory whose patience has run out.
type Failover struct {
	Directory StoreID       `json:"directory"`
	Waited    time.Duration `json:"waited"`
}

// LeastPatience gives, for each data directory that is down, the least among its partitions.
func (s *State) LeastPatience() map[StoreID]time.Duration {
	least, down := map[StoreID]time.Duration{}, map[StoreID]StoreID{}
	for _, store := range s.Stores {
		if s.partitions[store.ID] > 0 && s.IsDown(store) {
			down[store.ID], least[store.Directory] = store.Directory, Forever
		}
	}
	for i := 0; i < len(s.Topics) && len(down) > 0; i++ {
		patience := s.Topics[i].Patience()
		for _, partition := range s.Topics[i].Partitions {
			if directory, found := down[partition.Store]; found {
				least[directory] = min(least[directory], patience)
			}
		}
	}
	return least
}

// CanFailOver reports whether a sound directory could take partitions.
func (s *State) CanFailOver() bool {
	open := s.directories()
	return s.Catalog.Remote && len(open) > 0 && !open[0].Failing && !open[0].Fenced
}

func (s *State) failOver(f Failover, now Timestamp) {
	if !s.CanFailOver() {
		return
	}
	s.reopenWhere(func(topic *Topic, store *Store) bool {
		return store.Directory == f.Directory && s.IsDown(store) && topic.Patience() <= f.Waited
	}, now)
}

// Fail is the operator's word that a broker, or one of its data directories, is lost.
type Fail struct {
	Node      NodeID  `json:"node"`
	Directory StoreID `json:"directory,omitempty"`
}

// Holds reports whether the failure takes the store.
func (f Fail) Holds(store *Store) bool {
	return store != nil && store.Node == f.Node && (f.Directory == 0 || store.Directory == f.Directory)
}

// HasRoomAfter reports whether any data directory could take the partitions that f gives up.
func (s *State) HasRoomAfter(f Fail) bool {
	return slices.ContainsFunc(s.directories(), func(store *Store) bool { return !f.Holds(store) })
}

// CheckFail reports why Apply would refuse f.
func (s *State) CheckFail(f Fail) error {
	node, directory := s.Broker(f.Node), s.Store(f.Directory)
	switch {
	case node == nil || node.Presence == Removed:
		return fmt.Errorf("%w: %d", ErrUnknownNode, f.Node)
	case f.Directory == 0 && node.Alive():
		return fmt.Errorf("%w: broker %d is running: drain it, which loses nothing", ErrNotNow, f.Node)
	case f.Directory == 0:
	case !f.Holds(directory):
		return ErrUnknownStore
	case !s.IsDown(directory) && !directory.Failing:
		return fmt.Errorf("%w: that directory works: drain it, which loses nothing", ErrNotNow)
	}
	return nil
}

func (s *State) fail(f Fail, now Timestamp) error {
	if err := s.CheckFail(f); err != nil {
		return err
	}
	if f.Directory == 0 {
		s.Broker(f.Node).Presence = Lost
	} else {
		s.Store(f.Directory).Draining = true
	}
	s.reopenAll(f.Holds, now)
	return nil
}

func (s *State) reopenAll(chosen func(*Store) bool, now Timestamp) {
	s.reopenWhere(func(_ *Topic, store *Store) bool { return chosen(store) }, now)
}

// reopenWhere takes partitions from their disks. Each goes on at its ceiling, which its owner
// never passed. One that finds no store waits for the next broker.
func (s *State) reopenWhere(chosen func(*Topic, *Store) bool, now Timestamp) {
	placer := s.newPlacer()
	for _, topic := range s.Topics {
		for at, p := range topic.Partitions {
			store := s.Store(p.Store)
			if store == nil || !chosen(topic, store) {
				continue
			}
			key := Key{topic.ID, Index(at)}
			if !topic.Archived() {
				store.Stranded = append(store.Stranded, Stranding{key, Range{p.Tier.End, p.Ceiling - 1}})
			}
			s.abandon(topic, key, 1, p.Ceiling, FailedOver, now)
			p.Tier.Unsecured = true
			placer.place(topic, p)
		}
	}
}

// abandon leaves a partition with what the tier has, and no store.
func (s *State) abandon(topic *Topic, key Key, epochs Epoch, resume Offset, cause Cause, now Timestamp) {
	p := topic.Partitions[key.Index]
	first := max(p.Tier.End, p.Start)
	s.assign(topic, p, 0, 0)
	if topic.Archived() {
		resume = first // The source still has the rest, at the same offsets.
	}
	for i := range p.Epochs {
		p.Epochs[i].End = min(p.Epochs[i].End, first)
	}
	p.beginEpoch(epochs, first, resume)
	p.Tier.Local, p.Tier.Unsecured, p.Ceiling = p.Tier.End, false, max(p.Ceiling, resume+CeilingSpan)
	since := max(p.Tier.Arrived, topic.Created)
	s.enter(Loss{Key: key, Offsets: Range{first, resume - 1}, Cause: cause, RecordsMax: int64(resume - first), From: min(since, now), To: max(since, now)})
}

// Stranding is offsets that a store may hold, of a partition that has reopened without it.
type Stranding struct {
	Key     Key   `json:"key"`
	Offsets Range `json:"offsets"`
}

// Salvaged says that a store's stranded records have been copied out of its log.
type Salvaged struct {
	Store StoreID     `json:"store"`
	List  []Stranding `json:"list"`
}

func (s *State) salvaged(c Salvaged) {
	if store := s.Store(c.Store); store != nil {
		done := make(map[Stranding]bool, len(c.List))
		for _, stranding := range c.List {
			done[stranding] = true
		}
		store.Stranded = slices.DeleteFunc(store.Stranded, func(stranding Stranding) bool { return done[stranding] })
	}
}
