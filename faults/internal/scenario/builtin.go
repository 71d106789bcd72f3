package scenario

import (
	"embed"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/assert"
)

//go:embed builtin/*.toml
var builtins embed.FS

// BuiltinNames lists the built-in scenarios in order.
func BuiltinNames() (names []string) {
	files, err := builtins.ReadDir("builtin")
	assert.NoError(err, "the built-in scenarios are embedded")
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".toml"))
	}
	return names
}

// Builtin returns the text of a built-in scenario.
func Builtin(name string) (string, error) {
	text, err := builtins.ReadFile("builtin/" + name + ".toml")
	if err != nil {
		return "", fmt.Errorf("%q is not a built-in scenario: use %s", name, strings.Join(BuiltinNames(), ", "))
	}
	return string(text), nil
}
