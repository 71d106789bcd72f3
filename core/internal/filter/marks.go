package filter

import (
	"hash/crc32"
	"slices"
)

// needsMax bounds the marks that a record is compared with before it is tested.
const needsMax = 16

// Marks is a Bloom filter of one record's key and headers. It is made once, and lets each of
// many filters pass over most records without reading them.
type Marks uint64

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// markOf takes a nil name for the key.
func markOf(name, value []byte) Marks {
	mixed := uint64(crc32.Update(crc32.Checksum(name, castagnoli), castagnoli, value)) * 0x9e3779b97f4a7c15
	return 1<<(mixed>>58) | 1<<(mixed>>52&63) | 1<<(mixed>>46&63)
}

// Marks sums the record up.
func (r *Record) Marks() Marks {
	marks := markOf(nil, r.Key)
	for _, rest := number(r.Headers); len(rest) > 0; {
		var name, value []byte
		name, rest = field(rest)
		value, rest = field(rest)
		marks |= markOf(name, value)
	}
	return marks
}

// Skip gives how many of the records, from the first on, cannot match.
func (f *Filter) Skip(records []Marks) int {
	for i, marks := range records {
		for _, need := range f.needs {
			if marks&need == need {
				return i
			}
		}
	}
	return len(records)
}

// needsOf gives marks of which a record that meets the condition has all of one.
func needsOf(c condition) (needs []Marks) {
	switch c := c.(type) {
	case both:
		right := needsOf(c.right)
		for _, left := range needsOf(c.left) {
			for _, other := range right {
				needs = append(needs, left|other)
			}
		}
	case either:
		needs = slices.Concat(needsOf(c.left), needsOf(c.right))
	case *among:
		for _, value := range c.values {
			needs = append(needs, markOf([]byte(c.header), []byte(value)))
		}
	default:
		return []Marks{0}
	}
	if len(needs) > needsMax {
		return []Marks{0}
	}
	return needs
}
