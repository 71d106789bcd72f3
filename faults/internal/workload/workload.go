// Package workload says when records arrive: at a steady rate, or as a trace has them. Arrivals
// are open-loop, so nothing that the broker does can change them.
package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// Bounds on a workload. A record has room for the number that identifies it.
const (
	RecordBytesMin = 8
	BatchBytesMax  = 16 * units.MiB
	PartitionsMax  = 4096
)

// Batch is records that a producer sends together.
type Batch struct {
	// At is when it is due, from the start of the stream.
	At        time.Duration
	Partition int
	// Sizes has the bytes of each record, and must not be changed.
	Sizes []int
}

// Stream gives the next batch, for ever.
type Stream func() Batch

// Rate is an average load.
type Rate struct{ RecordsPerSecond, BytesPerSecond float64 }

// Arrivals is a workload. It may be used by many goroutines.
type Arrivals interface {
	// FromStart begins at the workload's start, and FromAnywhere at a random instant of it.
	FromStart(random *rand.Rand) Stream
	FromAnywhere(random *rand.Rand) Stream
	Partitions() int
	Mean() Rate
	fmt.Stringer
}

// Synthetic is equal batches at a constant mean rate, to partitions picked at random.
type Synthetic struct {
	RecordsPerSecond                          float64
	RecordBytes, BatchRecords, PartitionCount int
	// Even spaces the batches equally. Otherwise they are a Poisson process.
	Even bool
}

// FromStart is FromAnywhere, since all instants are alike.
func (s Synthetic) FromStart(random *rand.Rand) Stream { return s.FromAnywhere(random) }

// FromAnywhere is part of Arrivals.
func (s Synthetic) FromAnywhere(random *rand.Rand) Stream {
	sizes := slices.Repeat([]int{s.RecordBytes}, s.BatchRecords)
	gap := float64(s.BatchRecords) / s.RecordsPerSecond * float64(time.Second)
	var gaps float64
	if s.Even {
		gaps = -random.Float64()
	}
	return func() Batch {
		if s.Even {
			gaps++
		} else {
			gaps += random.ExpFloat64()
		}
		return Batch{At: time.Duration(gaps * gap), Partition: random.IntN(s.PartitionCount), Sizes: sizes}
	}
}

// Partitions is part of Arrivals.
func (s Synthetic) Partitions() int { return s.PartitionCount }

// Mean is part of Arrivals.
func (s Synthetic) Mean() Rate {
	return Rate{s.RecordsPerSecond, s.RecordsPerSecond * float64(s.RecordBytes)}
}

func (s Synthetic) String() string {
	spacing := "at random (Poisson) times"
	if s.Even {
		spacing = "evenly spaced"
	}
	return fmt.Sprintf("records of %s in batches of %d, %s", units.Bytes(s.RecordBytes).Rounded(), s.BatchRecords, spacing)
}
