package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// overstayMax is how long a flow rule may keep a fetch that asked to wait less. Every client
	// that allows more than its wait at all allows ten seconds.
	overstayMax = 2 * time.Second
	// refreshPeriod is how often a session's partitions are all looked at, even if none has changed.
	refreshPeriod = 5 * time.Second
	// kafkaGoVersionMax is the highest version that kafka-go's Reader sends.
	kafkaGoVersionMax = 10
)

// overstayFor gives zero for what may be kafka-go's Reader, which drops the connection soon after
// the wait that it asked for.
func overstayFor(request *kmsg.FetchRequest, now env.Instant) env.Instant {
	if request.Version <= kafkaGoVersionMax && request.SessionEpoch == epochNone && len(request.Topics) == 1 && len(request.Topics[0].Partitions) == 1 {
		return 0
	}
	return now.Add(overstayMax)
}

// refresh keeps an idle consumer in the table of readers, and lets it hear of a closed topic.
func (s *session) refresh(now env.Instant) {
	if now.Sub(s.refreshed) < refreshPeriod {
		return
	}
	s.refreshed = now
	for _, entry := range s.entries {
		s.queue(entry)
	}
}

// enter begins a round's reading of a topic, which is nil if that is not allowed.
func (f *fetch) enter(named *sessionTopic, topic *meta.Topic) *flow.Lane {
	if named.record, named.reader = topic, nil; topic == nil {
		return nil
	}
	named.reader = f.call.connection.tap.Reader(topic)
	return f.call.connection.tap.Reading(topic)
}

// admit gives the reply to read an entry into, or nil if it has settled the entry for this round.
func (f *fetch) admit(entry *sessionEntry, lane *flow.Lane) *source.Reply {
	entry.topic.reader.Asks(meta.Index(entry.index), entry.offset)
	if lane == nil {
		return f.reply
	}
	reply, err := lane.Admit(entry.source, entry.offset, f.reply)
	if reply == nil {
		entry.topic.reader.Waits(lane.Hold())
		entry.records.More, entry.err = err == nil, barred(err)
	}
	return reply
}

// hold is how long the flow rules want the fetch kept if it has nothing to send. It may be zero.
func (f *fetch) hold() time.Duration {
	hold := f.call.connection.tap.Wait()
	if hold > 0 && f.expired {
		return max(0, min(hold, f.overstay.Sub(f.call.server.env.Clock.Now())))
	}
	return hold
}

// account tells the flow rules what is about to be sent.
func (f *fetch) account() {
	for _, entry := range f.round {
		if entry.records.Bytes > 0 {
			entry.topic.reader.Bytes += int64(entry.records.Bytes)
		}
		entry.topic.busy = entry.topic.busy || entry.records.Bytes > 0 || entry.records.More
	}
	tap := f.call.connection.tap
	if tap.Sent(); tap.Paced() {
		for _, named := range f.session.named {
			if named.record != nil {
				tap.Reading(named.record).Answered(!named.busy)
			}
		}
	}
	for _, entry := range f.round {
		entry.topic.busy = false
	}
}
