package block

import (
	"bytes"
	"hash/crc32"

	"github.com/sluice/sluice/internal/units"
)

// contentBytesMax is the most that the format lets a dictionary hold.
const contentBytesMax = 64 * units.KiB

// Dictionary is text that a topic's records tend to repeat. It never changes, so threads may
// share it.
type Dictionary struct {
	id              uint32
	content, stored []byte
}

func newDictionary(content []byte, zstd *compressor) *Dictionary {
	return dictionaryOf(content, seal(zstd.write(begin(nil, formStoredDictionary), nil, content), 0))
}

func dictionaryOf(content, stored []byte) *Dictionary {
	return &Dictionary{id: crc32.Checksum(content, castagnoli), content: bytes.Clone(content), stored: bytes.Clone(stored)}
}

// ParseDictionary reads what Stored gave, and keeps no hold on it.
func ParseDictionary(stored []byte) (*Dictionary, error) {
	form, body, err := unseal(stored)
	if err != nil {
		return nil, err
	}
	if form != formStoredDictionary {
		return nil, damaged("it is not a dictionary")
	}
	content, err := new(decompressor).read(nil, body, nil, contentBytesMax)
	if err != nil {
		return nil, err
	}
	return dictionaryOf(content, stored), nil
}

// Stored is the dictionary as it is kept in the tier. The caller must not change it.
func (d *Dictionary) Stored() []byte { return d.stored[:len(d.stored):len(d.stored)] }

// MemoryBytes is the memory that the dictionary holds.
func (d *Dictionary) MemoryBytes() int { return cap(d.content) + cap(d.stored) }
