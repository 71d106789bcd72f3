package meta

import (
	"errors"
	"fmt"
	"slices"
)

// ledgerEntriesMax is the size above which the oldest entries about records that would have
// expired anyway are dropped. An entry within a partition's kept offsets always stays.
const ledgerEntriesMax = 50_000

// Cause says how records were lost.
type Cause string

const (
	// UncleanStop is a reservation that was open when the broker died.
	UncleanStop Cause = "unclean_stop"
	// Damage is stored data that is corrupt, unreadable or missing.
	Damage Cause = "damage"
	// TierDamage is the same in the tier, with no local copy left.
	TierDamage Cause = "tier_damage"
	// Restored is whatever had not reached the tier when the cluster was restored from it.
	Restored Cause = "restore"
	// FailedOver is whatever had not reached the tier when the partition reopened without its disk.
	FailedOver Cause = "failover"
	// Rewound has no offsets: a group partition reopened, and its latest commits may be undone.
	Rewound Cause = "groups_rewound"
	// Missed is what an archived topic's source deleted before it was copied.
	Missed Cause = "source_expired"
)

// Causes lists them all.
var Causes = []Cause{UncleanStop, Damage, TierDamage, Restored, FailedOver, Rewound, Missed}

// ErrUnknownLoss refuses an Acknowledge.
var ErrUnknownLoss = errors.New("the ledger has no such entry")

// Loss is an entry of the ledger: offsets that may have held records and never will again.
type Loss struct {
	// ID counts up from one, as entries are made.
	ID  int64 `json:"id,omitempty"`
	Key Key   `json:"key"`
	// Name is the topic's, kept so that the entry still reads well once the topic is deleted.
	Name    string `json:"name"`
	Offsets Range  `json:"offsets"`
	Cause   Cause  `json:"cause"`
	// RecordsMax is the most records that the offsets can have held.
	RecordsMax int64 `json:"records_max"`
	// From and To enclose the time in which those records arrived.
	From Timestamp `json:"from"`
	To   Timestamp `json:"to"`
	// Acknowledged means that an operator has dealt with it. Nothing else of an entry ever changes.
	Acknowledged bool `json:"acknowledged,omitempty"`
}

func (s *State) appendLoss(loss Loss) {
	s.LossesEntered++
	loss.ID, loss.Acknowledged = s.LossesEntered, false
	s.Ledger = append(s.Ledger, loss)
}

// Acknowledge names entries by their ids, and all up to Through. There is no way to name all there
// are, since that could take in one that the operator has yet to see.
type Acknowledge struct {
	IDs     []int64 `json:"ids,omitempty"`
	Through int64   `json:"through,omitempty"`
}

func (s *State) acknowledge(a Acknowledge) (fresh int, err error) {
	for _, id := range a.IDs {
		if id < 1 || id > s.LossesEntered {
			return 0, fmt.Errorf("%w: %d", ErrUnknownLoss, id)
		}
	}
	if a.Through < 0 || a.Through > s.LossesEntered {
		return 0, fmt.Errorf("%w: %d", ErrUnknownLoss, a.Through)
	}
	ids := slices.Sorted(slices.Values(a.IDs))
	for i := range s.Ledger {
		loss := &s.Ledger[i]
		if _, named := slices.BinarySearch(ids, loss.ID); !loss.Acknowledged && (named || loss.ID <= a.Through) {
			loss.Acknowledged = true
			fresh++
		}
	}
	return fresh, nil
}

// Unacknowledged counts the entries that nobody has dealt with.
func (s *State) Unacknowledged() (count int) {
	for _, loss := range s.Ledger {
		if !loss.Acknowledged {
			count++
		}
	}
	return count
}

// enter adds to the ledger whatever part of loss is not there yet.
func (s *State) enter(loss Loss) {
	topic := s.Topic(loss.Key.Topic)
	partition := topic.Partition(loss.Key.Index)
	if partition == nil {
		return
	}
	if loss.Cause != TierDamage {
		loss.Offsets.First = max(loss.Offsets.First, partition.Tier.End) // The tier still has those.
	}
	for _, fresh := range partition.addGap(loss.Offsets) {
		entry := loss
		entry.Name, entry.Offsets = topic.Name, fresh
		entry.RecordsMax = min(loss.RecordsMax, int64(fresh.Last-fresh.First+1))
		s.appendLoss(entry)
	}
}

func (s *State) boundLedger() {
	excess := len(s.Ledger) - ledgerEntriesMax
	if excess <= 0 {
		return
	}
	s.Ledger = slices.DeleteFunc(s.Ledger, func(loss Loss) bool {
		partition := s.Partition(loss.Key)
		drop := excess > 0 && (partition == nil || loss.Offsets.Last < partition.Start)
		if drop {
			excess--
		}
		return drop
	})
}
