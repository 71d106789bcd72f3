package conformance

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// differencesFile has a [name] for each row of the docs' table, and under it differences as a failure prints them.
const differencesFile = "testdata/differences.txt"

// difference is one field, or one item that only one of the replies has.
type difference struct{ step, what string }

type differences []difference

func (list differences) String() string {
	var text strings.Builder
	for i, d := range list {
		if i == 0 || list[i-1].step != d.step {
			fmt.Fprintln(&text, d.step)
		}
		fmt.Fprintf(&text, "\t%s\n", d.what)
	}
	return text.String()
}

func (list differences) without(others differences) differences {
	return slices.DeleteFunc(slices.Clone(list), func(d difference) bool { return slices.Contains(others, d) })
}

func compare(t *testing.T, recorded, played transcript) (found differences) {
	const advice = "the script has changed: record it again with -kafka -update"
	seen := map[string]bool{}
	for i, s := range played[:min(len(played), len(recorded))] {
		require.Equal(t, recorded[i].title(), s.title(), advice)
		require.False(t, seen[s.title()], "two steps are called %q", s.title())
		seen[s.title()] = true
		for _, what := range compareReplies(recorded[i].reply, s.reply) {
			found = append(found, difference{s.title(), what})
		}
	}
	require.Equal(t, len(recorded), len(played), advice)
	return found
}

// compareReplies spells out what only the second has. Of what only the first has it names the outermost item.
func compareReplies(first, second reply) (found []string) {
	var missing []string
	for _, path := range keysOf(first, second) {
		a, b := first[path], second[path]
		switch {
		case a == nil:
			found = append(found, fmt.Sprintf("%s: absent -> present%s", path, b.join(" ")))
		case b != nil:
			for _, name := range keysOf(a, b) {
				if a[name] != b[name] {
					found = append(found, fmt.Sprintf("%s.%s: %s -> %s", path, name, cmp.Or(a[name], "zero"), cmp.Or(b[name], "zero")))
				}
			}
		case !slices.ContainsFunc(missing, func(outer string) bool { return strings.HasPrefix(path, outer+".") }):
			missing, found = append(missing, path), append(found, path+": present -> absent")
		}
	}
	return found
}

func keysOf[M ~map[string]V, V any](a, b M) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// listing has the differences that are allowed, under their names in the docs.
type listing map[string]differences

func (l listing) all() (all differences) {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		all = append(all, l[name]...)
	}
	return all
}

func listedDifferences(t *testing.T) listing {
	listed := listing{}
	var name, step string
	for _, line := range linesOf(t, differencesFile) {
		switch line[0] {
		case '#':
		case '[':
			name = strings.Trim(line, "[]")
		case '\t':
			listed[name] = append(listed[name], difference{step, line[1:]})
		default:
			step = line
		}
	}
	return listed
}
