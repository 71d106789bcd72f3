// Package block encodes the blocks inside tier objects. A block holds consecutive batches of
// one partition, and can be decoded by itself:
//
//	| version:1 | form:1 | body | checksum:4 |
//
// The checksum is the CRC32C of all that comes before it, and ends a block of any version, so
// that damage is never taken for a newer format. Fixed numbers are big-endian. A "number" is
// an unsigned varint and a "signed" a zig-zag varint. The form says what the body is:
//
//	1  verbatim    | Kafka batches as they were stored, end to end |
//	2  columns     | columns |
//	3  zstd        | length of columns:number | zstd frame of columns |
//	4  dictionary  | dictionary's id:4 | length of columns:number | zstd frame of columns |
//
// Columns keep like with like, which compresses better, and drop the header of each batch:
//
//	| bytes of all decoded batches:number | batch count:number |
//	| lengths of the first five columns:5 numbers |
//	| batches | times | lengths | keys | headers | values |
//
// The first column has an entry for each batch to be decoded, and the others for each record:
//
//	batches  | base offset less the end of the one before, or 0:number | records:number |
//	         | leader epoch:signed | 1 for log append time, else 0:number |
//	times    timestamp less that of the record before, or 0:signed
//	lengths  length of the value, -1 for null:signed
//	keys     | length, -1 for null:signed | key |; empty if every key is null
//	headers  the header count and headers as in a Kafka record; empty if no record has any
//	values   the value
//
// If no value is null or holds a zero byte, lengths is empty and a zero byte ends each value.
// Records keep their offsets, timestamps and timestamp type, leader epoch, key, value and
// headers. Producer ids and the bounds of the original batches are dropped.
//
// A dictionary is raw content for zstd, and its id is the CRC32C of that. It is stored as:
//
//	| version:1 | form:1 = 128 | length of content:number | zstd frame of content | checksum:4 |
package block

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/sluice/sluice/internal/units"
)

// Why a block or a dictionary cannot be read.
var (
	ErrDamaged = errors.New("the data is damaged")
	ErrNewer   = errors.New("it was written in a newer format: run a newer Sluice")
)

// PlainBytesMax is the most that a block decodes to, unless one batch alone is larger.
const PlainBytesMax = 1 * units.MiB

const (
	version       = 1
	prefixBytes   = 2
	checksumBytes = 4
	// sliceBytes is what each batch takes in the list that Decode returns.
	sliceBytes = 24
	// loneBytesMax is the most that columns decode to. A yet larger batch stays verbatim.
	loneBytesMax = 16 * units.MiB
	// keptBytesMax is the largest buffer that is kept for the next block.
	keptBytesMax = PlainBytesMax * 3 / 2
)

type form uint8

const (
	formVerbatim form = 1 + iota
	formColumns
	formZstd
	formZstdWithDictionary
	formStoredDictionary form = 128
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian
)

func begin(to []byte, f form) []byte { return append(to, version, byte(f)) }

// seal ends what began at start.
func seal(to []byte, start int) []byte {
	return order.AppendUint32(to, crc32.Checksum(to[start:], castagnoli))
}

func unseal(data []byte) (form, []byte, error) {
	end := len(data) - checksumBytes
	switch {
	case end < prefixBytes:
		return 0, nil, damaged("it is cut short")
	case crc32.Checksum(data[:end], castagnoli) != order.Uint32(data[end:]):
		return 0, nil, damaged("it does not match its checksum")
	case data[0] > version:
		return 0, nil, fmt.Errorf("the data has version %d: %w", data[0], ErrNewer)
	case data[0] != version:
		return 0, nil, damaged("it has no version")
	}
	return form(data[1]), data[prefixBytes:end], nil
}

// Verify checks a block's checksum and version, which needs no dictionary.
func Verify(block []byte) error {
	_, _, err := unseal(block)
	return err
}

func damaged(why string) error { return fmt.Errorf("%w: %s", ErrDamaged, why) }

// emptied readies a buffer for its next use, and lets go of one that an outsize batch grew.
func emptied(buffer []byte) []byte {
	if cap(buffer) > keptBytesMax {
		return nil
	}
	return buffer[:0]
}
