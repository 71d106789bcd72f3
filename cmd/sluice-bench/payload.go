package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// keySize is the size of an encoded stamp:
//
//	| connection:2 | sequence:6 | due:8 |
const keySize = 16

// stamp is a record's key. The sequence counts one connection's records in one partition.
type stamp struct {
	connection int
	sequence   int64
	due        time.Duration // since the run began
}

func (s stamp) put(key []byte) {
	binary.BigEndian.PutUint64(key, uint64(s.connection)<<48|uint64(s.sequence))
	binary.BigEndian.PutUint64(key[8:], uint64(s.due))
}

func readStamp(key []byte) stamp {
	word := binary.BigEndian.Uint64(key)
	return stamp{int(word >> 48), int64(word & (1<<48 - 1)), time.Duration(binary.BigEndian.Uint64(key[8:]))}
}

// payload is the values that records take in turn. A stamp and a partition decide the value,
// so a producer copies nothing, and a consumer checks every byte by comparing.
type payload struct {
	values [][]byte
}

// randomPayload repeats only after more than a codec sees at once: a batch, or a stored block.
func randomPayload(size, batchSize int) *payload {
	count := max(2*units.MiB, batchSize)/(size+keySize) + 2
	noise := make([]byte, count*size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	p := &payload{values: make([][]byte, count)}
	for i := range p.values {
		p.values[i] = noise[i*size:][:size]
	}
	return p
}

func linesPayload(file string) (*payload, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--lines: %w", err)
	}
	p := &payload{}
	for line := range bytes.Lines(text) {
		p.values = append(p.values, bytes.TrimRight(line, "\r\n"))
	}
	if len(p.values) == 0 {
		return nil, fmt.Errorf("--lines: %s is empty", file)
	}
	return p, nil
}

// value walks the values in order, as a log does, from a place of the stream's own.
func (p *payload) value(partition int, s stamp) []byte {
	start := uint64(partition)*7919 + uint64(s.connection)*104_729
	return p.values[(start+uint64(s.sequence))%uint64(len(p.values))]
}

func (p *payload) recordSizes() (mean, largest int) {
	total := 0
	for _, value := range p.values {
		total += len(value)
		largest = max(largest, len(value))
	}
	return keySize + total/len(p.values), keySize + largest
}
