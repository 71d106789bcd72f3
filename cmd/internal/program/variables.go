package program

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

// VariableOf names the variable that stands in for a flag.
func VariableOf(flag string) string {
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadVariable sets a flag that was not given from its SLUICE_ variable, if that is set. A list
// has commas between its values.
func ReadVariable(flag *pflag.Flag) error {
	name := VariableOf(flag.Name)
	text := os.Getenv(name)
	if text == "" || flag.Changed {
		return nil
	}
	values := []string{text}
	if _, list := flag.Value.(pflag.SliceValue); list {
		values = strings.Split(text, ",")
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	flag.Changed = true
	return nil
}
