package client

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

func TestFailWarnsOnlyIfNothingCanTakeThePartitions(t *testing.T) {
	for _, noRoom := range []bool{false, true} {
		var out strings.Builder
		require.NoError(t, terminal.Print(&out, risks{{fields: cluster.AtRisk{Topic: "logs", NoRoom: noRoom}}}.tables()...))
		require.Contains(t, out.String(), "logs")
		require.Equal(t, noRoom, strings.Contains(out.String(), "stay unserved"))
		require.Equal(t, !noRoom, strings.Contains(out.String(), "reopen elsewhere"))
	}
}
