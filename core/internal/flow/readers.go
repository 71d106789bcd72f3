package flow

import (
	"cmp"
	"container/list"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// readerMemory is how long a reader stays in the table after its last fetch.
	readerMemory = 5 * time.Minute
	// positionMemory is how long a partition stays with a reader that goes on fetching others.
	positionMemory = 30 * time.Second
	// readerBytes and positionBytes are about what they cost, beside their names.
	readerBytes, positionBytes = 400, 32
)

// readers is the table of recent readers. When it is full, the one that was seen longest ago goes.
type readers struct {
	byKey map[readerKey]*Reader
	// recent has the one that was seen last in front.
	recent       list.List
	bytes, limit int64
}

type readerKey struct {
	client meta.Client
	topic  meta.TopicID
}

// Reader is one client's reading of one topic from this broker.
type Reader struct {
	Client meta.Client
	Topic  *meta.Topic
	// Positions is in order of partition.
	Positions []Position
	Seen      env.Instant
	Bytes     int64
	// Hold is what last held it back, at HeldAt.
	Hold   Hold
	HeldAt env.Instant

	table *readers
	// element is nil once it has left the table.
	element *list.Element
}

// Position is where a partition was last fetched from.
type Position struct {
	Index  meta.Index
	Offset meta.Offset
	seen   env.Instant
}

func newReaders(limit int64) readers { return readers{byKey: map[readerKey]*Reader{}, limit: limit} }

// Reader gives the client's row for a topic that it is fetching now.
func (t *Tap) Reader(topic *meta.Topic) *Reader {
	table, key := &t.control.readers, readerKey{t.client, topic.ID}
	r := table.byKey[key]
	if r == nil {
		r = &Reader{Client: t.client, Topic: topic, table: table}
		r.element, table.byKey[key] = table.recent.PushFront(r), r
		table.bytes += r.bytes()
	}
	r.Seen = t.now()
	table.recent.MoveToFront(r.element)
	table.trim(r.Seen)
	return r
}

func (r *Reader) bytes() int64 {
	return readerBytes + bytesOf(r.Client) + positionBytes*int64(len(r.Positions))
}

// Asks notes the offset at which a partition is fetched.
func (r *Reader) Asks(index meta.Index, offset meta.Offset) {
	at, found := slices.BinarySearchFunc(r.Positions, index, func(p Position, index meta.Index) int { return cmp.Compare(p.Index, index) })
	switch position := (Position{index, offset, r.Seen}); {
	case found:
		r.Positions[at] = position
	case r.element != nil && r.bytes() < r.table.limit/2:
		r.Positions = slices.Insert(r.Positions, at, position)
		r.table.bytes += positionBytes
	}
}

// Waits notes why the reader is held back.
func (r *Reader) Waits(hold Hold) { r.Hold, r.HeldAt = hold, r.Seen }

func (t *readers) trim(now env.Instant) {
	for last := t.recent.Back(); last != nil; last = t.recent.Back() {
		r := last.Value.(*Reader)
		if t.bytes <= t.limit && now.Sub(r.Seen) <= readerMemory {
			return
		}
		t.recent.Remove(last)
		delete(t.byKey, readerKey{r.Client, r.Topic.ID})
		t.bytes, r.element = t.bytes-r.bytes(), nil
	}
}

// Readers gives copies of the table's rows, in order of topic and client.
func (c *Control) Readers() (all []Reader) {
	c.readers.trim(c.env.Clock.Now())
	for element := c.readers.recent.Front(); element != nil; element = element.Next() {
		r := *element.Value.(*Reader)
		r.Positions = slices.DeleteFunc(slices.Clone(r.Positions), func(p Position) bool { return r.Seen.Sub(p.seen) > positionMemory })
		if len(r.Positions) > 0 && c.master.State().Topic(r.Topic.ID) != nil {
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b Reader) int {
		return cmp.Or(strings.Compare(a.Topic.Name, b.Topic.Name), a.Client.Compare(b.Client))
	})
	return all
}
