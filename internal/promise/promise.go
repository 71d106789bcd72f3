// Package promise holds tests to the records in docs/promises, which list what is kept for good,
// and to samples of what earlier releases stored.
//
// A record has one promise on each line, after comments that begin with "#". With -update a test
// adds the lines that are new. Nothing takes a line away.
package promise

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add what is new to the records in docs/promises")

// Updating reports whether -update was given, for a test that writes a file of its own beside the records.
func Updating() bool { return *update }

// Keep fails the test unless the record at path lists exactly these lines.
func Keep(t *testing.T, path string, lines []string) {
	t.Helper()
	require.NotEmpty(t, lines)
	complaints, err := compare(path, lines, *update)
	require.NoError(t, err)
	for _, complaint := range complaints {
		t.Error(complaint)
	}
}

func compare(path string, lines []string, update bool) (complaints []string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var comments, recorded []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
			comments = append(comments, line)
		} else if line != "" {
			recorded = append(recorded, line)
		}
	}
	name, gone, added := filepath.Base(path), without(recorded, lines), without(lines, recorded)
	if len(gone) > 0 {
		complaints = append(complaints, fmt.Sprintf("REMOVED OR CHANGED, which breaks a promise of %s. Bring it back:\n- %s", name, strings.Join(gone, "\n- ")))
	}
	switch {
	case len(added) == 0:
	case update:
		all := slices.Concat(comments, slices.Sorted(slices.Values(slices.Concat(recorded, added))))
		err = os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644)
	default:
		complaints = append(complaints, fmt.Sprintf("ADDED, which breaks nothing. If it is to be kept for good, run this test with -update to enter it in %s:\n+ %s",
			name, strings.Join(added, "\n+ ")))
	}
	return complaints, err
}

func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}
