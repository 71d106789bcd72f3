package workload

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
)

const ms = time.Millisecond

func read(t *testing.T, text string, replay Replay) (*Trace, error) {
	path := filepath.Join(t.TempDir(), "trace.csv")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return ReadTrace(path, replay)
}

func take(stream Stream, count int) (batches []Batch) {
	for range count {
		batches = append(batches, stream())
	}
	return batches
}

func TestATraceIsReadAsPeopleSaveIt(t *testing.T) {
	for name, text := range map[string]string{
		"plain":        "time,bytes,topic,partition\n0,4000,a,0\n0.25,4096,a,1\n1.5,100,a,0\n",
		"BOM and CRLF": "\ufefftime,bytes,topic\r\n0,4000,a\r\n0.25,4096,b\r\n1.5,100,a",
		"semicolons":   "Time;Bytes;Partition\n0;4000;0\n0,25;4096;1\n1,5;100;0.0\n;;\n",
		"tabs":         "bytes\tnote\ttime\ttopic\n4000\t\t0\ta\n4096\t\t0.25\tb\n100\tlast\t1.5\ta\n",
		"units":        "time, bytes, topic\n0, 4kB, a\n0.25, 4 KiB, b\n1.5, \"100 B\", a\n",
		"exponents":    "time,bytes,topic\n0,4.000E+03,a\n2.5E-01,4096,b\n1.5,1e2,a\n",
		"title":        "Monday's logs\n\ntime,bytes,topic\n# a comment\n0,4000,a\n\n0.25,4096,b\n1.5,100,a\n",
		"unsorted":     "time,bytes,topic\n1772366401.5,100,a\n1772366400,4000,a\n1772366400.25,4096,b\n",
		"dates":        "time,bytes,topic\n2026-03-01T12:00:00Z,4000,a\n2026-03-01 12:00:00.250,4096,b\n2026-03-01T13:00:01.5+01:00,100,a\n",
	} {
		trace, err := read(t, text, Replay{Speed: 1})
		require.NoError(t, err, name)
		require.Equal(t, []Batch{{0, 0, []int{4000}}, {250 * ms, 1, []int{4096}}, {1500 * ms, 0, []int{100}}}, take(trace.FromStart(nil), 3), name)
	}
}

func TestAMistakeInATraceIsRefusedWithItsColumnAndLine(t *testing.T) {
	const header = "time,bytes,partition\n0,100,0\n"
	for text, message := range map[string]string{
		"":                                  `line 1: "" is not a header`,
		"0,100\n1,100\n":                    `line 1: "0,100" is not a header`,
		"time,bytes,partiton\n":             `line 1: "partiton" is not a column: the nearest is partition`,
		"title\ntime,bytes,time\n":          "line 2: there are two columns named time",
		header:                              "records at two different times",
		header + "soon,100,0":               `line 3: time: "soon" is neither seconds`,
		header + "#DIV/0!,100,0":            "line 3: time: #DIV/0! is a spreadsheet's error",
		header + "NaN,100,0":                "line 3: time:",
		header + "1772366400000,100,0":      "line 3: time:",
		header + "2026-03-01T12:00:00Z,1,0": "line 3: time: \"2026-03-01T12:00:00Z\" is not written like the times before it",
		header + "\n\n1,4ms,0":              `line 5: bytes: "4ms" is not a size`,
		header + "1,1.024,0":                `line 3: bytes: "1.024" is not a size`,
		header + "1,-5,0":                   "line 3: bytes:",
		header + "1":                        "line 3: bytes:",
		header + "1,1GiB,0":                 "line 3: bytes: a record of 1GiB is more than 16MiB",
		header + "1,100,first":              `line 3: partition: "first" is not a whole number`,
		header + "1,5,100,0":                "line 3: the line has 4 values, and the header 3",
		header + "1,\"100,0\n2,100,0\n":     "line 3: extraneous or missing",
	} {
		_, err := read(t, text, Replay{Speed: 1})
		require.ErrorContains(t, err, "trace.csv", text)
		require.ErrorContains(t, err, message, text)
	}
}

func TestATraceIsBatchedByPartitionAndPlayedInALoop(t *testing.T) {
	trace, err := read(t, "time,bytes,topic\n0,10,a\n0.002,20,b\n0.008,30,a\n0.06,0,a\n", Replay{Linger: 5 * ms, Speed: 2})
	require.NoError(t, err)
	require.InDelta(t, 40*ms, trace.Length(), 1)
	require.Equal(t, []Batch{
		{0, 0, []int{10, 30}}, {ms, 1, []int{20}}, {30 * ms, 0, []int{RecordBytesMin}}, {trace.Length(), 0, []int{10, 30}},
	}, take(trace.FromStart(nil), 4))
	require.Equal(t, []Batch{{10 * ms, 0, []int{RecordBytesMin}}}, take(trace.from(20*ms), 1))
}

func TestSyntheticArrivalsHaveTheirRateAndSpread(t *testing.T) {
	for even, spread := range map[bool]float64{true: 0, false: 10} {
		arrivals := Synthetic{RecordsPerSecond: 500, RecordBytes: 8, BatchRecords: 5, PartitionCount: 3, Even: even}
		batches := take(arrivals.FromStart(rand.New(rand.NewPCG(1, 2))), 20_000)
		var gaps []float64
		for i, batch := range batches[1:] {
			gaps = append(gaps, float64(batch.At-batches[i].At)/float64(ms))
		}
		mean, deviation := stat.MeanStdDev(gaps, nil)
		require.InDelta(t, 10, mean, 0.3)
		require.InDelta(t, spread, deviation, 0.3)
	}
}

func FuzzATraceThatIsReadPlaysForwards(f *testing.F) {
	f.Add("time,bytes,topic,partition\n0,4000,a,0\n0.25,4 KiB,a,1\n")
	f.Add("\ufeffTime;Bytes\r\n-1,5;1\r\n3e5;16MiB\r\n")
	f.Add("time|bytes\n2026-03-01T12:00:00Z|1\n2026-03-01 12:00:01|2\n")
	f.Fuzz(func(t *testing.T, text string) {
		trace, err := read(t, text, Replay{Linger: 5 * ms, Speed: 1})
		if err != nil {
			require.ErrorContains(t, err, "trace.csv")
			return
		}
		var last time.Duration
		for _, batch := range take(trace.FromAnywhere(rand.New(rand.NewPCG(1, 2))), 2*len(trace.batches)) {
			require.GreaterOrEqual(t, batch.At, last)
			require.Less(t, batch.Partition, trace.Partitions())
			require.GreaterOrEqual(t, batch.Sizes[0], RecordBytesMin)
			last = batch.At
		}
	})
}
