package kafkaclient

import (
	"fmt"
	"strings"
)

// Pair is a name and its value.
type Pair struct{ Name, Value string }

// Pairs is a repeatable NAME=VALUE flag, for topic settings and record headers. A value may
// hold commas and further equals signs.
type Pairs []Pair

// Set parses a flag.
func (p *Pairs) Set(text string) error {
	name, value, found := strings.Cut(text, "=")
	if !found || name == "" {
		return fmt.Errorf("write %s", p.Type())
	}
	*p = append(*p, Pair{name, value})
	return nil
}

func (p Pairs) String() string {
	texts := make([]string, len(p))
	for i, pair := range p {
		texts[i] = pair.Name + "=" + pair.Value
	}
	return strings.Join(texts, " ")
}

// Type names the flag's value in help texts.
func (Pairs) Type() string { return "NAME=VALUE" }

// Settings gives the pairs as kadm takes a new topic's settings.
func (p Pairs) Settings() map[string]*string {
	settings := make(map[string]*string, len(p))
	for _, pair := range p {
		settings[pair.Name] = &pair.Value
	}
	return settings
}
