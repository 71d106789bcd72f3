package block

import (
	"bytes"
	"encoding/binary"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// The columns, in the order in which they are stored.
const (
	batchesColumn = iota
	timesColumn
	lengthsColumn
	keysColumn
	headersColumn
	valuesColumn
	columnCount
)

const (
	// delimiter ends each value. In text that costs next to nothing, because it is matched
	// along with the end of a line, while a length costs about a byte that nothing predicts.
	delimiter = 0
	// mergedBytesMax bounds a decoded batch of several records, since a fetch gets whole batches.
	mergedBytesMax = 64 * units.KiB
)

// columns gathers records. It also decides which batches they will be decoded into, and so
// knows exactly how much memory that will take. Everything is only ever appended, so a copy
// of the struct is a point to go back to.
type columns struct {
	data    [columnCount][]byte
	summary []byte

	records, batches, batchBytes int
	hasKeys, hasHeaders, hasNull bool
	time                         meta.Timestamp

	// open is the batch that records are joining, and closedEnd the end of the one before.
	open      batch.Plain
	openBytes int
	closedEnd meta.Offset
}

func (c *columns) reset() {
	*c = columns{data: c.data, summary: c.summary[:0]}
	held := 0
	for i, column := range c.data {
		c.data[i], held = column[:0], held+cap(column)
	}
	// Topics of different shapes would otherwise grow each column in turn to a whole block.
	if held > 2*keptBytesMax {
		c.data = [columnCount][]byte{}
	}
}

func (c *columns) decodedBytes() int { return c.batchBytes + c.batches*sliceBytes }

// add takes all of a batch, or none of it if the block would decode to more than bytesMax.
func (c *columns) add(o *opener, b batch.Batch, bytesMax int) bool {
	if len(b) > bytesMax {
		return false
	}
	before := *c
	if b.Base() != c.open.Base+meta.Offset(c.open.Count) || b.Epoch() != c.open.Epoch ||
		b.HasAppendTime() != c.open.HasAppendTime || b.HasAppendTime() && b.MaxTime() != c.open.MaxTime {
		c.closeBatch()
		c.open = batch.Plain{Base: b.Base(), Epoch: b.Epoch(), HasAppendTime: b.HasAppendTime()}
	}
	err := o.walk(b, PlainBytesMax, func(_ meta.Offset, r *record) bool {
		c.addRecord(r)
		return c.decodedBytes() <= bytesMax
	})
	if err != nil || c.decodedBytes() > bytesMax {
		*c = before
		return false
	}
	return true
}

func (c *columns) addRecord(r *record) {
	const framingBytesMax = 32
	if c.openBytes+framingBytesMax+len(r.key)+len(r.value)+len(r.headers) > mergedBytesMax {
		c.closeBatch()
	}
	length := r.length(r.join(&c.open))
	size := signedBytes(int64(length)) + length
	if c.open.Count == 1 {
		size += batch.HeaderBytes
		c.batches++
	}
	c.records++
	c.openBytes += size
	c.batchBytes += size

	c.data[timesColumn] = binary.AppendVarint(c.data[timesColumn], int64(r.time-c.time))
	c.data[lengthsColumn] = binary.AppendVarint(c.data[lengthsColumn], fieldLength(r.value))
	c.data[keysColumn] = appendField(c.data[keysColumn], r.key)
	c.data[headersColumn] = append(c.data[headersColumn], r.headers...)
	c.data[valuesColumn] = append(append(c.data[valuesColumn], r.value...), delimiter)
	c.time = r.time
	c.hasKeys = c.hasKeys || r.key != nil
	c.hasHeaders = c.hasHeaders || len(r.headers) > 1
	c.hasNull = c.hasNull || r.value == nil
}

// closeBatch ends the open batch, and opens one like it at the next offset.
func (c *columns) closeBatch() {
	if c.open.Count == 0 {
		return
	}
	var appendTime byte
	if c.open.HasAppendTime {
		appendTime = 1
	}
	entry := binary.AppendUvarint(c.data[batchesColumn], uint64(c.open.Base-c.closedEnd))
	entry = binary.AppendUvarint(entry, uint64(c.open.Count))
	c.data[batchesColumn] = append(binary.AppendVarint(entry, int64(c.open.Epoch)), appendTime)
	c.closedEnd = c.open.Base + meta.Offset(c.open.Count)
	c.open.Base, c.open.Count, c.openBytes = c.closedEnd, 0, 0
}

// pieces are the summary and then each column. End to end they are the encoded columns.
type pieces [1 + columnCount][]byte

func (p *pieces) bytes() (total int) {
	for _, piece := range p {
		total += len(piece)
	}
	return total
}

// finish drops the columns that say nothing. No more may be added afterwards.
func (c *columns) finish() (all pieces) {
	c.closeBatch()
	if !c.hasKeys {
		c.data[keysColumn] = c.data[keysColumn][:0]
	}
	if !c.hasHeaders {
		c.data[headersColumn] = c.data[headersColumn][:0]
	}
	if !c.hasNull && bytes.Count(c.data[valuesColumn], []byte{delimiter}) == c.records {
		c.data[lengthsColumn] = c.data[lengthsColumn][:0]
	} else {
		c.removeDelimiters()
	}
	c.summary = binary.AppendUvarint(binary.AppendUvarint(c.summary, uint64(c.batchBytes)), uint64(c.batches))
	for _, column := range c.data[:valuesColumn] {
		c.summary = binary.AppendUvarint(c.summary, uint64(len(column)))
	}
	all[0] = c.summary
	copy(all[1:], c.data[:])
	return all
}

func (c *columns) removeDelimiters() {
	lengths, values := cursor{data: c.data[lengthsColumn]}, cursor{data: c.data[valuesColumn]}
	packed := values.data[:0]
	for range c.records {
		packed = append(packed, values.take(lengths.signed())...)
		values.take(1)
	}
	c.data[valuesColumn] = packed
}
