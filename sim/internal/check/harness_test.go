package check

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

const acksAll, acksOne = -1, 1

// tale is a history made by hand: a broker that serves one partition, with a cap of two records.
// Every batch is one record, and every step takes a millisecond.
type tale struct {
	*History
	clock  time.Duration
	p      *Partition
	losses []core.Loss
}

func newTale() *tale {
	s := new(tale)
	s.History = NewHistory(func() time.Duration { return s.clock }, 1, flush.Cap{Records: 2, Bytes: 1000, Age: time.Second})
	topic := &Topic{Name: "logs"}
	s.Topics = append(s.Topics, topic)
	s.Propose(topic, Promise{Visibility: InMemory})
	topic.Grow(1)
	s.p = topic.Partitions[0]
	s.Ready(nil, false)
	return s
}

func (s *tale) tick() time.Duration {
	s.clock += time.Millisecond
	return s.clock
}

func (s *tale) send(acks int16) *Batch {
	record := kafkawire.Record{Millis: world.Epoch().Add(s.tick()).UnixMilli(), Value: make([]byte, ValueBytesMin+1)}
	b := &Batch{Partition: s.p, Records: []kafkawire.Record{record}, Bytes: 100, Acks: acks}
	s.Sending(b)
	return b
}

func (s *tale) produce(acks int16, at Offset) stored {
	b := s.send(acks)
	s.Acknowledge(b, at, s.Life(), true)
	return stored{b, at}
}

// gap adds to the ledger that the next start shows, and returns the entry to be tampered with.
func (s *tale) gap(first, last Offset) *core.Loss {
	s.losses = append(slices.Clone(s.losses), core.Loss{Topic: "logs", FirstOffset: first, LastOffset: last, Cause: "unclean_stop",
		RecordsMax: last - first + 1, From: world.Epoch(), To: world.Epoch().Add(time.Hour)})
	return &s.losses[len(s.losses)-1]
}

func (s *tale) restart(how Ending) {
	s.tick()
	s.Ended(how)
	s.Ready(s.losses, false)
}

// stored is a batch where a fetch finds it.
type stored struct {
	*Batch
	at Offset
}

func (b stored) read() kafkawire.Batch {
	record := b.Records[0]
	record.Offset, record.Value = b.at, slices.Clone(record.Value)
	return kafkawire.Batch{Records: []kafkawire.Record{record}}
}

// audit is the last reading, which begins at start and finds these batches.
func (s *tale) audit(start Offset, found ...stored) {
	s.tick()
	var batches []kafkawire.Batch
	for _, b := range found {
		batches = append(batches, b.read())
	}
	s.Fetched(s.p, start, batches, s.Life(), true)
	s.p.Drained(start)
	s.JudgeReadable(s.p, s.losses)
	s.Judge()
}

func (s *tale) commit(offset Offset, retention time.Duration) *Commit {
	s.tick()
	commit := s.Committing(s.Group("readers"), s.p, offset, retention)
	s.Committed(commit)
	return commit
}

func (s *tale) resume(offset Offset, metadata string) {
	s.Resumed(s.Group("readers"), s.p, offset, metadata, s.tick())
}

func (s *tale) broken() (checks []Check) {
	for _, violation := range s.Verdict() {
		checks = append(checks, violation.Check)
	}
	return checks
}
