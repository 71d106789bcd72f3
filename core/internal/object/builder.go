package object

import (
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/internal/meta"
)

// Run is consecutive batches of one partition.
type Run struct {
	Key  meta.Key
	From meta.Totals
	// Steps has an item for each of the Batches.
	Batches []batch.Batch
	Steps   []Step
	// Bytes is the length of all the batches.
	Bytes int
}

// Step is what one batch adds to its partition's totals.
type Step struct {
	// Bytes counts the partition's bytes up to the end of the batch.
	Bytes   int64
	Time    meta.Timestamp
	Summary batch.Summary
}

// Add appends a batch.
func (r *Run) Add(b batch.Batch, step Step) {
	r.Batches, r.Steps, r.Bytes = append(r.Batches, b), append(r.Steps, step), r.Bytes+len(b)
}

// AddBlock appends what a block decoded to. Its batches are no longer those that came, so the
// bytes that those took are shared out by offset.
func (r *Run) AddBlock(row Row, batches []batch.Batch) {
	for i, b := range batches {
		step := Step{Bytes: row.From.Bytes + row.Plain()*int64(i+1)/int64(len(batches)), Time: b.MaxTime(), Summary: row.Summary}
		if step.Time == batch.NoTimestamp || i == len(batches)-1 {
			step.Time = row.Time
		}
		r.Add(b, step)
	}
}

// To is the partition's totals after the run.
func (r *Run) To() meta.Totals { return r.row(r.From, 0, len(r.Batches)).To }

func (r *Run) row(from meta.Totals, first, end int) Row {
	row := Row{Key: r.Key, From: from, Time: r.Steps[first].Time, Summary: batch.Nothing}
	for _, step := range r.Steps[first:end] {
		row.Time, row.Summary = max(row.Time, step.Time), row.Summary.With(step.Summary)
	}
	row.To = meta.Totals{End: r.Batches[end-1].End(), Bytes: r.Steps[end-1].Bytes, Time: max(from.Time, row.Time)}
	return row
}

// Dictionary is a dictionary with the name that the bucket has it under. The zero value is none.
type Dictionary struct {
	ID      meta.ObjectID
	Content *block.Dictionary
}

// Builder makes one object. It is pure, and for one thread at a time.
type Builder struct {
	data  []byte
	index Index
	plain int64
}

// NewBuilder builds in buffer, as long as that is large enough.
func NewBuilder(buffer []byte) *Builder { return &Builder{data: buffer[:0]} }

// Add encodes a run as one or more blocks, and shows each to observe if that is given.
func (b *Builder) Add(encoder *block.Encoder, run *Run, dictionary Dictionary, observe func([]batch.Batch, int, block.Info)) {
	for first, from := 0, run.From; first < len(run.Batches); {
		at := len(b.data)
		var info block.Info
		b.data, info = encoder.Append(b.data, run.Batches[first:], dictionary.Content)
		end := first + info.Batches
		row := run.row(from, first, end)
		row.At, row.Size, row.Decoded = int64(at), int64(len(b.data)-at), int64(info.DecodedBytes)
		if info.UsedDictionary {
			row.Dictionary = dictionary.ID
		}
		if observe != nil {
			observe(run.Batches[first:end], int(row.Size), info)
		}
		b.index.Rows, b.plain = append(b.index.Rows, row), b.plain+row.Plain()
		first, from = end, row.To
	}
}

// Bytes is the size of the blocks so far.
func (b *Builder) Bytes() int64 { return int64(len(b.data)) }

// Plain is what their batches took as they came.
func (b *Builder) Plain() int64 { return b.plain }

// Blocks is how many there are.
func (b *Builder) Blocks() int { return len(b.index.Rows) }

// Object is a finished object.
type Object struct {
	Data  []byte
	Index *Index
	Entry meta.Entry
}

// Finish ends the object, and the builder.
func (b *Builder) Finish(id meta.ObjectID) Object {
	index := &Index{Rows: b.index.Rows}
	slices.SortFunc(index.Rows, Row.Compare)
	return Object{Data: index.Append(b.data, id), Index: index, Entry: meta.Entry{ID: id, IndexAt: b.Bytes(), Bytes: b.Bytes(), Plain: b.plain}}
}

// Topic is the one topic that the object holds, or meta.Shared.
func (o Object) Topic() meta.TopicID {
	if rows := o.Index.Rows; rows[0].Key.Topic == rows[len(rows)-1].Key.Topic {
		return rows[0].Key.Topic
	}
	return meta.Shared
}

// Dictionaries lists those that the blocks use.
func (o Object) Dictionaries() (names []meta.ObjectName) {
	for _, row := range o.Index.Rows {
		if row.Dictionary != (meta.ObjectID{}) {
			names = append(names, meta.ObjectName{Chain: row.Key.Topic, ID: row.Dictionary})
		}
	}
	return slices.Compact(names)
}
