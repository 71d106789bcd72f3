// Package inspection is what reading a stopped data directory, or one object of the tier, has found.
package inspection

import (
	"time"

	"github.com/sluice/sluice/internal/meta"
)

// Directory is a data directory.
type Directory struct {
	// Node and Cluster are known only in a node's first directory, and Metadata only in a master's.
	Node     meta.NodeID `json:"node,omitempty"`
	Cluster  string      `json:"cluster,omitempty"`
	Metadata *Metadata   `json:"metadata,omitempty"`
	Stores   []Store     `json:"stores"`
}

// Metadata is the cluster as a master last knew it.
type Metadata struct {
	Nodes      int  `json:"nodes"`
	Topics     int  `json:"topics"`
	Losses     int  `json:"losses"`
	RemoteTier bool `json:"remote_tier"`
}

// Store is one log.
type Store struct {
	Name     string `json:"name"`
	Segments int    `json:"segments"`
	Bytes    int64  `json:"bytes"`
	// Problem is why it could not be read to its end, or empty.
	Problem    string      `json:"problem"`
	Damage     []Damage    `json:"damage"`
	Partitions []Partition `json:"partitions"`
}

// Damage is a stretch of a file that was synced, and is corrupt, unreadable or missing.
type Damage struct {
	File   string `json:"file"`
	Offset int64  `json:"offset"`
	// Bytes is zero if the length is not known.
	Bytes int64 `json:"bytes"`
}

// Partition is the sound records that a store has of one. They may include some that have expired.
type Partition struct {
	Key meta.Key `json:"-"`
	// Topic is its name if the metadata is at hand and has it, and else its id.
	Topic       string    `json:"topic"`
	Partition   int32     `json:"partition"`
	FirstOffset int64     `json:"first_offset"`
	LastOffset  int64     `json:"last_offset"`
	Records     int64     `json:"records"`
	Bytes       int64     `json:"bytes"`
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
	// TierEnd is the first offset that the tier lacks, if the metadata is at hand.
	TierEnd *int64 `json:"tier_end,omitempty"`
}

// Object is one object of the tier.
type Object struct {
	// Kind is "blocks", "page" (of the catalog), "dictionary" or "groups" (a copy of their offsets).
	Kind  string `json:"kind"`
	Bytes int64  `json:"bytes"`
	// Blocks has, for a page, one row for all that it lists of a partition.
	Blocks []Block `json:"blocks"`
	// Entries names the objects that a page lists.
	Entries []string `json:"entries"`
}

// Block is consecutive records of one partition. Its offsets include any gap before them.
type Block struct {
	TopicID     string    `json:"topic_id"`
	Partition   int32     `json:"partition"`
	FirstOffset int64     `json:"first_offset"`
	LastOffset  int64     `json:"last_offset"`
	Latest      time.Time `json:"latest_timestamp"`
	At          int64     `json:"at"`
	Bytes       int64     `json:"bytes"`
	// PlainBytes is what its batches took as they came.
	PlainBytes int64 `json:"plain_bytes"`
	// Problem is why it cannot be read, or empty.
	Problem string `json:"problem"`
}
