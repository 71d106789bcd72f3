package meta

import "slices"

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

// Loss is an entry of the ledger: offsets that may have held records and never will again.
type Loss struct {
	Key Key `json:"key"`
	// Name is the topic's, kept so that the entry still reads well once the topic is deleted.
	Name    string `json:"name"`
	Offsets Range  `json:"offsets"`
	Cause   Cause  `json:"cause"`
	// RecordsMax is the most records that the offsets can have held.
	RecordsMax int64 `json:"records_max"`
	// From and To enclose the time in which those records arrived.
	From Timestamp `json:"from"`
	To   Timestamp `json:"to"`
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
		s.Ledger = append(s.Ledger, entry)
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
