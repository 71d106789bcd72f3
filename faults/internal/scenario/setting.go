package scenario

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/sluice/sluice/internal/textfile"
)

// setting is one key with its value, and where it was given.
type setting struct {
	key toml.Key
	// values has more than one element in a sweep.
	values []string
	// origin is a file and a line, or the flag.
	origin string
	// folder is what a relative path in the value starts from.
	folder string
	// overrides means that it came from the command line.
	overrides bool
}

func (s setting) errorf(format string, values ...any) error {
	return fmt.Errorf("%s: %s: %w", s.origin, s.key, fmt.Errorf(format, values...))
}

func (s setting) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(s.folder, name)
}

// settings holds settings by the full names of their keys, such as "broker.policy".
type settings map[string]setting

func (s settings) first(names ...string) (setting, bool) {
	for _, name := range names {
		if found, given := s[name]; given {
			return found, true
		}
	}
	return setting{}, false
}

// blame puts a mistake of several keys at the first of them that was given.
func (s settings) blame(source string, mistake error, names ...string) error {
	if culprit, found := s.first(names...); found {
		return culprit.errorf("%w", mistake)
	}
	return fmt.Errorf("%s: %w", source, mistake)
}

// parseTOML lists the values of a file in order. An empty table is a setting with no values.
func parseTOML(path, text string) ([]setting, error) {
	var root map[string]toml.Primitive
	layout, err := toml.Decode(text, &root)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, syntaxError(path, text, syntax)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var all []setting
	for _, key := range layout.Keys() {
		value := lookUp(&layout, root, key)
		// The library tells a value's line only in an error, so fileValue always returns one.
		var found fileValue
		place, _ := errors.AsType[toml.ParseError](layout.PrimitiveDecode(value, &found))
		s := setting{key: key, values: found.texts, origin: fmt.Sprintf("%s, line %d", path, place.Position.Line), folder: filepath.Dir(path)}
		if found.mistake != nil {
			return nil, s.errorf("%w", found.mistake)
		}
		all = append(all, s)
	}
	return all, nil
}

func syntaxError(path, text string, syntax toml.ParseError) error {
	message := syntax.Message
	if lines := strings.Split(text, "\n"); syntax.Position.Line >= 1 && syntax.Position.Line <= len(lines) {
		line := strings.TrimSpace(lines[syntax.Position.Line-1])
		message = fmt.Sprintf("%.80s: %s", line, message)
		if strings.Contains(line, "=") && !strings.Contains(line, `"`) {
			message += ` (a word, or a number with a unit, goes in straight quotes, as in "4MiB")`
		}
	}
	return fmt.Errorf("%s, line %d: %s", path, syntax.Position.Line, message)
}

func lookUp(layout *toml.MetaData, table map[string]toml.Primitive, key toml.Key) toml.Primitive {
	for _, part := range key[:len(key)-1] {
		var inner map[string]toml.Primitive
		_ = layout.PrimitiveDecode(table[part], &inner) // Anything but a table was refused at its own key.
		table = inner
	}
	return table[key[len(key)-1]]
}

// fileValue is a TOML value as text.
type fileValue struct {
	texts   []string
	mistake error
}

func (v *fileValue) UnmarshalTOML(value any) error {
	switch value := value.(type) {
	case map[string]any:
	case []map[string]any:
		v.mistake = errors.New(`write single brackets, and give each option a name, as in [option."RAID 6"]`)
	case []any:
		if len(value) == 0 {
			v.mistake = errors.New("the list is empty")
		}
		for _, item := range value {
			v.add(item)
		}
	default:
		v.add(value)
	}
	return errors.ErrUnsupported
}

func (v *fileValue) add(value any) {
	switch value := value.(type) {
	case float64:
		format := byte('g')
		if value == math.Trunc(value) && math.Abs(value) < 1e18 {
			format = 'f'
		}
		v.texts = append(v.texts, strconv.FormatFloat(value, format, -1, 64))
	case string, int64, bool:
		v.texts = append(v.texts, fmt.Sprint(value))
	default:
		v.mistake = errors.New("write a number, true, false, text in quotes, or a list of those")
	}
}

// parseOverride reads table.key=value. The value needs no quotes, and may be a list in brackets.
func parseOverride(text string) (setting, error) {
	name, value, found := strings.Cut(text, "=")
	keys, err := parseTOML("", name+"=0")
	if !found || err != nil || len(keys) != 1 {
		return setting{}, fmt.Errorf("--set %q: write table.key=value, as in run.crashes=20", text)
	}
	s := setting{key: keys[0].key, values: []string{strings.TrimSpace(value)}, origin: "--set", overrides: true}
	if parsed, err := parseTOML("", "value="+value); err == nil && len(parsed) == 1 && len(parsed[0].values) > 0 {
		s.values = parsed[0].values
	} else if strings.HasPrefix(s.values[0], "[") {
		return setting{}, s.errorf(`%s is not a list such as [1, 2] or ["a", "b"]`, value)
	}
	return s, nil
}

func readTOML(path string) ([]setting, error) {
	text, err := textfile.ReadTOML(path)
	if err != nil {
		return nil, err
	}
	return parseTOML(path, text)
}
