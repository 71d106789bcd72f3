package view

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const benchmarkRecords = 300

func hundredKinds() [][]byte {
	b := kafkawire.Batch{Codec: kgo.CodecLz4}
	for n := range benchmarkRecords {
		r := kafkawire.Record{Headers: []kafkawire.Header{{Name: "kind", Value: fmt.Append(nil, n%100)}}}
		for len(r.Value) < units.KiB {
			r.Value = fmt.Appendf(r.Value, "received block %d from %d; ", n*len(r.Value)*7919, n)
		}
		b.Records = append(b.Records, r)
	}
	return [][]byte{b.Encode()}
}

func BenchmarkInflate(b *testing.B) {
	batches, tools := hundredKinds(), new(inflater)
	b.SetBytes(benchmarkRecords * units.KiB)
	b.ReportAllocs()
	for b.Loop() {
		_, err := tools.inflate(meta.Key{}, batches, math.MaxInt64, units.MiB)
		require.NoError(b, err)
	}
}

// BenchmarkSift is what each further view pays for a chunk of which it takes 1%.
func BenchmarkSift(b *testing.B) {
	c, err := new(inflater).inflate(meta.Key{}, hundredKinds(), math.MaxInt64, units.MiB)
	require.NoError(b, err)
	for _, test := range [][2]string{{"equal", `headers.kind == "7"`}, {"prefix", `headers.kind startsWith "99"`}, {"number", `int(headers.kind) > 98`}} {
		b.Run(test[0], func(b *testing.B) {
			f, err := filter.Compile(test[1])
			require.NoError(b, err)
			var out output
			b.SetBytes(benchmarkRecords * units.KiB)
			b.ReportAllocs()
			for b.Loop() {
				out = output{room: units.MiB, data: out.data[:0], runs: out.runs[:0]}
				c.each(0, benchmarkRecords, f, func(r *record) bool { return out.take(c, r) })
				out.seal(len(out.data))
			}
			require.Equal(b, benchmarkRecords/100, out.count)
		})
	}
}
