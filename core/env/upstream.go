package env

import "errors"

// ErrOutOfRange means that an offset is before a partition's start or beyond its last record.
var ErrOutOfRange = errors.New("offset out of range")

// Upstreams reads from other clusters that speak the Kafka protocol. A source names one by the
// addresses of some of its brokers, joined by commas.
//
// Every operation ends within a deadline of the driver's, changes nothing at the source, and
// may be repeated after any failure. Arguments belong to the caller again when the call returns,
// and results belong to the caller.
type Upstreams interface {
	// Describe gives the extent of each partition, or ErrNotFound if there is no such topic.
	Describe(source, topic string, done func(UpstreamTopic, error))
	// Fetch reads different partitions of one topic, and waits for up to about half a second
	// if none has anything new. It gives one result for each position, in the same order, or
	// ErrNotFound if there is no such topic. It may not wait if a partition fails.
	//
	// It takes about bytesMax from the source, as stored there, but at least one batch if there
	// is any. Earlier positions may use all of that, so a caller should rotate them.
	Fetch(source, topic string, from []UpstreamPosition, bytesMax int, done func([]UpstreamRecords, error))
	// Groups gives the groups that have committed offsets for the topic, sorted by name. It
	// fails if any of the source's brokers does.
	Groups(source, topic string, done func([]UpstreamGroup, error))
}

// UpstreamTopic describes a topic at a source.
type UpstreamTopic struct {
	// ID changes when the topic is deleted and created again. It is zero if the source has none.
	ID [16]byte
	// Partitions is indexed by partition.
	Partitions []UpstreamPartition
}

// UpstreamPartition is the extent of a partition.
type UpstreamPartition struct {
	// Start is the first offset.
	Start int64
	// End is the last stable offset: all before it is committed or aborted.
	End int64
}

// UpstreamPosition is an offset in a partition.
type UpstreamPosition struct {
	Partition int32
	Offset    int64
}

// UpstreamRecords is what a fetch found in one partition.
type UpstreamRecords struct {
	Partition int32
	// Start and End are as in UpstreamPartition. They are set if Err is nil or ErrOutOfRange.
	Start, End int64
	// Next is the offset to ask for next. It moves past control records, aborted transactions
	// and what compaction removed, so it can advance without any batch. It never goes back.
	Next int64
	// Batches holds every committed data record from the offset that was asked for up to Next,
	// in order, as record batches of magic 2. None is empty, transactional or a control batch,
	// and the offsets within each are contiguous. A batch that was like that at the source is
	// unchanged, with its producer and leader epoch.
	Batches [][]byte
	// Err comes with no batches. It is ErrOutOfRange, ErrNotFound if the topic has no such
	// partition, or another failure, such as that of the partition's leader.
	Err error
}

// UpstreamGroup is what a consumer group has committed for one topic.
type UpstreamGroup struct {
	Name string
	// Offsets is sorted by partition, and lacks those without a commit.
	Offsets []UpstreamPosition
}
