package check

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sort"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/kafkawire"
)

// labelBytes begin each value, and say which record of which batch it is.
const labelBytes = 8

// Batch is records that a producer has made.
type Batch struct {
	Partition *Partition
	Records   []kafkawire.Record
	// Bytes is its encoded size.
	Bytes int
	Acks  int16
	// Stream is the same for the batches whose order is promised, and nil if none is.
	Stream *Stream

	id     uint32
	sentAt time.Duration
	places []*placement
	// settledAt is when the producer stopped sending it for good.
	settledAt time.Duration
	refused   bool
}

// Stream is one idempotent producer's batches.
type Stream struct{ Producer int64 }

// placement is a batch at an offset. A batch that is lost and sent again has more than one.
type placement struct {
	*Batch
	base  Offset
	level Level
	// life and seenAt are of the first that any client knew of it.
	life   Life
	seenAt time.Duration
	// survived means that the last reading found it, with these timestamps.
	survived bool
	millis   []int64
}

func (p *placement) end() Offset { return p.base + Offset(len(p.Records)) }

// Sending labels the records of a batch, whose values must have room for that, and notes that it
// is about to be sent for the first time.
func (h *History) Sending(b *Batch) {
	b.id, b.sentAt, b.settledAt = uint32(len(h.batches)), h.now(), forever
	h.batches, b.Partition.sent = append(h.batches, b), append(b.Partition.sent, b)
	for i, record := range b.Records {
		binary.BigEndian.PutUint32(record.Value, b.id)
		binary.BigEndian.PutUint32(record.Value[4:], uint32(i))
	}
}

// ValueBytesMin is the size of the smallest value that can be labelled.
const ValueBytesMin = labelBytes

// Acknowledge notes a producer's ack. Only means that the batch was sent just this once.
func (h *History) Acknowledge(b *Batch, base Offset, life Life, only bool) {
	h.Acknowledged += int64(len(b.Records))
	if only {
		b.settledAt = h.now()
	}
	level, _ := b.Partition.Topic.weakest(b.Acks, b.sentAt, h.now())
	h.place(b, base, level, life)
}

// Fetched notes the batches that a fetch from offset gave, and returns the offset after them.
// It goes by records, since the tier joins batches and may begin within one.
func (h *History) Fetched(p *Partition, offset Offset, batches []kafkawire.Batch, life Life, last bool) Offset {
	for _, read := range batches {
		if count := len(read.Records); count == 0 || read.Records[count-1].Offset < offset {
			h.Violate(Intact, "a fetch of %s from %d gave a batch with no record from there on", p, offset)
		}
		for records := read.Records; len(records) > 0; {
			b, first, count := h.identify(p, records)
			if b == nil {
				return offset
			}
			from := records[0].Offset
			_, level := p.Topic.weakest(b.Acks, b.sentAt, h.now())
			placed := h.place(b, from-Offset(first), level, life)
			if from > offset {
				p.skipped = append(p.skipped, span{offset, from})
			}
			if last {
				placed.found(first, records[:count])
			}
			offset, records = max(offset, from+Offset(count)), records[count:]
		}
	}
	return offset
}

// AsRead copies a record that a tool has given, in the form in which a consumer has them.
func AsRead(record core.Record) kafkawire.Record {
	read := kafkawire.Record{Offset: record.Offset, Millis: record.Time.UnixMilli(), Key: slices.Clone(record.Key), Value: slices.Clone(record.Value)}
	for _, header := range record.Headers {
		read.Headers = append(read.Headers, kafkawire.Header{Name: header.Key, Value: slices.Clone(header.Value)})
	}
	return read
}

// found takes what the last reading gave of the batch, from its record first on.
func (p *placement) found(first int, records []kafkawire.Record) {
	if p.millis == nil {
		p.millis = slices.Repeat([]int64{-1}, len(p.Records))
	}
	for i, record := range records {
		p.millis[first+i] = record.Millis
	}
	p.survived = p.survived || first+len(records) == len(p.Records)
}

// OutOfRange notes that a consumer was refused an offset that it had come to by reading.
func (h *History) OutOfRange(p *Partition, offset Offset) { p.refused = append(p.refused, offset) }

// identify gives the batch that the records begin with, which of its records is the first of
// them, and how many follow in a row.
func (h *History) identify(p *Partition, records []kafkawire.Record) (b *Batch, first, count int) {
	label, from := records[0].Value, records[0].Offset
	if len(label) < labelBytes {
		h.Violate(Intact, "%s gave at %d a record with nothing that was sent", p, from)
		return nil, 0, 0
	}
	id, first := int(binary.BigEndian.Uint32(label)), int(binary.BigEndian.Uint32(label[4:]))
	if id >= len(h.batches) || h.batches[id].Partition != p || first >= len(h.batches[id].Records) {
		h.Violate(Intact, "%s gave at %d a record that was not sent to it", p, from)
		return nil, 0, 0
	}
	b = h.batches[id]
	count = min(len(records), len(b.Records)-first)
	for i, got := range records[:count] {
		sent := b.Records[first+i]
		if !sameRecord(got, sent) || got.Offset != from+Offset(i) || !p.Topic.AppendTime && got.Millis != sent.Millis {
			h.Violate(Intact, "%s gave at %d a record that differs from the one sent", p, got.Offset)
			return nil, 0, 0
		}
	}
	return b, first, count
}

func (h *History) place(b *Batch, base Offset, level Level, life Life) *placement {
	for _, known := range b.places {
		if known.base == base {
			if h.lives[known.life].generation != h.lives[life].generation {
				level = OnceTiered // Only the bucket can have brought it through the restore.
			}
			known.level, known.life = max(known.level, level), min(known.life, life)
			return known
		}
	}
	p, placed := b.Partition, &placement{Batch: b, base: base, level: level, life: life, seenAt: h.now()}
	at := sort.Search(len(p.placed), func(i int) bool { return p.placed[i].base > base })
	for _, other := range p.placed[max(at-1, 0):min(at+1, len(p.placed))] {
		if other.base < placed.end() && base < other.end() && !p.Topic.undone {
			h.Violate(Unique, "%s has batch %d at %d to %d, and batch %d at %d to %d", p, other.id, other.base, other.end()-1, b.id, base, placed.end()-1)
		}
	}
	b.places, p.placed = append(b.places, placed), slices.Insert(p.placed, at, placed)
	return placed
}

// Drained notes that the last reading of a partition, from start, has reached its end.
func (p *Partition) Drained(start Offset) { p.drained, p.start = true, start }

// Lookup checks what a search by time gave, after the partition has been drained and while
// nothing is written to it. From is the partition's start before the search and until after it.
func (h *History) Lookup(p *Partition, millis int64, got, from, until Offset) {
	firstFrom := func(start Offset) Offset {
		for _, placed := range p.placed {
			for i, at := range placed.millis {
				if offset := placed.base + Offset(i); offset >= start && at >= millis && !h.covered(p, span{offset, offset + 1}) {
					return offset
				}
			}
		}
		return -1
	}
	if want := firstFrom(from); from == until && got != want {
		h.Violate(Found, "the first record of %s at or after time %d is %d, and the broker said %d", p, millis, want, got)
	}
}

// Times gives the timestamps that the last reading found.
func (p *Partition) Times() (millis []int64) {
	for _, placed := range p.placed {
		millis = append(millis, placed.millis...)
	}
	return millis
}

func sameRecord(a, b kafkawire.Record) bool {
	return bytes.Equal(a.Value, b.Value) && bytes.Equal(a.Key, b.Key) && (a.Key == nil) == (b.Key == nil) &&
		slices.EqualFunc(a.Headers, b.Headers, func(x, y kafkawire.Header) bool { return x.Name == y.Name && bytes.Equal(x.Value, y.Value) })
}
