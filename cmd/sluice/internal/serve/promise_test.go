package serve

import (
	"testing"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/promise"
)

func TestSettingsAreAsPromised(t *testing.T) {
	var lines []string
	for _, key := range keys(Command().Flags()) {
		lines = append(lines, key+" "+program.VariableOf(key))
	}
	promise.Keep(t, "../../../../docs/promises/settings.txt", lines)
}
