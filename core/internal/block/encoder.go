package block

import (
	"slices"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/units"
)

const (
	// largeBytes of batches are worth a block of their own, and a compressed batch of that size
	// has little to gain from its neighbours.
	largeBytes = 16 * units.KiB
	// The sample that tells whether data compresses is taken from several spots.
	sampleSpots     = 4
	sampleSpotBytes = 2 * units.KiB
	// zstdBytesMin is the least that zstd can shrink without a dictionary.
	zstdBytesMin = 64
)

// Info describes the block that Append made.
type Info struct {
	// Batches is how many were taken, at least 1.
	Batches int
	// DecodedBytes is the memory that the result of Decode holds. For batches that are stored
	// as they are, that includes the block, into which they point.
	DecodedBytes int
	// UsedDictionary is whether Decode will need the dictionary.
	UsedDictionary bool

	// columnsBytes is zero unless columns were tried, whichever form was then chosen.
	columnsBytes int
}

// Encoder makes blocks. It is for one thread at a time. The zero value is ready to use.
type Encoder struct {
	opener  opener
	columns columns
	zstd    compressor
	sample  []byte
	attempt []byte
}

// Append encodes the first of the batches, and as many more as suit one block. They are valid
// batches of one partition, in ascending order. The dictionary may be nil.
func (e *Encoder) Append(to []byte, batches []batch.Batch, dictionary *Dictionary) ([]byte, Info) {
	assert.That(len(batches) > 0, "a block holds a batch")
	count, size := mergeable(batches, PlainBytesMax)
	switch {
	case size < largeBytes && count < len(batches):
		return appendVerbatim(to, batches, count+1)
	case size >= largeBytes && !e.looksCompressible(batches[:count]):
		return appendVerbatim(to, batches, count)
	}

	defer e.columns.reset()
	count, size = e.gather(batches)
	if count == 0 {
		return appendVerbatim(to, batches, 1)
	}
	start := len(to)
	to, info := e.appendColumns(to, dictionary)
	if info.Batches = count; worthDecoding(len(to)-start, size) {
		return to, info
	}
	to, verbatim := appendVerbatim(to[:start], batches, count)
	if verbatim.Batches == count {
		verbatim.columnsBytes = info.columnsBytes
	}
	return to, verbatim
}

// worthDecoding weighs a saving against reads that cost no CPU and no copy.
func worthDecoding(encodedBytes, verbatimBytes int) bool {
	return encodedBytes <= verbatimBytes-verbatimBytes/8
}

func wellCompressed(b batch.Batch) bool {
	return b.Codec() != batch.Uncompressed && len(b) >= largeBytes
}

// mergeable measures the leading batches that may become columns, until it has seen enough.
func mergeable(batches []batch.Batch, enoughBytes int) (count, size int) {
	for count < len(batches) && size < enoughBytes && !wellCompressed(batches[count]) {
		count, size = count+1, size+len(batches[count])
	}
	return count, size
}

// appendVerbatim takes the batches that were chosen for it, as far as they fit. It goes on
// through later ones until a run comes that is worth a block of columns, so that large and
// small batches by turns do not make a block each.
func appendVerbatim(to []byte, batches []batch.Batch, chosen int) ([]byte, Info) {
	info := Info{DecodedBytes: prefixBytes + checksumBytes}
	for i, b := range batches {
		if i > 0 && info.DecodedBytes+len(b)+sliceBytes > PlainBytesMax {
			break
		}
		if i >= chosen {
			count, size := mergeable(batches[i:], largeBytes)
			if size >= largeBytes {
				break
			}
			chosen = i + count
		}
		info.Batches++
		info.DecodedBytes += len(b) + sliceBytes
	}
	start := len(to)
	to = begin(slices.Grow(to, info.DecodedBytes-info.Batches*sliceBytes), formVerbatim)
	for _, b := range batches[:info.Batches] {
		to = append(to, b...)
	}
	return seal(to, start), info
}

// looksCompressible tries a sample. That includes batch headers, which columns would drop.
func (e *Encoder) looksCompressible(batches []batch.Batch) bool {
	e.sample = e.sample[:0]
	for spot := range sampleSpots {
		// Where there are few batches, spots share one and must not overlap in it.
		first, part := spot*len(batches)/sampleSpots, spot*len(batches)%sampleSpots
		full := len(e.sample) + sampleSpotBytes
		for _, b := range batches[first:max(first+1, (spot+1)*len(batches)/sampleSpots)] {
			records, err := e.opener.open(b, PlainBytesMax)
			if err != nil {
				return true // It inflates beyond the bound, so gather will stop short of it.
			}
			if len(batches) < sampleSpots {
				records = records[len(records)*part/sampleSpots : len(records)*(part+1)/sampleSpots]
			}
			e.sample = append(e.sample, b[:batch.HeaderBytes]...)
			e.sample = append(e.sample, records[:min(len(records), max(0, full-len(e.sample)))]...)
			if len(e.sample) >= full {
				break
			}
		}
	}
	e.attempt = e.zstd.write(e.attempt[:0], nil, e.sample)
	return worthDecoding(len(e.attempt), len(e.sample))
}

// gather puts the leading batches into columns, and measures those that it took.
func (e *Encoder) gather(batches []batch.Batch) (count, size int) {
	bytesMax := loneBytesMax
	for _, b := range batches {
		if wellCompressed(b) || !e.columns.add(&e.opener, b, bytesMax) {
			break
		}
		count, size, bytesMax = count+1, size+len(b), PlainBytesMax
	}
	return count, size
}

// appendColumns stores what was gathered in whichever form is smallest.
func (e *Encoder) appendColumns(to []byte, dictionary *Dictionary) ([]byte, Info) {
	pieces := e.columns.finish()
	info := Info{DecodedBytes: e.columns.decodedBytes(), columnsBytes: pieces.bytes()}
	start := len(to)
	if info.columnsBytes >= zstdBytesMin {
		to = e.zstd.write(begin(to, formZstd), nil, pieces[:]...)
	}
	if len(to) == start || len(to)-start >= prefixBytes+info.columnsBytes {
		to = begin(to[:start], formColumns)
		for _, piece := range pieces {
			to = append(to, piece...)
		}
	}
	if dictionary != nil && info.columnsBytes <= smallBytesMax {
		e.attempt = order.AppendUint32(begin(e.attempt[:0], formZstdWithDictionary), dictionary.id)
		if e.attempt = e.zstd.write(e.attempt, dictionary, pieces[:]...); len(e.attempt) < len(to)-start {
			to, info.UsedDictionary = append(to[:start], e.attempt...), true
		}
	}
	return seal(to, start), info
}
