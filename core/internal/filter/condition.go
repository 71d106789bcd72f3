package filter

import (
	"bytes"
	"slices"

	"github.com/expr-lang/expr/vm"

	"github.com/sluice/sluice/core/internal/batch"
)

// truth is ordered so that "and" is the least of two, "or" the greatest, and "not" the opposite.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

type condition interface {
	test(*Record) truth
	// mayHold is false only if the condition is true of none of the records.
	mayHold(batch.Summary) bool
}

// operand is the key, or else a header.
type operand struct {
	key    bool
	header string
}

// of gives nil if the record lacks it.
func (o operand) of(r *Record) []byte {
	if o.key {
		return r.Key
	}
	return r.header(o.header)
}

type both struct{ left, right condition }

func (c both) test(r *Record) truth {
	if left := c.left.test(r); left != no {
		return min(left, c.right.test(r))
	}
	return no
}

func (c both) mayHold(s batch.Summary) bool { return c.left.mayHold(s) && c.right.mayHold(s) }

type either struct{ left, right condition }

func (c either) test(r *Record) truth {
	if left := c.left.test(r); left != yes {
		return max(left, c.right.test(r))
	}
	return yes
}

func (c either) mayHold(s batch.Summary) bool { return c.left.mayHold(s) || c.right.mayHold(s) }

type not struct{ inner condition }

func (c not) test(r *Record) truth     { return -c.inner.test(r) }
func (not) mayHold(batch.Summary) bool { return true }

type choice struct{ asked, then, otherwise condition }

func (c choice) test(r *Record) truth {
	switch c.asked.test(r) {
	case yes:
		return c.then.test(r)
	case no:
		return c.otherwise.test(r)
	}
	return unknown
}

func (choice) mayHold(batch.Summary) bool { return true }

type present struct{ operand }

func (c present) test(r *Record) truth     { return truthOf(c.of(r) != nil) }
func (present) mayHold(batch.Summary) bool { return true }

type among struct {
	operand
	// values is sorted.
	values []string
	probes []batch.Probe
}

func (c *among) test(r *Record) truth {
	value := c.of(r)
	if value == nil {
		return unknown
	}
	low, high := 0, len(c.values)
	for high-low > 1 {
		if middle := (low + high) / 2; string(value) < c.values[middle] {
			high = middle
		} else {
			low = middle
		}
	}
	return truthOf(low < high && string(value) == c.values[low])
}

func (c *among) mayHold(s batch.Summary) bool {
	return c.key || slices.ContainsFunc(c.probes, s.MayHold)
}

func probesIn(c condition) int {
	switch c := c.(type) {
	case both:
		return probesIn(c.left) + probesIn(c.right)
	case either:
		return probesIn(c.left) + probesIn(c.right)
	case *among:
		return len(c.probes)
	}
	return 0
}

var relations = map[string]func(value, constant []byte) bool{
	"startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix, "contains": bytes.Contains,
}

type related struct {
	operand
	holds    func(value, constant []byte) bool
	constant []byte
}

func (c related) test(r *Record) truth {
	if value := c.of(r); value != nil {
		return truthOf(c.holds(value, c.constant))
	}
	return unknown
}

func (related) mayHold(batch.Summary) bool { return true }

// variables gives the types that a filter is checked against. A program is run on the same
// fields without those types, so that what is lacking can be nil.
type variables struct {
	Key     string            `expr:"key"`
	Headers map[string]string `expr:"headers"`
}

type program struct {
	compiled *vm.Program
	inputs   []input
}

type input struct {
	operand
	// optional means that the filter says what holds if it is lacking.
	optional bool
	// standsFor is what comes before it in a ?? b. It is needed only if those are all lacking.
	standsFor []operand
}

func (in input) isNeeded(r *Record) bool {
	return !in.optional && !slices.ContainsFunc(in.standsFor, func(o operand) bool { return o.of(r) != nil })
}

func (c *program) test(r *Record) truth {
	headers := make(map[string]any, len(c.inputs))
	given := struct{ Key, Headers any }{Headers: headers}
	for _, in := range c.inputs {
		switch value := in.of(r); {
		case value == nil && in.isNeeded(r):
			return unknown
		case value == nil:
		case in.key:
			given.Key = string(value)
		default:
			headers[in.header] = string(value)
		}
	}
	result, err := vm.Run(c.compiled, &given)
	if holds, is := result.(bool); is && err == nil {
		return truthOf(holds)
	}
	return unknown
}

func (*program) mayHold(batch.Summary) bool { return true }
