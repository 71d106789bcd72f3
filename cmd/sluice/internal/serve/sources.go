package serve

import (
	"errors"
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/textfile"
)

// readVariables sets each flag that was not given from its SLUICE_ variable, if that is set.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if err == nil {
			err = program.ReadVariable(flag)
		}
	})
	return err
}

// readFile sets each flag that is still open from the key of the same name.
func readFile(flags *pflag.FlagSet, path string) error {
	text, err := textfile.ReadTOML(path)
	if err != nil {
		return err
	}
	var entries map[string]fileValue
	layout, err := toml.Decode(text, &entries)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return fmt.Errorf("%s, line %d: %s", path, syntax.Position.Line, syntax.Message)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	seen := map[*pflag.Flag]bool{}
	for _, key := range layout.Keys() {
		flag := flags.Lookup(strings.ReplaceAll(key.String(), "_", "-"))
		switch {
		case flag == nil || flag.Name == configFlag || flag.Name == "help":
			return fmt.Errorf("%s: %q is not a setting: the nearest is %s", path, key.String(), textfile.Nearest(key.String(), keys(flags)))
		case seen[flag]:
			return fmt.Errorf("%s: %s is given twice", path, flag.Name)
		case !flag.Changed:
			if err := set(flag, entries[key[0]]); err != nil {
				return fmt.Errorf("%s: %s: %w", path, key, err)
			}
		}
		seen[flag] = true
	}
	return nil
}

// fileValue is a TOML value as the texts that a flag would be given.
type fileValue []string

func (v *fileValue) UnmarshalTOML(value any) error {
	switch value := value.(type) {
	case map[string]any:
		return errors.New("settings are plain keys, and there are no tables")
	case []any:
		for _, item := range value {
			if err := v.UnmarshalTOML(item); err != nil {
				return err
			}
		}
	default:
		*v = append(*v, fmt.Sprint(value))
	}
	return nil
}

func set(flag *pflag.Flag, values []string) error {
	switch flag.Value.(type) {
	case *cluster.Roles, *cluster.Masters, *core.Listeners: // These are lists with commas between.
		values = []string{strings.Join(values, ",")}
	}
	if len(values) == 0 || len(values) > 1 && !isList(flag) {
		return fmt.Errorf("it has %d values", len(values))
	}
	for _, value := range values {
		if err := flag.Value.Set(value); err != nil {
			return err
		}
	}
	flag.Changed = true
	return nil
}

func isList(flag *pflag.Flag) bool {
	_, list := flag.Value.(pflag.SliceValue)
	return list
}

func keys(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != configFlag && flag.Name != "help" {
			names = append(names, flag.Name)
		}
	})
	return names
}
