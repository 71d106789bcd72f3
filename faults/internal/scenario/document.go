package scenario

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
)

const (
	optionTable  = "option"
	hardwareFile = "hardware.file"
	// parameterPrefix begins the name of a parameter of the policy.
	parameterPrefix = "broker.parameters."
)

// document is a scenario's settings, sorted by what they apply to.
type document struct {
	general settings
	// shared is the hardware and the broker of every option that does not say otherwise.
	shared  settings
	options []namedSettings
}

type namedSettings struct {
	name string
	settings
}

func readDocument(source, text string, overrides []string) (*document, error) {
	all, err := parseTOML(source, text)
	if err != nil {
		return nil, err
	}
	for _, override := range overrides {
		s, err := parseOverride(override)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	d := &document{general: settings{}, shared: settings{}}
	for _, s := range all {
		if err := d.add(s); err != nil {
			return nil, err
		}
	}
	if err := d.checkOverrides(); err != nil {
		return nil, err
	}
	return d, d.includeHardware()
}

func (d *document) add(s setting) error {
	name := strings.Join(s.key, ".")
	switch {
	case s.key[0] == optionTable:
		return d.addToOption(s)
	case len(s.values) == 0 && slices.ContainsFunc(allNames(), func(known string) bool { return strings.HasPrefix(known, name+".") }):
	case len(s.values) == 0 && slices.Contains(allNames(), name):
		return s.errorf("this takes a value, not a table")
	case len(s.values) == 0:
		return s.errorf("there is no such table: use workload, hardware, broker, faults, run, goals or option")
	case slices.Contains(names(optionKeys), name) || name == hardwareFile || strings.HasPrefix(name, parameterPrefix):
		d.shared[name] = s
	case !slices.Contains(names(scenarioKeys), name):
		return s.errorf("there is no such key: the nearest is %s", nearest(name))
	case len(s.values) > 1:
		return s.errorf("only the keys of hardware and broker can be swept, since all options get the same arrivals and crashes")
	default:
		d.general[name] = s
	}
	return nil
}

func allNames() []string {
	return slices.Concat(names(scenarioKeys), names(optionKeys), []string{hardwareFile, parameterPrefix + "NAME"})
}

// nearest prefers the same key in another table to a similar key in the same one.
func nearest(name string) string {
	for _, known := range allNames() {
		if lastPart(known) == lastPart(name) {
			return known
		}
	}
	return textfile.Nearest(name, allNames())
}

func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// addToOption takes option.NAME.KEY, where KEY is one of hardware or broker without its table.
func (d *document) addToOption(s setting) error {
	if len(s.key) < 3 && len(s.values) > 0 {
		return s.errorf(`an option is a table with a name, as in [option."RAID 6"]`)
	}
	if len(s.key) == 1 {
		return nil
	}
	at := slices.IndexFunc(d.options, func(o namedSettings) bool { return o.name == s.key[1] })
	if at < 0 && s.overrides {
		return s.errorf("the scenario has no option %q", s.key[1])
	}
	if at < 0 {
		at, d.options = len(d.options), append(d.options, namedSettings{s.key[1], settings{}})
	}
	short := strings.Join(s.key[2:], ".")
	if len(s.values) == 0 && (short == "" || short == "parameters") {
		return nil
	}
	name, known := optionKeyName(short)
	if !known || len(s.values) == 0 {
		return s.errorf("an option has no such value: the nearest key is %s", textfile.Nearest(short, shortNames()))
	}
	d.options[at].settings[name] = s
	return nil
}

func optionKeyName(short string) (name string, known bool) {
	if at := slices.Index(shortNames(), short); at >= 0 {
		return optionKeys[at].name, true
	}
	if short == "crashes" {
		return "run.crashes", true
	}
	return "broker." + short, strings.HasPrefix("broker."+short, parameterPrefix)
}

func shortNames() (short []string) {
	for _, name := range names(optionKeys) {
		short = append(short, lastPart(name))
	}
	return short
}

// checkOverrides refuses one that would silently change nothing.
func (d *document) checkOverrides() error {
	for _, name := range slices.Sorted(maps.Keys(d.shared)) {
		inherits := func(o namedSettings) bool { _, own := o.settings[name]; return !own }
		if s := d.shared[name]; s.overrides && len(d.options) > 0 && !slices.ContainsFunc(d.options, inherits) {
			return s.errorf("every option sets this itself: change one with option.NAME.%s", strings.Join(s.key[1:], "."))
		}
	}
	return nil
}

// includeHardware adds the keys of hardware.file. They yield to the scenario's own, but a file
// from the command line replaces the scenario's whole table.
func (d *document) includeHardware() error {
	named, found := d.shared[hardwareFile]
	if !found {
		return nil
	}
	delete(d.shared, hardwareFile)
	if len(named.values) > 1 {
		return named.errorf("name one file")
	}
	included, err := readTOML(named.path(named.values[0]))
	if err != nil {
		return named.errorf("%w", err)
	}
	if named.overrides {
		maps.DeleteFunc(d.shared, func(name string, s setting) bool { return strings.HasPrefix(name, "hardware.") && !s.overrides })
	}
	for _, s := range included {
		name := strings.Join(s.key, ".")
		switch _, own := d.shared[name]; {
		case name == "hardware" && len(s.values) == 0 || own && s.key[0] == "hardware":
		case s.key[0] != "hardware" || len(s.values) == 0 || !slices.Contains(names(optionKeys), name):
			return s.errorf("a hardware file holds only the keys of [hardware]: the nearest is %s", nearest(name))
		default:
			d.shared[name] = s
		}
	}
	return nil
}
