package core

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Readers lists the clients that have fetched in the last five minutes, as far as there is memory, in
// order of topic and client.
func (b *Broker) Readers() (readers []inquiry.Reader) {
	now, wall := b.env.Clock.Now(), b.env.Clock.Wall()
	dated := func(at env.Instant) time.Time { return wall.Add(at.Sub(now)).UTC().Truncate(time.Millisecond) }
	for _, r := range b.server.Readers() {
		topic := b.master.State().TopicNamed(r.Topic.Name)
		if topic == nil {
			continue
		}
		reader := inquiry.Reader{Client: inquiry.Client{Principal: r.Client.Principal, ClientID: r.Client.ID, Host: r.Client.Host},
			Topic: topic.Name, LastSeen: dated(r.Seen), Bytes: r.Bytes}
		for _, position := range r.Positions {
			reader.Positions = append(reader.Positions, inquiry.Position{Key: meta.Key{Topic: topic.ID, Index: position.Index}, Offset: position.Offset})
		}
		if r.Hold != (flow.Hold{}) {
			reader.Held = &inquiry.Hold{Rule: r.Hold.Rule, Reason: r.Hold.Reason, At: dated(r.HeldAt)}
		}
		readers = append(readers, reader)
	}
	return readers
}

func (b *Broker) readersOf(topics []string) []inquiry.Reader {
	topics = slices.Sorted(slices.Values(topics))
	return slices.DeleteFunc(b.Readers(), func(r inquiry.Reader) bool {
		_, asked := slices.BinarySearch(topics, r.Topic)
		return !asked
	})
}
