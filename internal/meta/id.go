package meta

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"time"
)

type (
	// NodeID names a node. It is also its Kafka broker id and its raft id.
	NodeID int32
	// StoreID names a store. It is random, and never zero.
	StoreID uint64
	// Index is the number of a partition within its topic.
	Index int32
	// Offset is the place of a record in its partition.
	Offset int64
	// Epoch is a partition's leader epoch.
	Epoch int32
	// ProducerID names an idempotent producer.
	ProducerID int64
	// Timestamp is a calendar time in milliseconds since 1970, as Kafka has it.
	Timestamp int64
)

// TimestampOf converts a calendar time.
func TimestampOf(t time.Time) Timestamp { return Timestamp(t.UnixMilli()) }

// Time converts to a calendar time in UTC.
func (t Timestamp) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// ClusterID names a cluster. It is random.
type ClusterID [16]byte

func (id ClusterID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText gives the form that Kafka's tools print.
func (id ClusterID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ClusterID) UnmarshalText(text []byte) error {
	decoded, err := base64.RawURLEncoding.DecodeString(string(text))
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("%q is not an id", text)
	}
	copy(id[:], decoded)
	return nil
}

// TopicID names a topic for ever, while its name can be used again. It is eight random bytes
// and then the topic's serial number, which tells a deleted topic from one that the metadata
// has never heard of.
type TopicID [16]byte

// Serial is how many topics the cluster had created with this one.
func (id TopicID) Serial() uint64 { return binary.BigEndian.Uint64(id[8:]) }

func (id TopicID) String() string { return ClusterID(id).String() }

// MarshalText gives the form that Kafka's tools print.
func (id TopicID) MarshalText() ([]byte, error) { return ClusterID(id).MarshalText() }

// UnmarshalText reads what MarshalText wrote.
func (id *TopicID) UnmarshalText(text []byte) error { return (*ClusterID)(id).UnmarshalText(text) }

// Compare orders topics as their stored bytes are ordered.
func (id TopicID) Compare(other TopicID) int { return bytes.Compare(id[:], other[:]) }

// Key names a partition.
type Key struct {
	Topic TopicID `json:"topic"`
	Index Index   `json:"index"`
}

// KeyBytes is the length of a stored Key.
const KeyBytes = 20

// Compare orders keys as their stored bytes are ordered.
func (k Key) Compare(other Key) int {
	return cmp.Or(k.Topic.Compare(other.Topic), cmp.Compare(k.Index, other.Index))
}

// Put stores the key in the first KeyBytes of into.
func (k Key) Put(into []byte) {
	copy(into, k.Topic[:])
	binary.BigEndian.PutUint32(into[16:], uint32(k.Index))
}

// KeyAt reads a stored key.
func KeyAt(from []byte) Key {
	return Key{Topic: TopicID(from), Index: Index(binary.BigEndian.Uint32(from[16:]))}
}
