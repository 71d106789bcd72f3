package partition

import (
	"cmp"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
)

// DirectoryStatus is the state of one data directory.
type DirectoryStatus struct {
	Disk env.Disk
	// ID is zero until its shared store has been open.
	ID meta.StoreID
	// WriteErr is why a store takes no writes until the directory is released.
	WriteErr error
	ReadErr  error
	Draining bool
	Stores   []StoreStatus
}

// StoreStatus is the state of one open store.
type StoreStatus struct {
	store.Stats
	Name string
	// Topic is empty for a shared store.
	Topic      string
	Cap        flush.Cap
	Full       bool
	Partitions int
}

// Status describes each directory.
func (s *Set) Status() []DirectoryStatus {
	all := make([]DirectoryStatus, len(s.directories))
	for i, d := range s.directories {
		all[i] = DirectoryStatus{Disk: d.disk, ID: d.id, WriteErr: d.openErr, ReadErr: d.readErr}
		if record := s.master.State().Store(d.id); record != nil {
			all[i].Draining = record.Draining
		}
		for _, l := range d.logs() {
			status := StoreStatus{Stats: l.store.Stats(), Name: l.name, Cap: l.store.Limit(), Full: l.store.Full(), Partitions: len(l.partitions)}
			if l.own != nil {
				status.Topic = l.own.record.Name
			}
			all[i].WriteErr = cmp.Or(all[i].WriteErr, l.store.Err())
			all[i].Stores = append(all[i].Stores, status)
		}
	}
	return all
}
