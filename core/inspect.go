package core

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/meta"
)

// Loss is an entry of the loss ledger: offsets that may have held records and never will again.
type Loss struct {
	// ID counts up from one.
	ID        int64  `json:"id"`
	Topic     string `json:"topic"`
	TopicID   string `json:"topic_id"`
	Partition int32  `json:"partition"`
	// FirstOffset and LastOffset are both included.
	FirstOffset int64 `json:"first_offset"`
	LastOffset  int64 `json:"last_offset"`
	// Cause is "unclean_stop", "damage", "tier_damage", "restore", "failover" or "source_expired". An entry
	// with "groups_rewound" has no offsets: its partition is one of the groups', whose commits may be undone.
	Cause string `json:"cause"`
	// RecordsMax is the most records that the offsets can have held. It may have been none.
	RecordsMax int64 `json:"records_max"`
	// From and To enclose the time in which those records arrived.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Acknowledged means that an operator has dealt with it.
	Acknowledged bool `json:"acknowledged"`
}

// Losses returns a cluster's ledger, oldest entry first.
func Losses(state *meta.State) []Loss {
	ledger := state.Ledger
	losses := make([]Loss, len(ledger))
	for i, entry := range ledger {
		losses[i] = Loss{ID: entry.ID, Topic: entry.Name, TopicID: entry.Key.Topic.String(), Partition: int32(entry.Key.Index),
			FirstOffset: int64(entry.Offsets.First), LastOffset: int64(entry.Offsets.Last), Cause: string(entry.Cause),
			RecordsMax: entry.RecordsMax, From: entry.From.Time(), To: entry.To.Time(), Acknowledged: entry.Acknowledged}
	}
	return losses
}

// Status is the state of a broker at one moment.
type Status struct {
	Directories []DirectoryStatus
	// MemoryBytes is what the broker's buffers and caches hold, the network driver's aside.
	MemoryBytes int64
	// JournalFence is why the metadata or the groups' offsets cannot be changed until a restart.
	JournalFence error
}

// DirectoryStatus is the state of one data directory.
type DirectoryStatus struct {
	Name string
	// ID is how the master knows it.
	ID    uint64
	Array env.Array
	// WriteFence is why a store there takes no writes, and ReadFence why the directory serves no
	// reads. Each is nil if all is well, and otherwise stays until the directory is released.
	WriteFence, ReadFence error
	// Draining means that its partitions are being moved to the other directories, or have been.
	Draining bool
	Stores   []StoreStatus
}

// StoreStatus is the state of one store, with its counts since it was opened.
type StoreStatus struct {
	// Topic is empty for the store that topics share.
	Topic      string
	Partitions int
	// Full means that there is no room for another segment.
	Full             bool
	Cap              flush.Cap
	Arrived, Exposed flush.Load
	// WrittenBytes includes headers, checkpoints and padding.
	Writes, WrittenBytes int64
	// CapSyncs counts those of the Syncs that only the exposure cap asked for.
	Syncs, CapSyncs int64
}

// Status describes the broker as it is now.
func (b *Broker) Status() Status {
	status := Status{MemoryBytes: b.partitions.MemoryBytes() + b.views.MemoryBytes(), JournalFence: b.offsets.Err()}
	if b.tier != nil {
		status.MemoryBytes += b.tier.MemoryBytes() + b.cold.MemoryBytes()
	}
	for _, d := range b.partitions.Status() {
		directory := DirectoryStatus{Name: d.Disk.Name(), ID: uint64(d.ID), Array: d.Disk.Array(), WriteFence: d.WriteErr, ReadFence: d.ReadErr, Draining: d.Draining}
		for _, s := range d.Stores {
			directory.Stores = append(directory.Stores, StoreStatus{Topic: s.Topic, Partitions: s.Partitions, Full: s.Full, Cap: s.Cap,
				Arrived: s.Arrived, Exposed: s.Exposed, Writes: s.Writes, WrittenBytes: s.WrittenBytes, Syncs: s.Syncs, CapSyncs: s.CapSyncs})
		}
		status.Directories = append(status.Directories, directory)
	}
	return status
}

// absentPartitions counts those whose data directory is not among the broker's.
func (b *Broker) absentPartitions() (count int) {
	state := b.master.State()
	for _, topic := range state.Topics {
		for _, placement := range topic.Partitions {
			if placement.Node == b.config.Node && state.Store(placement.Store).Absent {
				count++
			}
		}
	}
	return count
}
