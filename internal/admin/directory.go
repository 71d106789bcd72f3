package admin

import (
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// Directory is a data directory as its broker sees it.
type Directory struct {
	Broker     meta.NodeID   `json:"broker"`
	Name       string        `json:"name"`
	RAID       env.RAIDLevel `json:"raid"`
	Degraded   bool          `json:"degraded"`
	Rebuilding bool          `json:"rebuilding"`
	Draining   bool          `json:"draining"`
	// WriteFence is why a store there takes no writes, or empty.
	WriteFence string `json:"write_fence"`
	// ReadFence is why it serves no reads, or empty.
	ReadFence string  `json:"read_fence"`
	Stores    []Store `json:"stores"`
}

// Store is one log in a directory.
type Store struct {
	// Topic is empty for the store that topics share.
	Topic          string `json:"topic"`
	Partitions     int    `json:"partitions"`
	Full           bool   `json:"full"`
	MaxExposed     string `json:"max_exposed"`
	ExposedRecords int64  `json:"exposed_records"`
	ExposedBytes   int64  `json:"exposed_bytes"`
}

// DirectoriesOf describes those of one broker.
func DirectoriesOf(broker meta.NodeID, status core.Status) []Directory {
	directories := []Directory{}
	for _, from := range status.Directories {
		d := Directory{Broker: broker, Name: from.Name, RAID: from.Array.Level, Degraded: from.Array.Degraded, Rebuilding: from.Array.Rebuilding,
			Draining: from.Draining, WriteFence: messageOf(from.WriteFence), ReadFence: messageOf(from.ReadFence), Stores: []Store{}}
		for _, s := range from.Stores {
			d.Stores = append(d.Stores, Store{Topic: s.Topic, Partitions: s.Partitions, Full: s.Full,
				MaxExposed: s.Cap.String(), ExposedRecords: s.Exposed.Records, ExposedBytes: s.Exposed.Bytes})
		}
		directories = append(directories, d)
	}
	return directories
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// DirectoryOrder is a change to a data directory.
type DirectoryOrder struct {
	Name   string          `json:"name"`
	Action DirectoryAction `json:"action"`
}

// DirectoryAction is what an order does.
type DirectoryAction string

// The actions.
const (
	Release DirectoryAction = "release"
	Drain   DirectoryAction = "drain"
	Undrain DirectoryAction = "undrain"
)
