package sched

import (
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"strings"
	"time"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Hash sums up the run so far: the time and order of its events, and all that was mixed in.
func (s *Scheduler) Hash() uint64 { return s.hash }

// Mix adds two numbers to the hash.
func (s *Scheduler) Mix(a, b uint64) { s.hash = scramble(scramble(s.hash^a) ^ b) }

// MixBytes adds data to the hash. CRC32C does the bulk, since processors have it built in.
func (s *Scheduler) MixBytes(data []byte) {
	s.Mix(uint64(len(data)), uint64(crc32.Checksum(data, castagnoli)))
}

// MixText adds a name to the hash.
func (s *Scheduler) MixText(text string) {
	for i := range len(text) {
		s.hash = scramble(s.hash ^ uint64(text[i]))
	}
}

// scramble is one to one, so two hashes that differ stay different under equal input.
func scramble(x uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	return bits.RotateLeft64((x+1)*odd, 29) * odd
}

// SetTrace sends the readable trace to out, or nowhere if out is nil.
func (s *Scheduler) SetTrace(out io.Writer) { s.trace = out }

// Tracing guards calls of Tracef on busy paths, where boxing the arguments would show.
func (s *Scheduler) Tracing() bool { return s.trace != nil }

// Tracef writes one line of the readable trace. It leaves the hash alone.
func (s *Scheduler) Tracef(who, format string, values ...any) {
	if s.trace != nil {
		text := strings.TrimSuffix(fmt.Sprintf(format, values...), "\n")
		fmt.Fprintf(s.trace, "%4d.%09d #%-7d %s: %s\n",
			int64(s.now/time.Second), int64(s.now%time.Second), s.events, who, text)
	}
}
