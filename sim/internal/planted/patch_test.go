package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPlantedBugStillApplies(t *testing.T) {
	bugs, err := loadBugs()
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(bugs), 12)
	for _, b := range bugs {
		require.NotEmpty(t, b.edits, b.name)
		_, err := b.writeOverlay("../../..", t.TempDir())
		require.NoError(t, err, b.name)
	}
}

func TestAHunkThatNoLongerMatchesIsRefused(t *testing.T) {
	_, err := parse("stale", "Does nothing.\n--- main.go\n-no such line\n+another\n").writeOverlay(".", t.TempDir())
	require.ErrorContains(t, err, "matches 0 places")
}
