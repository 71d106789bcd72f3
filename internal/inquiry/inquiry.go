// Package inquiry is what a node can ask a broker beyond the Kafka protocol. The broker answers for
// what it holds, and checks no right: that is for whoever asks.
package inquiry

import (
	"time"

	"github.com/sluice/sluice/internal/meta"
)

// OperatorID is the client id of the admin port's requests and of the command line's changes. A commit
// with it does not make its sender one of the group's readers.
const OperatorID = "sluice-admin"

// IgnoredHelp is the documentation of each topic setting that has no effect. DescribeConfigs has no
// other place to say so, and commands of any release compare with it, so it must not be reworded.
const IgnoredHelp = "Ignored: accepted for compatibility with Kafka."

// Question may have any of its parts, and the Answer has those of the same names.
type Question struct {
	Extents []meta.Key     `json:"extents,omitempty"`
	Sizes   []meta.TopicID `json:"sizes,omitempty"`
	Lags    []Position     `json:"lags,omitempty"`
	Groups  *Groups        `json:"groups,omitempty"`
	Readers *Readers       `json:"readers,omitempty"`
}

// Answer keeps the order of the Question. It has nil for a partition that is not open on the broker.
type Answer struct {
	Extents []*Extent `json:"extents,omitempty"`
	Sizes   []Sum     `json:"sizes,omitempty"`
	Lags    []*Lag    `json:"lags,omitempty"`
	Groups  []Group   `json:"groups,omitempty"`
	Readers []Reader  `json:"readers,omitempty"`
}

// Size counts batches as they came, before the tier compresses them.
type Size struct {
	// Records leaves out the offsets in gaps.
	Records int64 `json:"records"`
	// MemoryBytes is the part of DiskBytes that can be read from memory.
	MemoryBytes int64 `json:"memory_bytes"`
	DiskBytes   int64 `json:"disk_bytes"`
	// TierBytes overlaps DiskBytes, since a local copy is kept for a while.
	TierBytes int64 `json:"tier_bytes"`
}

// Add makes s the size of both.
func (s *Size) Add(other Size) {
	*s = Size{s.Records + other.Records, s.MemoryBytes + other.MemoryBytes, s.DiskBytes + other.DiskBytes, s.TierBytes + other.TierBytes}
}

// Extent is what one partition holds.
type Extent struct {
	Start meta.Offset `json:"start"`
	End   meta.Offset `json:"end"`
	// Size is nil for a view, and if it could not be found in time.
	Size *Size `json:"size"`
}

// Sum is the size of some of a topic's partitions.
type Sum struct {
	Size
	Partitions int `json:"partitions"`
}

// Position is where someone goes on reading a partition.
type Position struct {
	Key    meta.Key    `json:"key"`
	Offset meta.Offset `json:"offset"`
}

// Lag is what is left to read from a Position.
type Lag struct {
	Start    meta.Offset `json:"start"`
	End      meta.Offset `json:"end"`
	Records  int64       `json:"records"`
	Estimate bool        `json:"estimate,omitempty"`
	// Seconds and Place are unset if there is nothing to read, or they could not be found in time.
	Seconds *float64 `json:"seconds,omitempty"`
	Place   string   `json:"place,omitempty"`
}

// Groups selects the group with an ID, or those that read a Topic, or else all of them. Only
// the first two come with their members and offsets.
type Groups struct {
	ID    *string       `json:"id,omitempty"`
	Topic *meta.TopicID `json:"topic,omitempty"`
}

// Group is a consumer group. If it was selected by topic, it has only what concerns that.
type Group struct {
	ID          string `json:"id"`
	Type        string `json:"type"`
	State       string `json:"state"`
	Assignor    string `json:"assignor,omitempty"`
	MemberCount int    `json:"member_count,omitempty"`

	Members []Member `json:"members,omitempty"`
	// Committers assign their own partitions, and have no ids.
	Committers []Member   `json:"committers,omitempty"`
	Offsets    []Position `json:"offsets,omitempty"`
}

// Client is what a fetch, which names no group, has in common with a group's requests.
type Client struct {
	Principal string `json:"principal"`
	ClientID  string `json:"client_id"`
	Host      string `json:"host"`
}

// Member is a client of a group.
type Member struct {
	Client
	ID         string     `json:"id,omitempty"`
	Instance   string     `json:"instance,omitempty"`
	Partitions []meta.Key `json:"partitions,omitempty"`
}

// Readers selects those who have lately fetched from any of some topics.
type Readers struct {
	Topics []string `json:"topics"`
}

// Reader is one client's fetches of one topic.
type Reader struct {
	Client
	Topic     string     `json:"topic"`
	Positions []Position `json:"positions"`
	LastSeen  time.Time  `json:"last_seen"`
	Bytes     int64      `json:"bytes"`
	Held      *Hold      `json:"held,omitempty"`
}

// Hold is what last slowed a reader down, or refused it.
type Hold struct {
	// Rule is empty if it was a control of the topic or the group.
	Rule   string    `json:"rule"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}
