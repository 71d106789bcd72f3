package core

import (
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/flow"
)

// Reader is one client that has lately fetched one topic from a broker, whether or not it is in a group.
type Reader struct {
	Principal string `json:"principal"`
	ClientID  string `json:"client_id"`
	Host      string `json:"host"`
	Topic     string `json:"topic"`
	// Partitions is in order.
	Partitions []ReaderPosition `json:"partitions"`
	LastSeen   time.Time        `json:"last_seen"`
	// Bytes counts the records' bytes that it has been sent.
	Bytes int64 `json:"bytes"`
	// Held is what last held it back or refused it, if anything has.
	Held *ReaderHold `json:"held,omitempty"`
}

// ReaderPosition is the offset from which a partition was last fetched.
type ReaderPosition struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// ReaderHold is why a reader had to wait, or was refused.
type ReaderHold struct {
	// Rule names a flow rule. It is empty for a control.
	Rule   string    `json:"rule,omitempty"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}

// Readers lists those of the last five minutes, as far as there is memory, in order of topic and client.
func (b *Broker) Readers() []Reader {
	now, wall := b.env.Clock.Now(), b.env.Clock.Wall()
	dated := func(at env.Instant) time.Time { return wall.Add(at.Sub(now)).UTC().Truncate(time.Millisecond) }
	readers := []Reader{}
	for _, r := range b.server.Readers() {
		reader := Reader{Principal: r.Client.Principal, ClientID: r.Client.ID, Host: r.Client.Host, Topic: r.Topic.Name,
			LastSeen: dated(r.Seen), Bytes: r.Bytes}
		for _, position := range r.Positions {
			reader.Partitions = append(reader.Partitions, ReaderPosition{int32(position.Index), int64(position.Offset)})
		}
		if r.Hold != (flow.Hold{}) {
			reader.Held = &ReaderHold{Rule: r.Hold.Rule, Reason: r.Hold.Reason, At: dated(r.HeldAt)}
		}
		readers = append(readers, reader)
	}
	return readers
}
