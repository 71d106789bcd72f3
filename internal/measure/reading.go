package measure

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/meta"
)

// These bound what one broker counts by name, and so the number of its series.
const (
	TopicsMax = 200
	GroupsMax = 200
)

// Reading is all that one node measures.
type Reading struct {
	Cluster Cluster
	Condition
	BudgetBytes int64
	// Requests is nil for a node that is no broker.
	Requests *Requests
	Lags     []GroupLag
}

// Cluster is the metadata as one node knows it.
type Cluster struct {
	ID                           string
	Node, ActiveMaster           meta.NodeID
	Topics, Partitions, Unserved int
	RemoteTier                   bool
	// Nodes counts them by state.
	Nodes                  map[string]int
	Losses, Unacknowledged map[meta.Cause]int
}

// Volume is records, and the bytes of their batches as they cross the wire.
type Volume struct{ Records, Bytes int64 }

// Add counts more.
func (v *Volume) Add(more Volume) { v.Records, v.Bytes = v.Records+more.Records, v.Bytes+more.Bytes }

// Traffic is what a broker has done for clients since it started.
type Traffic struct {
	In, Out Volume
	// Errors counts the requests that were answered with one.
	Errors int64
	// Produce runs from a request's start to its outcome. Fetch is how long records took to read: it
	// leaves out the wait for them to arrive, and fetches that found none.
	Produce, Fetch Histogram
}

// Requests is the detail of a broker's Traffic.
type Requests struct {
	Traffic
	Kinds []Kind
	// Topics has the first TopicsMax that had traffic, of those that still exist.
	Topics      []Topic
	Connections int
	// Opened counts all connections since the start.
	Opened int64
}

// Kind counts the answers to one kind of request.
type Kind struct {
	Name   string
	Count  int64
	Errors []Error
}

// Error counts the answers whose first error was one of Kafka's.
type Error struct {
	Code  int16
	Count int64
}

// Topic is the traffic of a topic or a view on one broker.
type Topic struct {
	Name    string
	In, Out Volume
}

// GroupLag is what a group has yet to read of one topic.
type GroupLag struct {
	Group, Topic string
	Records      int64
}

// Exposure is what has been acknowledged or shown, and is not yet synced.
type Exposure struct {
	Volume
	Age time.Duration
}

// Add joins the exposure of another store.
func (e *Exposure) Add(other Exposure) {
	e.Volume.Add(other.Volume)
	e.Age = max(e.Age, other.Age)
}

// Backlog is what is due in the tier, and not there yet.
type Backlog struct {
	Bytes int64
	// Age is that of the oldest record, or a little more. It is zero unless the tier is remote.
	Age time.Duration
}

// Add joins the backlog of another broker.
func (b *Backlog) Add(other Backlog) { b.Bytes, b.Age = b.Bytes+other.Bytes, max(b.Age, other.Age) }

// Condition is how a node's disks and its tier are doing.
type Condition struct {
	Directories []Directory
	// JournalFence is why the metadata or the groups' offsets cannot be changed, or empty.
	JournalFence string
	MemoryBytes  int64
	Tier         Tier
}

// Directory is one data directory. A fence is empty if there is none.
type Directory struct {
	Name                  string
	Array                 env.Array
	WriteFence, ReadFence string
	// Space is zero if the file system has not answered.
	Space  env.Space
	Stores []Store
}

// Full reports whether any store has no room for another segment.
func (d Directory) Full() bool {
	return slices.ContainsFunc(d.Stores, func(s Store) bool { return s.Full })
}

// Exposed joins the exposure of the stores.
func (d Directory) Exposed() (all Exposure) {
	for i := range d.Stores {
		all.Add(d.Stores[i].Exposed)
	}
	return all
}

// Store is one store, with its counts since it was opened.
type Store struct {
	// Topic is empty for the store that topics share.
	Topic      string
	Name       string
	Partitions int
	Full       bool
	Cap        flush.Cap
	Exposed    Exposure

	Writes, WrittenBytes, CapSyncs int64
	Syncs                          Histogram
}

// Tier is a broker's uploads.
type Tier struct {
	// Problem is why nothing is being uploaded, or empty.
	Problem string
	// Fenced means that the bucket is no longer this cluster's, so all writes are refused.
	Fenced   bool
	Interval time.Duration
	Backlog  Backlog
	Requests bucket.Requests
}
