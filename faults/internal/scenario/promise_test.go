package scenario

import (
	"testing"

	"github.com/sluice/sluice/internal/promise"
)

func TestKeysAreAsPromised(t *testing.T) {
	promise.Keep(t, "../../../docs/promises/scenario.txt", allNames())
}
