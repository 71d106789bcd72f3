package client

import (
	"testing"

	"github.com/stretchr/testify/require"
)

var logs = partitionID{"logs", 0}

func between(offset, end int64, follow bool) *progress {
	return newProgress([]place{{span{logs, 0, end}, offset}}, follow)
}

func TestReadingEndsWithTheLastRecordBeforeTheEnd(t *testing.T) {
	p := between(78, 1001, false)
	require.True(t, p.admit(logs, 78))
	require.True(t, p.admit(logs, 79))
	require.False(t, p.finished())
	require.True(t, p.admit(logs, 1000))
	require.True(t, p.finished())
}

func TestAStartInsideAGapAtTheEndHasNothingToRead(t *testing.T) {
	require.True(t, between(500, 80, false).finished())
}

func TestARecordBeyondTheEndFinishesReadingAndIsNotWanted(t *testing.T) {
	p := between(0, 100, false)
	require.True(t, p.admit(logs, 79))
	require.False(t, p.admit(logs, 1000))
	require.True(t, p.finished())
}

func TestALogCutShortByACrashEndsSooner(t *testing.T) {
	p := between(0, 100, false)
	require.True(t, p.admit(logs, 79))
	require.False(t, p.narrow(logs, 0, 5000), "a log that grew is not chased")
	require.True(t, p.narrow(logs, 0, 80))
	require.True(t, p.finished())
}

func TestRecordsThatExpiredAreNotAwaited(t *testing.T) {
	p := between(0, 100, false)
	p.narrow(logs, 100, 100)
	require.True(t, p.finished())
}

func TestFollowingWaitsForTheOffsetThatWasAskedFor(t *testing.T) {
	p := between(90, 80, true)
	p.narrow(logs, 0, 80)
	require.False(t, p.admit(logs, 89))
	require.True(t, p.admit(logs, 90))
	require.False(t, p.finished())
}
