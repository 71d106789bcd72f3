package filter_test

import (
	"fmt"
	"testing"

	"github.com/expr-lang/expr"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/core/internal/filter/filtertest"
	"github.com/sluice/sluice/internal/kafkawire"
)

func summaryOf(t require.TestingT, records ...kafkawire.Record) batch.Summary {
	checked, err := new(batch.Reader).Check(kafkawire.Batch{Records: records}.Encode())
	require.NoError(t, err)
	return checked.Summary
}

func TestAFilterMeansWhatAClientWouldWrite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn := filtertest.Filters.Draw(t, "filter")
		f, opposite := compile(t, drawn.Text), compile(t, "!("+drawn.Text+")")
		for _, r := range rapid.SliceOfN(filtertest.Records, 20, 20).Draw(t, "records") {
			require.Equal(t, drawn.Is(r, true), f.Matches(seen(r)), "%+v", r)
			require.False(t, drawn.Is(r, true) && f.Skip([]filter.Marks{seen(r).Marks()}) > 0, "its marks rule out %+v", r)
			require.Equal(t, drawn.Is(r, false), opposite.Matches(seen(r)), "%+v", r)
		}
	})
}

func TestTheFastPathAgreesWithExprWhereNothingIsLacking(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := filtertest.Filters.Draw(t, "filter").Text
		values := rapid.SliceOfN(rapid.SampledFrom([]string{"7", "12", "a", "ab", "", "é"}), 4, 4).Draw(t, "values")
		r, headers := kafkawire.Record{Key: []byte(values[3])}, map[string]string{}
		for i, name := range []string{"a", "b", "x-c"} {
			r.Headers, headers[name] = append(r.Headers, kafkawire.Header{Name: name, Value: []byte(values[i])}), values[i]
		}
		want, err := expr.Eval(text, map[string]any{"key": values[3], "headers": headers})
		if err != nil {
			require.ErrorContains(t, err, "int(")
			t.Skip("expr gives up where a filter goes on")
		}
		require.Equal(t, want, compile(t, text).Matches(seen(r)))
	})
}

func TestASummaryNeverRulesOutAMatch(t *testing.T) {
	var ruledOut int
	rapid.Check(t, func(t *rapid.T) {
		records := rapid.SliceOfN(filtertest.Records, 1, 4).Draw(t, "records")
		crowd := []kafkawire.Record{{}}
		for n := range rapid.SampledFrom([]int{0, 0, 60}).Draw(t, "crowd") {
			crowd = append(crowd, kafkawire.Record{Headers: []kafkawire.Header{{Name: "a", Value: fmt.Append(nil, "trace", n)}}})
		}
		alone := summaryOf(t, records...)
		summaries := []batch.Summary{alone, summaryOf(t, crowd...).With(alone), summaryOf(t, append(crowd, records...)...)}
		for _, drawn := range rapid.SliceOfN(filtertest.Filters, 5, 5).Draw(t, "filters") {
			f := compile(t, drawn.Text)
			for _, summary := range summaries {
				if f.MayMatch(summary) {
					continue
				}
				ruledOut++
				for _, r := range records {
					require.False(t, drawn.Is(r, true), "%s of %+v", drawn.Text, r)
				}
			}
		}
	})
	require.NotZero(t, ruledOut)
}

func TestAHeaderThatDiffersInEveryRecordHidesNoOther(t *testing.T) {
	var records []kafkawire.Record
	for n := range 1000 {
		records = append(records, kafkawire.Record{Headers: []kafkawire.Header{{Name: "trace", Value: fmt.Append(nil, n)}, {Name: "stream", Value: []byte("ads")}}})
	}
	require.False(t, compile(t, `headers.stream == "clicks"`).MayMatch(summaryOf(t, records...)))
}
