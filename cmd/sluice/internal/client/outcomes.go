package client

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// subject is the kind of thing that a command acts on.
type subject string

const (
	aTopic subject = "topic"
	aGroup subject = "group"
)

var errMissing = errors.New("does not exist")

// refused says what the broker would not do, and to what. It returns nil for nil.
func (s subject) refused(name string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case s == aTopic && errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("%s %q %w: see 'sluice %s list'", s, name, errMissing, s)
	case errors.Is(err, kerr.NonEmptyGroup):
		return fmt.Errorf("group %q has members: stop its consumers first", name)
	}
	return fmt.Errorf("%s %q: %w", s, name, kafkaclient.Explain(err, message))
}

// change is one thing that a command did.
type change struct {
	Name   string `json:"name"`
	Result string `json:"result"`
}

type changes []change

func (c changes) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "RESULT")
	for _, change := range c {
		table.Row(change.Name, change.Result)
	}
	return []*terminal.Table{table}
}

// changeEach reports the names that the broker changed, and fails for the others.
func changeEach[Answer any](names []string, result string, answers map[string]Answer, refusal func(Answer) error) (report, error) {
	var done changes
	var failures []error
	for _, name := range names {
		if answer, found := answers[name]; !found {
			failures = append(failures, fmt.Errorf("the broker's answer leaves out %q", name))
		} else if err := refusal(answer); err != nil {
			failures = append(failures, err)
		} else {
			done = append(done, change{name, result})
		}
	}
	if len(done) == 0 {
		return nil, errors.Join(failures...)
	}
	return done, errors.Join(failures...)
}

// known turns Kafka's -1 for "none" into JSON's null.
func known(number int64) *int64 {
	if number < 0 {
		return nil
	}
	return &number
}

func optional(number *int64) string {
	if number == nil {
		return ""
	}
	return fmt.Sprint(*number)
}
