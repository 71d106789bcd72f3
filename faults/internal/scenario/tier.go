package scenario

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	tierLevel       = "tier"
	tierIntervalKey = "broker.tier_interval"
	// uploadLead is time enough for a sync and the two puts that follow it.
	uploadLead = time.Second
)

// Tier is a remote object store behind an option's array.
type Tier struct {
	// Interval is zero for an option that has no tier.
	Interval time.Duration
	// Latency is the mean time of a request apart from its bytes, and BytesPerSecond the speed of each.
	Latency        time.Duration
	BytesPerSecond int64
}

// Exists reports whether the option has a tier.
func (t Tier) Exists() bool { return t.Interval > 0 }

// Stretch fits a run to the cycle of uploads: a whole one passes in the warm-up, and the window and
// the measurement are whole numbers of them. Otherwise figures would depend on where in it they fall.
func (t Tier) Stretch(run Run) Run {
	if t.Exists() {
		cycles := func(length time.Duration) time.Duration { return (length + t.Interval - 1) / t.Interval * t.Interval }
		run.Warmup, run.Window, run.Measure = max(run.Warmup, uploadLead)+t.Interval, cycles(run.Window), cycles(run.Measure)
	}
	return run
}

func isNone(text string) bool {
	_, err := choice(map[string]bool{"none": true})(text)
	return err == nil
}

func tierInterval(text string) (time.Duration, error) {
	if isNone(text) {
		return 0, nil
	}
	interval, err := duration(10*time.Millisecond, 10*time.Minute)(text)
	if err != nil {
		return 0, fmt.Errorf(`%w (for no tier, write "none")`, err)
	}
	return interval, nil
}

func (s *Scenario) checkTier(o Option, given settings) error {
	if o.Tier.Exists() {
		run := o.Tier.Stretch(s.Run)
		err := s.checkLength(run.Warmup+max(run.Window, run.Measure), "tier_interval")
		if err != nil {
			return given[tierIntervalKey].errorf("%w", err)
		}
		return nil
	}
	mistake := errors.New(`the level tier needs a tier: give the option a tier_interval, as in "10s"`)
	switch tierLevel {
	case o.Durability:
		return given["broker.durability"].errorf("%w", mistake)
	case o.Visibility:
		return given["broker.visibility"].errorf("%w", mistake)
	}
	return nil
}

// checkStoreIsUsed refuses a description of the object store that would silently change nothing.
func checkStoreIsUsed(given settings, options []Option) error {
	unused, found := given.first("broker.tier_latency", "broker.tier_bandwidth")
	if found && !slices.ContainsFunc(options, func(o Option) bool { return o.Tier.Exists() }) {
		return unused.errorf("this applies to a tier, and tier_interval gives none")
	}
	return nil
}
