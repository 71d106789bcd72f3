package setting

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/promise"
)

func TestTopicSettingsAreAsPromised(t *testing.T) {
	var lines []string
	for _, definition := range definitions {
		lines = append(lines, definition.Name+" "+strings.ToLower(definition.Type.String()))
	}
	promise.Keep(t, "../../../docs/promises/topic-settings.txt", lines)
}
