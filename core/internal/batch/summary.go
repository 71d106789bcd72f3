package batch

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

// SummaryBytes is the length of a stored Summary.
const SummaryBytes = 16

const (
	// namesMax is how many header names of a batch have their values summed up.
	namesMax = 8
	// crowdedBits is where the values of one name stop being worth their room. Otherwise one
	// header that differs in every record, such as a trace id, would blot out all the others.
	crowdedBits = 56
)

// Summary tells which headers some records cannot have. It is a Bloom filter of 128 bits, stored
// inverted so that zeros rule nothing out. A header sets the three bits that lie in the top 21 bits
// of (CRC32C of its name << 32 | CRC32C of its value) times 0x9e3779b97f4a7c15. A name with too many
// values is entered as if the CRC of its value were all ones, which stands for any.
type Summary [2]uint64

// Nothing sums up no records.
var Nothing = Summary{^uint64(0), ^uint64(0)}

// With sums up the records of both.
func (s Summary) With(other Summary) Summary { return Summary{s[0] & other[0], s[1] & other[1]} }

// Put writes SummaryBytes.
func (s Summary) Put(into []byte) {
	binary.LittleEndian.PutUint64(into, s[0])
	binary.LittleEndian.PutUint64(into[8:], s[1])
}

// SummaryAt reads what Put wrote.
func SummaryAt(from []byte) Summary {
	return Summary{binary.LittleEndian.Uint64(from), binary.LittleEndian.Uint64(from[8:])}
}

// Probe is a question that many summaries will be asked.
type Probe struct{ exact, anyValue marks }

// ProbeFor asks for a header with that name and value.
func ProbeFor(name, value string) Probe {
	sum := crc32.Checksum([]byte(name), castagnoli)
	return Probe{marksOf(sum, crc32.Checksum([]byte(value), castagnoli)), marksOf(sum, anyValue)}
}

// MayHold is false only if none of the records has the header.
func (s Summary) MayHold(p Probe) bool {
	return s[0]&p.exact[0]|s[1]&p.exact[1] == 0 || s[0]&p.anyValue[0]|s[1]&p.anyValue[1] == 0
}

const anyValue = ^uint32(0)

type marks [2]uint64

func marksOf(name, value uint32) (m marks) {
	mixed := (uint64(name)<<32 | uint64(value)) * 0x9e3779b97f4a7c15
	for range 3 {
		bit := mixed >> 57
		m[bit>>6] |= 1 << (bit & 63)
		mixed <<= 7
	}
	return m
}

func (m *marks) add(other marks) { m[0], m[1] = m[0]|other[0], m[1]|other[1] }

// summariser gathers the headers of one batch, by their CRCs.
type summariser struct {
	names  [namesMax]uint32
	values [namesMax]marks
	count  int
	rest   marks
}

func (s *summariser) add(name, value uint32) {
	at := 0
	for at < s.count && s.names[at] != name {
		at++
	}
	if at == namesMax {
		s.rest.add(marksOf(name, anyValue))
		return
	}
	s.names[at], s.count = name, max(s.count, at+1)
	s.values[at].add(marksOf(name, value))
}

func (s *summariser) summary() Summary {
	all := s.rest
	for at, values := range s.values[:s.count] {
		if bits.OnesCount64(values[0])+bits.OnesCount64(values[1]) > crowdedBits {
			values = marksOf(s.names[at], anyValue)
		}
		all.add(values)
	}
	return Summary{^all[0], ^all[1]}
}

// Summarise reads a stored batch. One that cannot be read rules nothing out.
func (r *Reader) Summarise(b Batch) Summary {
	var headers summariser
	if r.Reset(); r.walk(b, &headers, nil) != nil {
		return Summary{}
	}
	return headers.summary()
}
