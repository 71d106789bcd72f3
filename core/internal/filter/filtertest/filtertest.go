// Package filtertest draws filters and records for property tests. Each filter comes with what a
// client would write in its place, which shares no code with package filter.
package filtertest

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/kafkawire"
)

// Filter is a text and its meaning.
type Filter struct {
	Text string
	// Is reports whether the filter is true of a record, or false. It may be neither.
	Is func(r kafkawire.Record, truth bool) bool
}

// GoString is what a failed property prints.
func (f Filter) GoString() string { return f.Text }

var (
	names = rapid.SampledFrom([]string{"a", "b", "x-c"})
	texts = rapid.SampledFrom([]string{"a", "ab", "b", "", "7", "12", "é"})
)

// Records have keys and headers that are null, empty, repeated, or too many for a summary.
var Records = rapid.Custom(func(t *rapid.T) (r kafkawire.Record) {
	nullable := func() []byte {
		if rapid.IntRange(0, 5).Draw(t, "null") == 5 {
			return nil
		}
		return []byte(texts.Draw(t, "text"))
	}
	r.Key, r.Value, r.Millis = nullable(), nullable(), rapid.Int64Range(-1, 1000).Draw(t, "time")
	for n := range rapid.SampledFrom([]int{0, 0, 0, 0, 9}).Draw(t, "others") {
		r.Headers = append(r.Headers, kafkawire.Header{Name: fmt.Sprint("other", n), Value: []byte{1}})
	}
	for range rapid.IntRange(0, 4).Draw(t, "headers") {
		r.Headers = append(r.Headers, kafkawire.Header{Name: names.Draw(t, "name"), Value: nullable()})
	}
	return r
})

// Filters are up to three levels deep.
var Filters = rapid.Custom(func(t *rapid.T) Filter { return condition(t, 3) })

func condition(t *rapid.T, depth int) Filter {
	kind := rapid.SampledFrom([]string{"", "", "&&", "||", "and", "or", "not"}).Draw(t, "kind")
	if depth == 0 || kind == "" {
		return test(t)
	}
	left := condition(t, depth-1)
	if kind == "not" {
		return Filter{"not (" + left.Text + ")", func(r kafkawire.Record, truth bool) bool { return left.Is(r, !truth) }}
	}
	right, decisive := condition(t, depth-1), kind == "||" || kind == "or"
	return Filter{fmt.Sprintf("(%s) %s (%s)", left.Text, kind, right.Text), func(r kafkawire.Record, truth bool) bool {
		if truth == decisive {
			return left.Is(r, truth) || right.Is(r, truth)
		}
		return left.Is(r, truth) && right.Is(r, truth)
	}}
}

func operand(t *rapid.T) (string, func(kafkawire.Record) []byte) {
	if rapid.IntRange(0, 3).Draw(t, "key") == 3 {
		return "key", func(r kafkawire.Record) []byte { return r.Key }
	}
	name := names.Draw(t, "name")
	return fmt.Sprintf("headers[%q]", name), func(r kafkawire.Record) (last []byte) {
		for _, header := range r.Headers {
			if header.Name == name {
				last = header.Value
			}
		}
		return last
	}
}

func test(t *rapid.T) Filter {
	subject, of := operand(t)
	a, b, c := texts.Draw(t, "a"), texts.Draw(t, "b"), texts.Draw(t, "c")
	on := func(rest string, holds func(string) bool) Filter {
		return Filter{subject + " " + rest, func(r kafkawire.Record, truth bool) bool { return of(r) != nil && holds(string(of(r))) == truth }}
	}
	equal := on(fmt.Sprintf("== %q", a), func(v string) bool { return v == a })
	return rapid.SampledFrom([]Filter{
		equal,
		on(fmt.Sprintf("in [%q, %q, %q]", a, b, c), func(v string) bool { return slices.Contains([]string{a, b, c}, v) }),
		{fmt.Sprintf("%q == %s", a, subject), equal.Is},
		on(fmt.Sprintf("!= %q", a), func(v string) bool { return v != a }),
		on(fmt.Sprintf("not in [%q, %q]", a, b), func(v string) bool { return v != a && v != b }),
		on(fmt.Sprintf("startsWith %q", a), func(v string) bool { return strings.HasPrefix(v, a) }),
		on(fmt.Sprintf("endsWith %q", a), func(v string) bool { return strings.HasSuffix(v, a) }),
		on(fmt.Sprintf("contains %q", a), func(v string) bool { return strings.Contains(v, a) }),
		on(fmt.Sprintf("< %q", a), func(v string) bool { return v < a }),
		on(fmt.Sprintf("matches %q", "^"+a), func(v string) bool { return strings.HasPrefix(v, a) }),
		{subject + " == nil", func(r kafkawire.Record, truth bool) bool { return (of(r) == nil) == truth }},
		{fmt.Sprintf("(%s ?? %q) == %q", subject, a, b), func(r kafkawire.Record, truth bool) bool {
			return (of(r) == nil && a == b || of(r) != nil && string(of(r)) == b) == truth
		}},
		{fmt.Sprintf("int(%s) > 9", subject), func(r kafkawire.Record, truth bool) bool {
			n, err := strconv.Atoi(string(of(r)))
			return err == nil && (n > 9) == truth
		}},
	}).Draw(t, "test")
}
