package filter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/internal/kafkawire"
)

func seen(r kafkawire.Record) *filter.Record {
	return &filter.Record{Key: r.Key, Headers: r.AppendHeaders(nil)}
}

func compile(t require.TestingT, text string) *filter.Filter {
	f, err := filter.Compile(text)
	require.NoError(t, err, text)
	return f
}

var sample = kafkawire.Record{Key: []byte("eu-7"), Headers: []kafkawire.Header{
	{Name: "stream", Value: []byte("old")}, {Name: "x-level", Value: []byte("5")}, {Name: "empty", Value: []byte{}},
	{Name: "null", Value: []byte("once")}, {Name: "null"}, {Name: "stream", Value: []byte("ads")},
}}

// truths has what each filter is of the sample.
var truths = map[string][]string{
	"true": {
		`headers.stream in ["clicks", "ads"] && key startsWith "eu-"`, `"ads" == headers["stream"]`, `headers?.stream == 'ads'`,
		`headers.empty == ""`, `"empty" in headers`, `"null" not in headers`, `headers.null == nil`, `key != nil`,
		`int(headers["x-level"]) % 2 + 1 >= 2`, `1 < float(headers["x-level"]) < 6`, `key matches "^eu-[0-9]+$"`, `upper(key[:2]) == "EU"`,
		`key matches "(?i)^[A-Zа-я]+-\\pN$"`,
		`(headers?.none ?? "ads") == headers.stream`, `(headers.none ?? headers.null ?? "x") == "x"`, `(headers.stream ?? headers.none) == "ads"`,
		`headers.none == "x" || key endsWith "7"`, `"none" in headers ? headers.none == "x" : true`, `len(key) in [4, 5]`, `true`,
	},
	"false": {`headers.stream == "old"`, `headers.stream in []`, `key contains "us"`, `headers.none == "x" and key == ""`, `key > "f"`},
	"unknown": {
		`headers.none == "x"`, `headers.none != "x"`, `headers.null not in ["x"]`, `headers.none startsWith ""`, `len(headers.none) == 0`,
		`headers.none == headers.null`, `lower(headers.none) != "x"`, `headers.none matches ""`, `(headers.none ?? headers.null) != "x"`,
		`int(key) > 0`, `1 % (len(key) - 4) == 0`, `headers.none == "x" or false`, `headers.none == "x" && true`,
	},
}

func TestAFilterIsTrueFalseOrUnknown(t *testing.T) {
	for truth, filters := range truths {
		for _, text := range filters {
			require.Equal(t, truth == "true", compile(t, text).Matches(seen(sample)), text)
			require.Equal(t, truth == "false", compile(t, "not ("+text+")").Matches(seen(sample)), "not "+text)
		}
	}
}

func nested(format, inner string, depth int) string {
	for range depth {
		inner = fmt.Sprintf(format, inner)
	}
	return inner
}

var refusals = []struct{ text, want string }{
	{" \n", "line 1, column 1: the filter is empty"},
	{`key == "é` + "\xff" + `"`, "line 1, column 10: the filter is not UTF-8"},
	{`key == "` + strings.Repeat("x", filter.BytesMax) + `"`, "line 1, column 16385: the filter is longer than 16"},
	{`key = "a"`, "line 1, column 5: unexpected token"},
	{`key == "a" &&`, "line 1, column 13: unexpected token EOF"},
	{"key == \"é\" &&\n  headers.a == ads", `line 2, column 16: "ads" is not known`},
	{`"é" == value`, `line 1, column 8: "value" is not known`},
	{`header.a == "x"`, `line 1, column 1: "header" is not known`},
	{`$env.key == "x"`, `line 1, column 1: "$env" is not known`},
	{`headers.x-id == "a"`, `line 1, column 11: "id" is not known`},
	{`key`, "line 1, column 1: this is not a condition"},
	{`nil`, "line 1, column 1: this is not a condition"},
	{`key == "a" && len(key)`, "line 1, column 12: invalid operation"},
	{`headers.level > 3`, "line 1, column 15: invalid operation"},
	{`headers.level in [1, 2]`, "line 1, column 15: cannot use string as type int"},
	{`key == "a" || now() > date("2020-01-01")`, "line 1, column 15: now is not deterministic"},
	{`now().Hour() > 1`, "line 1, column 1: now is not deterministic"},
	{`"a" in keys(headers)`, "line 1, column 8: keys is not deterministic"},
	{`random() > 0.5`, "line 1, column 1: a filter cannot use random, only abs"},
	{`repeat(key, 999) == ""`, "line 1, column 1: a filter cannot use repeat"},
	{`all([1], # > 0)`, "line 1, column 1: a filter cannot use all"},
	{`key.lower() == "a"`, "line 1, column 5: a filter has no methods"},
	{`let a = key; a == ""`, "line 1, column 5: a filter cannot have loops, variables"},
	{`1 in 1..999999`, "line 1, column 7: a filter cannot use .."},
	{`len(headers) > 1`, "line 1, column 5: name a header"},
	{`headers[key] == "a"`, "line 1, column 8: only a header can be looked up"},
	{`key in ["a", ads]`, "line 1, column 14: a set holds only constants"},
	{`key + key == "aa"`, "line 1, column 5: a filter adds only numbers"},
	{`trim(key, key) == ""`, "line 1, column 11: what is trimmed must be a constant"},
	{`key matches key`, "line 1, column 13: a regular expression must be a constant"},
	{`key matches "("`, "line 1, column 13: error parsing regexp"},
	{`key matches "a{300}" || key matches "b{300}"`, "line 1, column 37: the regular expressions are too large"},
	{strings.Repeat(`key == "a" || `, 200) + "true", "line 1, column 1188: the filter has more than 256 operations"},
	// To parse either would take seconds.
	{"key matches `(?i)" + strings.Repeat("[B-\U0001E942]", 300) + "`", "line 1, column 13: the regular expressions are too large"},
	{"key matches `(?i)[" + strings.Repeat(`\pL`, 5000) + "]`", "line 1, column 13: the regular expressions are too large"},
	{strings.Repeat("!", 9000) + "true", "the filter has more than 256 operations"},
	// A walk of all of either would take 2^100 steps.
	{nested("(%s ?: true)", "true", 100), "the filter has more than 256 operations"},
	{nested("(1 < %s < 2)", "1", 100), "the filter has more than 256 operations"},
}

func TestARefusalGivesThePlaceOfTheFault(t *testing.T) {
	for _, refusal := range refusals {
		_, err := filter.Compile(refusal.text)
		assert.ErrorContains(t, err, refusal.want, "%.60s", refusal.text)
	}
}

func FuzzCompile(f *testing.F) {
	for _, filters := range truths {
		for _, text := range filters {
			f.Add(text)
		}
	}
	for _, refusal := range refusals {
		f.Add(refusal.text)
	}
	f.Add(nested("(%s)", "true", 8000))
	f.Fuzz(func(t *testing.T, text string) {
		compiled, err := filter.Compile(text)
		if err != nil {
			require.Regexp(t, `^line [1-9]\d*, column [1-9]\d*: `, err.Error())
			require.Less(t, len(err.Error()), 1300)
			return
		}
		for _, r := range []kafkawire.Record{sample, {}} {
			if compiled.Matches(seen(r)) {
				require.True(t, compiled.MayMatch(summaryOf(t, r)))
			}
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	for _, filter := range [][2]string{
		{"equal", `headers.stream == "ads"`}, {"set and prefix", truths["true"][0]},
		{"number", `int(headers["x-level"]) > 3`}, {"pattern", `key matches "^eu-[0-9]+$"`},
	} {
		b.Run(filter[0], func(b *testing.B) {
			f, r := compile(b, filter[1]), seen(sample)
			b.ReportAllocs()
			for b.Loop() {
				f.Matches(r)
			}
		})
	}
}

func TestTheFastPathAllocatesNothing(t *testing.T) {
	f, r := compile(t, `headers.stream in ["clicks", "ads"] && key startsWith "eu-" && !("x" in headers) && headers.empty != "x"`), seen(sample)
	require.Zero(t, testing.AllocsPerRun(10, func() { f.Matches(r) }))
}
