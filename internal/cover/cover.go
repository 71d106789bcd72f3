// Package cover counts how often rare paths run, so that tests and the simulator can show
// that they reach them. Nothing reads a mark to make a decision.
package cover

import (
	"slices"
	"strings"
	"sync/atomic"
)

// Mark is one rare path.
type Mark struct {
	name string
	hits atomic.Uint64
}

var marks []*Mark

// New registers a mark. Call it only to initialise a package-level variable.
func New(name string) *Mark {
	mark := &Mark{name: name}
	marks = append(marks, mark)
	return mark
}

// All returns every mark of the program, sorted by name.
func All() []*Mark {
	return slices.SortedFunc(slices.Values(marks), func(a, b *Mark) int { return strings.Compare(a.name, b.name) })
}

// Hit notes that the path ran.
func (m *Mark) Hit() { m.hits.Add(1) }

// Hits is how often the path has run in this process.
func (m *Mark) Hits() uint64 { return m.hits.Load() }

// Name says what the path is.
func (m *Mark) Name() string { return m.name }
