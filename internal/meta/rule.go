package meta

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// Unlimited is the rate of a rule that exempts its clients from less specific rules.
const Unlimited = -1

// FlowNameBytesMax bounds each name in a rule or a control, and each part of a Client.
const FlowNameBytesMax = 255

const (
	windowsMax, backoffsMax = 8, 8
	pauseMax                = 5 * time.Minute
)

var ruleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// Rule limits how fast some clients read or write. A limit that is nil is left to other rules.
type Rule struct {
	Name string `json:"name"`

	// The rule applies where all of these that are set match. With none it is a default.
	Group     string `json:"group,omitempty"`
	Principal string `json:"principal,omitempty"`
	ClientID  string `json:"client_id,omitempty"`
	Topic     string `json:"topic,omitempty"`
	// During is the times of day in Zone at which it applies. Without any it always does.
	During []Window `json:"during,omitempty"`
	Zone   string   `json:"zone,omitempty"`

	// ReadRate is in bytes a second, or Unlimited. It applies to the partitions in which a reader is
	// more than AboveLag records behind.
	ReadRate  *int64 `json:"read_rate,omitempty"`
	AboveLag  int64  `json:"above_lag,omitempty"`
	WriteRate *int64 `json:"write_rate,omitempty"`
	// Each gives every client the rates to itself. Otherwise they share them, except under a default.
	Each bool `json:"each,omitempty"`

	// PauseMillis lies between two fetches of a topic, and ViewPauseMillis between two of a view.
	PauseMillis     *int64 `json:"pause_ms,omitempty"`
	ViewPauseMillis *int64 `json:"view_pause_ms,omitempty"`
	// Backoff is in rising order of Empty. The highest step reached counts.
	Backoff []Backoff `json:"backoff,omitempty"`
	// ColdLagBytes replaces the brokers' own lag for cold reads.
	ColdLagBytes *int64 `json:"cold_lag_bytes,omitempty"`
}

// Backoff is the pause that follows a run of empty fetches.
type Backoff struct {
	Empty       int   `json:"empty"`
	PauseMillis int64 `json:"pause_ms"`
}

// PerClient reports whether each client has the rule's rates to itself.
func (r *Rule) PerClient() bool {
	return r.Each || r.Group == "" && r.Principal == "" && r.ClientID == "" && r.Topic == ""
}

// Check says what is wrong with a rule, whatever the state.
func (r *Rule) Check() error {
	switch {
	case !ruleName.MatchString(r.Name):
		return errors.New("a rule's name is up to 64 letters, digits, dots, dashes and underscores, and begins with a letter or a digit")
	case r.ReadRate == nil && r.WriteRate == nil && r.PauseMillis == nil && r.ViewPauseMillis == nil && len(r.Backoff) == 0 && r.ColdLagBytes == nil:
		return errors.New("the rule limits nothing: give it a rate, a pause, a back-off or a cold lag")
	case r.Principal != "" && !strings.HasPrefix(r.Principal, "User:"):
		return fmt.Errorf("no client has the principal %.40q: write it as in User:alice", r.Principal)
	case r.Principal == "User:*":
		return errors.New("a rule matches names exactly: for everybody, leave the principal out")
	case len(r.During) > windowsMax:
		return fmt.Errorf("a rule has at most %d windows", windowsMax)
	case len(r.During) == 0 && r.Zone != "":
		return errors.New("a time zone needs a window: give the times of day at which the rule applies")
	case r.ColdLagBytes != nil && *r.ColdLagBytes < 0:
		return errors.New("the cold lag cannot be negative")
	}
	for _, window := range r.During {
		if err := window.check(); err != nil {
			return err
		}
	}
	return errors.Join(checkFlowNames(r.Group, r.Principal, r.ClientID, r.Topic, r.Zone), r.checkRates(), r.checkPauses())
}

func (r *Rule) checkRates() error {
	switch {
	case r.ReadRate != nil && *r.ReadRate < Unlimited || r.WriteRate != nil && *r.WriteRate < Unlimited || r.AboveLag < 0:
		return errors.New("a rate or a lag cannot be negative, except that the rate -1 is unlimited")
	case r.AboveLag > 0 && r.ReadRate == nil:
		return errors.New("a lag needs a read rate to apply above it")
	case r.Each && r.ReadRate == nil && r.WriteRate == nil:
		return errors.New("the rule has no rate to give to each client")
	case r.WriteRate != nil && *r.WriteRate == 0:
		return errors.New("a write rate cannot be zero: to stop producers, close the topic to publishing")
	case r.WriteRate != nil && r.Group != "":
		return errors.New("producers are in no group: give a write rate to a principal, a client id or a topic")
	}
	return nil
}

func (r *Rule) checkPauses() error {
	if len(r.Backoff) > backoffsMax {
		return fmt.Errorf("a back-off has at most %d steps", backoffsMax)
	}
	pauses, last := []*int64{r.PauseMillis, r.ViewPauseMillis}, 0
	for _, step := range r.Backoff {
		if step.Empty <= last {
			return errors.New("the steps of a back-off need rising counts of empty fetches, from 1 up")
		}
		pauses, last = append(pauses, &step.PauseMillis), step.Empty
	}
	for _, pause := range pauses {
		if pause != nil && (*pause < 0 || *pause > pauseMax.Milliseconds()) {
			return fmt.Errorf("a pause is from 0 to %s, not %d ms", pauseMax, *pause)
		}
	}
	return nil
}

func checkFlowNames(names ...string) error {
	for _, name := range names {
		if len(name) > FlowNameBytesMax || !utf8.ValidString(name) {
			return fmt.Errorf("the name %.40q is not UTF-8 of at most %d bytes", name, FlowNameBytesMax)
		}
	}
	return nil
}
