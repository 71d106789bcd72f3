package conformance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A chapter's recording has each step's name on a line, and under it a line for each item: its path
// and its fields, each after a tab.
const recordings = "testdata/kafka"

type step struct {
	chapter, name string
	reply         reply
}

func (s step) title() string { return s.chapter + ": " + s.name }

type transcript []step

func (steps transcript) last() string {
	if len(steps) == 0 {
		return "the start"
	}
	return steps[len(steps)-1].title()
}

func (steps transcript) has(kind string) bool {
	return slices.ContainsFunc(steps, func(s step) bool { return strings.HasSuffix(s.name, "("+kind+")") })
}

func (fields item) join(separator string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text += separator + name + "=" + fields[name]
	}
	return text
}

func record(t *testing.T, played transcript) {
	files := map[string][]byte{}
	for _, s := range played {
		text := fmt.Appendln(files[s.chapter], s.name)
		for _, path := range slices.Sorted(maps.Keys(s.reply)) {
			text = fmt.Appendf(text, "\t%s%s\n", path, s.reply[path].join("\t"))
		}
		files[s.chapter] = text
	}
	require.NoError(t, os.RemoveAll(recordings))
	require.NoError(t, os.Mkdir(recordings, 0o755))
	for chapter, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(recordings, chapter+".txt"), text, 0o644))
	}
}

func recording(t *testing.T) (steps transcript) {
	for _, c := range slices.Concat(openChapters, guardedChapters) {
		for _, line := range linesOf(t, filepath.Join(recordings, c.name+".txt")) {
			columns := strings.Split(line, "\t")
			if columns[0] != "" {
				steps = append(steps, step{c.name, line, reply{}})
				continue
			}
			fields := item{}
			for _, column := range columns[2:] {
				name, value, _ := strings.Cut(column, "=")
				fields[name] = value
			}
			steps[len(steps)-1].reply[columns[1]] = fields
		}
	}
	return steps
}

// linesOf leaves out those that are empty.
func linesOf(t *testing.T, path string) []string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })
}
