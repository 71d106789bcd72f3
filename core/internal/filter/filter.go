// Package filter decides which records a view shows. A filter is a condition in the language of
// github.com/expr-lang/expr, over a record's key and headers:
//
//	headers.stream in ["ads", "clicks"] && key startsWith "eu-"
//
// A test of a header that the record lacks, or of a null key, is neither true nor false, and stays
// so under "not", as in SQL. So is a test that fails, as int("x") does. A record matches only if
// the whole filter is true. Of several headers with one name the last counts, and a null one is lacking.
//
// Only a part of the language is let in: the part whose cost follows the size of the record, and
// whose answer follows from the record alone.
package filter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/units"
)

// BytesMax bounds the text of a filter.
const BytesMax = 16 * units.KiB

// Filter does not change, and may be used from many threads.
type Filter struct {
	root      condition
	probes    int
	selective bool
	needs     []Marks
}

// Record is what a filter sees of one.
type Record struct {
	// Key is nil if it is null.
	Key []byte
	// Headers are as Kafka encodes them, with their count, and have been checked.
	Headers []byte
}

// Compile checks a filter. An error gives the line and column of the fault.
func Compile(text string) (*Filter, error) {
	root, err := compile(text)
	if fault, placed := errors.AsType[*file.Error](err); placed {
		fault = fault.Bind(file.NewSource(text))
		return nil, fmt.Errorf("line %d, column %d: %.300s", fault.Line, fault.Column+1, fault.Message)
	}
	if err != nil {
		return nil, err
	}
	return &Filter{root, probesIn(root), !root.mayHold(batch.Nothing), needsOf(root)}, nil
}

func compile(text string) (condition, error) {
	switch {
	case len(text) > BytesMax:
		return nil, faultAt(utf8.RuneCountInString(text[:BytesMax]), "the filter is longer than %s", units.Bytes(BytesMax))
	case !utf8.ValidString(text):
		return nil, faultAt(slices.Index([]rune(text), utf8.RuneError), "the filter is not UTF-8")
	case strings.TrimSpace(text) == "":
		return nil, faultAt(0, `the filter is empty: write a condition such as headers.stream == "ads"`)
	}
	config := conf.New(variables{})
	tree, err := parser.ParseWithConfig(text, config)
	if err != nil {
		return nil, err
	}
	if err := vet(tree.Node); err != nil {
		return nil, err
	}
	if _, err := new(checker.Checker).PatchAndCheck(tree, config); err != nil {
		return nil, err
	}
	return translator{tree.Source, config}.condition(tree.Node)
}

func faultAt(character int, format string, arguments ...any) error {
	return &file.Error{Location: file.Location{From: character}, Message: fmt.Sprintf(format, arguments...)}
}

func faultIn(node ast.Node, format string, arguments ...any) error {
	return faultAt(node.Location().From, format, arguments...)
}

func isBoolean(node ast.Node) bool { return node.Type().Kind() == reflect.Bool }

// Matches is exact.
func (f *Filter) Matches(r *Record) bool { return f.root.test(r) == yes }

// MayMatch is false only if none of the records that were summed up can match.
func (f *Filter) MayMatch(s batch.Summary) bool { return f.root.mayHold(s) }

// Selective reports whether any summary can rule out a match.
func (f *Filter) Selective() bool { return f.selective }

// Probes is the most values that MayMatch asks a summary about.
func (f *Filter) Probes() int { return f.probes }

// header gives nil if the record lacks it.
func (r *Record) header(name string) (value []byte) {
	_, rest := number(r.Headers)
	for len(rest) > 0 {
		var key, found []byte
		key, rest = field(rest)
		if found, rest = field(rest); string(key) == name {
			value = found
		}
	}
	return value
}

func number(data []byte) (int64, []byte) {
	if len(data) > 0 && data[0] < 0x80 {
		small := int64(data[0])
		return small>>1 ^ -(small & 1), data[1:]
	}
	n, size := binary.Varint(data)
	return n, data[size:]
}

func field(data []byte) (value, rest []byte) {
	length, rest := number(data)
	if length < 0 {
		return nil, rest
	}
	return rest[:length], rest[length:]
}
