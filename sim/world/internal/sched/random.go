package sched

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// Rand returns the stream for a purpose. It depends on the seed and the purpose alone, so
// drawing from one stream never moves another.
func (s *Scheduler) Rand(purpose string) *rand.Rand {
	stream, known := s.streams[purpose]
	if !known {
		key := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, s.seed), purpose...))
		stream = rand.New(rand.NewPCG(binary.BigEndian.Uint64(key[:]), binary.BigEndian.Uint64(key[8:])))
		s.streams[purpose] = stream
	}
	return stream
}

// Chance is true with the given probability. It draws nothing for a probability of zero.
func Chance(random *rand.Rand, probability float64) bool {
	return probability > 0 && random.Float64() < probability
}

// Delay is a random duration: Least, plus an exponential tail whose mean is Tail.
type Delay struct {
	Least time.Duration
	Tail  time.Duration
}

// Draw picks one duration.
func (d Delay) Draw(random *rand.Rand) time.Duration {
	if d.Tail <= 0 {
		return d.Least
	}
	return d.Least + time.Duration(random.ExpFloat64()*float64(d.Tail))
}

// Transfer is how long bytes take at a rate. A rate of zero means no limit.
func Transfer(bytes, bytesPerSecond int64) time.Duration {
	if bytesPerSecond <= 0 {
		return 0
	}
	return time.Duration(float64(bytes) * float64(time.Second) / float64(bytesPerSecond))
}
