package flush

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// Parameters are the settings after a policy's name, as in "every:records=1000,bytes=4MiB".
// Each method returns the named value, or fallback if it is not given. A malformed value, or
// one that the policy never asks for, makes Catalog.Parse fail.
type Parameters struct {
	given []parameter
	asked []string
	err   error
}

type parameter struct{ name, value string }

func parseParameters(text string) (*Parameters, error) {
	p := new(Parameters)
	if strings.TrimSpace(text) == "" {
		return p, nil
	}
	for pair := range strings.SplitSeq(text, ",") {
		name, value, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if !found {
			return nil, fmt.Errorf("%q is not of the form name=value", pair)
		}
		if p.place(name) >= 0 {
			return nil, fmt.Errorf("%q is given twice", name)
		}
		p.given = append(p.given, parameter{name, strings.TrimSpace(value)})
	}
	return p, nil
}

// Count reads a whole number that is not negative.
func (p *Parameters) Count(name string, fallback int64) int64 {
	return read(p, name, fallback, func(text string) (int64, error) {
		count, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return 0, fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		return int64(count), nil
	})
}

// Fraction reads a number above 0 and at most 1.
func (p *Parameters) Fraction(name string, fallback float64) float64 {
	return read(p, name, fallback, func(text string) (float64, error) {
		if fraction, err := strconv.ParseFloat(text, 64); err == nil && fraction > 0 && fraction <= 1 {
			return fraction, nil
		}
		return 0, fmt.Errorf("%q is not a number above 0 and at most 1", text)
	})
}

// Bytes reads a size such as 4MiB.
func (p *Parameters) Bytes(name string, fallback int64) int64 {
	return int64(read(p, name, units.Bytes(fallback), units.ParseBytes))
}

// Duration reads a time such as 250ms.
func (p *Parameters) Duration(name string, fallback time.Duration) time.Duration {
	return read(p, name, fallback, units.ParseDuration)
}

func read[V ~int64 | float64](p *Parameters, name string, fallback V, parse func(string) (V, error)) V {
	p.asked = append(p.asked, name)
	at := p.place(name)
	if at < 0 {
		return fallback
	}
	value, err := parse(p.given[at].value)
	if err != nil {
		if p.err == nil {
			p.err = fmt.Errorf("%s: %w", name, err)
		}
		return fallback
	}
	return value
}

func (p *Parameters) takeIf(name, value string) bool {
	found := slices.Contains(p.given, parameter{name, value})
	if found {
		p.asked = append(p.asked, name)
	}
	return found
}

func (p *Parameters) place(name string) int {
	return slices.IndexFunc(p.given, func(given parameter) bool { return given.name == name })
}

func (p *Parameters) finish() error {
	for _, given := range p.given {
		switch {
		case len(p.asked) == 0:
			return fmt.Errorf("%q is not a parameter: there are none", given.name)
		case !slices.Contains(p.asked, given.name):
			return fmt.Errorf("%q is not a parameter: use %s", given.name, strings.Join(p.asked, ", "))
		}
	}
	return p.err
}
