package conformance

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

var differenceRow = regexp.MustCompile(`(?m)^\| \*([a-z -]+)\* \|`)

func TestTheDocsExplainEachListedDifferenceAndNoOther(t *testing.T) {
	page, err := os.ReadFile("../../../docs/compatibility.md")
	require.NoError(t, err)
	var explained []string
	for _, row := range differenceRow.FindAllSubmatch(page, -1) {
		explained = append(explained, string(row[1]))
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(listedDifferences(t))), explained)
}
