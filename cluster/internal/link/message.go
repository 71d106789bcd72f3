package link

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// A frame is a JSON head, and then the bytes that would be costly to put in it:
//
//	| "SLN":3 | version:1 | count:4 | length:4 | head | length:4 | blob | ... |
//
// A field may be added to the head without a new version, if its absence means what it always did.
const (
	magic   = "SLN"
	version = 1
	// frameBytesMax is above the snapshot of the largest cluster.
	frameBytesMax = 256 * units.MiB
)

var (
	errMalformed = errors.New("the message is malformed")
	errVersion   = errors.New("the nodes speak different versions")
)

func isRefusal(err error) bool { return errors.Is(err, errMalformed) || errors.Is(err, errVersion) }

// Message is what one node says to another. One of its kinds is set, or none for a sign of life.
type Message struct {
	// Cluster is zero from a node that has never joined one.
	Cluster meta.ClusterID `json:"cluster,omitzero"`
	From    meta.NodeID    `json:"from"`

	// Raft has one message of raft's for each blob.
	Raft   bool    `json:"raft,omitempty"`
	Beat   *Beat   `json:"beat,omitempty"`
	Update *Update `json:"update,omitempty"`
	// Call asks the active master to hand over, a broker to flush its tier, or else a history node
	// to read. Answer names the call that it answers. For the first two, a blob says why not.
	Call     uint64       `json:"call,omitempty"`
	Transfer *meta.NodeID `json:"transfer,omitempty"`
	Flush    bool         `json:"flush,omitempty"`
	Answer   uint64       `json:"answer,omitempty"`
	// Question makes a call one of those that package cluster knows by name.
	Question string `json:"question,omitempty"`

	Blobs [][]byte `json:"-"`
	// Path leads back to the sender.
	Path *Path `json:"-"`
}

// Beat is a node's heartbeat to the active master. Its blobs are commands to propose.
type Beat struct {
	// Join is who the node is. Its Boot is zero until the node has seen the state.
	Join meta.Join `json:"join"`
	// Sent is the node's own clock, from which a lease is counted.
	Sent env.Instant `json:"sent"`
	// Applied is how far its copy of the state has come. With Again, an update has gone missing.
	Applied uint64 `json:"applied"`
	Again   bool   `json:"again,omitempty"`
	// Secure is the index that it waits to have in the bucket's journal.
	Secure uint64 `json:"secure,omitempty"`
	// Ready means that it has recovered its disks, and Directories is how they are.
	Ready       bool        `json:"ready,omitempty"`
	Directories []Directory `json:"directories,omitempty"`
}

// Directory is the load and health of a data directory.
type Directory struct {
	ID             meta.StoreID `json:"id"`
	BytesPerSecond int64        `json:"bytes_per_second,omitempty"`
	Failing        bool         `json:"failing,omitempty"`
}

// Update is a master's word to a node. Its blobs are a snapshot, or the log's entries after From,
// which bring the state to Index. An empty entry changes nothing.
type Update struct {
	// Leader is the active master, as far as the sender knows. Only that one sets more.
	Leader meta.NodeID `json:"leader"`
	// Peer is where the leader is found.
	Peer     string `json:"peer,omitempty"`
	Snapshot bool   `json:"snapshot,omitempty"`
	From     uint64 `json:"from,omitempty"`
	Index    uint64 `json:"index,omitempty"`
	// Leased is the Sent of the latest heartbeat that earned a lease.
	Leased  env.Instant `json:"leased,omitempty"`
	Secured uint64      `json:"secured,omitempty"`

	// Refused is why the node cannot be in the cluster, and Fenced why the bucket is not the cluster's.
	Refused string `json:"refused,omitempty"`
	Fenced  string `json:"fenced,omitempty"`
	// Failed is why the only master can record nothing more.
	Failed string `json:"failed,omitempty"`
}

func (m *Message) size() (bytes int) {
	for _, blob := range m.Blobs {
		bytes += len(blob)
	}
	return bytes
}

// Encode is part of env.Reply.
func (m *Message) Encode(parts [][]byte) [][]byte {
	const copiedBytesMax = 4 * units.KiB
	head, err := json.Marshal(m)
	assert.NoError(err, "a message is plain data")
	order := binary.BigEndian
	part := order.AppendUint32(nil, uint32(12+len(head)+4*len(m.Blobs)+m.size()))
	part = order.AppendUint32(append(append(part, magic...), version), uint32(len(m.Blobs)))
	part = append(order.AppendUint32(part, uint32(len(head))), head...)
	for _, blob := range m.Blobs {
		if part = order.AppendUint32(part, uint32(len(blob))); len(blob) <= copiedBytesMax {
			part = append(part, blob...)
		} else {
			parts, part = append(parts, part, blob), nil
		}
	}
	if len(part) > 0 {
		parts = append(parts, part)
	}
	return parts
}

func admit(size int, head [env.HeadBytes]byte) error {
	switch {
	case string(head[:len(magic)]) != magic:
		return fmt.Errorf("%w: this port is only for other nodes", errMalformed)
	case head[len(magic)] != version:
		return fmt.Errorf("%w: that one %d, and this one %d", errVersion, head[len(magic)], version)
	case size > frameBytesMax:
		return errMalformed
	}
	return nil
}

// decode gives a message that points into frame.
func decode(frame []byte) (*Message, error) {
	if len(frame) < 8 {
		return nil, errMalformed
	}
	count, rest := int(binary.BigEndian.Uint32(frame[4:])), frame[8:]
	var fields [][]byte
	for len(rest) >= 4 && len(fields) <= count {
		size := int(binary.BigEndian.Uint32(rest))
		if rest = rest[4:]; size > len(rest) {
			return nil, errMalformed
		}
		fields, rest = append(fields, rest[:size:size]), rest[size:]
	}
	m := new(Message)
	if len(fields) != count+1 || len(rest) > 0 || json.Unmarshal(fields[0], m) != nil {
		return nil, errMalformed
	}
	m.Blobs = fields[1:]
	return m, nil
}
