package group

import (
	"math"
	"time"
)

// Limits bounds a coordinator.
type Limits struct {
	// MemoryBytes covers groups, members and offsets, and with up to a quarter of it the records
	// and requests that wait for the journal. What was stored under a higher limit is still loaded.
	MemoryBytes int64
	// Session is how long after its last heartbeat a member under the consumer protocol still owns
	// its partitions. Zero means DefaultSession.
	Session time.Duration
}

// DefaultSession is Kafka's.
const DefaultSession = 45 * time.Second

// MetadataBytesMax bounds the text that is committed with an offset.
const MetadataBytesMax = 4096

const (
	sessionTimeoutShortest = time.Second
	sessionTimeoutLongest  = 30 * time.Minute

	// nameBytesMax is the longest string that every version of the protocol can carry.
	nameBytesMax  = math.MaxInt16
	membersMax    = 5000
	inviteesMax   = 1000
	protocolsMax  = 32
	committersMax = 5000
	// patternsMax bounds the different regular expressions of one group.
	patternsMax     = 64
	patternBytesMax = 4096
	// rosterBytesMax bounds the members of one group, and so the record that holds them.
	rosterBytesMax = 8 << 20
	// queuedBytesMax has clients retry long before a journal gives up on a stalled disk.
	queuedBytesMax = 8 << 20
)

// What things cost besides their strings, rounded up for the slack in maps and slices.
const (
	groupBytes     = 1024
	memberBytes    = 384
	protocolBytes  = 96
	inviteeBytes   = 64
	offsetBytes    = 96
	waiterBytes    = 512
	committerBytes = 160
	nameBytes      = 24
	partitionBytes = 64
	keyBytes       = 24
)
