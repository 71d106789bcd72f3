package measure

import (
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestQuantilesLieInTheirBuckets(t *testing.T) {
	var h Histogram
	require.Zero(t, h.Quantile(0.99))
	for range 98 {
		h.Observe(2 * ms)
	}
	h.Observe(40 * ms)
	h.Observe(time.Hour)
	require.InDelta(t, 1.5e6, float64(h.Quantile(0.49)), 1)
	require.Equal(t, 50*ms, h.Quantile(0.99))
	require.Equal(t, Bounds[len(Bounds)-1], h.Quantile(1))
	require.EqualValues(t, 100, h.Count())
}

func recordsIn(samples []Sample) (records []int64) {
	for _, s := range samples {
		records = append(records, s.In.Records)
	}
	return records
}

func TestAHistoryKeepsWhatFitsAndSpreadsAStall(t *testing.T) {
	require.LessOrEqual(t, unsafe.Sizeof(Sample{}), uintptr(sampleBytes))
	h := NewHistory(4 * sampleBytes)
	for _, total := range []int64{1, 3, 6} {
		h.Record(Step, Traffic{In: Volume{Records: total}}, Levels{})
	}
	require.Equal(t, []int64{3, 2, 1}, recordsIn(h.Latest(10)))
	h.Record(3*Step, Traffic{In: Volume{Records: 36}}, Levels{})
	require.Equal(t, []int64{10, 10, 10, 3}, recordsIn(h.Latest(10)))
	require.Equal(t, []int64{10}, recordsIn(h.Latest(1)))
}

func TestNodesAreAddedUpByAge(t *testing.T) {
	sample := func(records int64, latency time.Duration) (s Sample) {
		s.In.Records, s.Backlog = records, Backlog{Bytes: 1, Age: latency}
		for range records {
			s.Produce.Observe(latency)
		}
		return s
	}
	sums := Merge(Merge(nil, []Sample{sample(2, time.Second)}), []Sample{sample(198, ms), sample(10, ms)})
	points := Points(sums, time.Unix(100, 0))
	require.Equal(t, []float64{5, 100}, []float64{points[0].RecordsIn, points[1].RecordsIn})
	require.Equal(t, time.Unix(98, 0), points[0].Time)
	require.Equal(t, 0.001, points[1].ProduceP99, "a node with few requests weighs little")
	require.Equal(t, 1.0, points[1].UploadLagSeconds)
	require.EqualValues(t, 2, points[1].UploadBacklogBytes)
}
