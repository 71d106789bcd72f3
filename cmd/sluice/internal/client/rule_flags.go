package client

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/units"
)

const unlimitedRate = "unlimited"

func addRuleFlags(flags *pflag.FlagSet, rule *cluster.Rule) {
	// An empty name, as from an unset shell variable, would turn the rule on everybody.
	name := func(flag, usage string, into *string) {
		flags.Func(flag, usage, func(text string) error {
			if *into = text; text == "" {
				return errors.New("give a name, or leave the flag out")
			}
			return nil
		})
	}
	limit := func(flag, usage string, into **int64, parse func(string) (int64, error)) {
		flags.Func(flag, usage, func(text string) error {
			value, err := parse(text)
			*into = &value
			return err
		})
	}
	name("group", "only the readers of this `GROUP`", &rule.Group)
	name("principal", "only this `PRINCIPAL`, as in User:alice", &rule.Principal)
	name("client-id", "only clients with this `ID`", &rule.ClientID)
	name("topic", "only this `TOPIC` or view", &rule.Topic)
	flags.Func("during", "only in this daily `WINDOW`, as in 08:00-20:00 or 22:00-06:00 (repeatable)", func(text string) error {
		rule.During = append(rule.During, cluster.Window{})
		return rule.During[len(rule.During)-1].UnmarshalText([]byte(text))
	})
	flags.StringVar(&rule.Zone, "zone", "", "the time `ZONE` of the windows, as in Asia/Shanghai (default UTC)")

	limit("read-rate", "the `SIZE` that may be read each second, 0 for nothing, or unlimited", &rule.ReadRate, parseByteRate)
	flags.Int64Var(&rule.AboveLag, "above-lag", 0, "apply the read rate only to partitions that are more than so many `RECORDS` behind")
	limit("write-rate", "the `SIZE` that may be written each second, or unlimited", &rule.WriteRate, parseByteRate)
	flags.BoolVar(&rule.Each, "each", false, "give each client the rates to itself")
	limit("pause", "the least `DURATION` between two fetches of a topic", &rule.PauseMillis, parsePause)
	limit("view-pause", "the least `DURATION` between two fetches of a view", &rule.ViewPauseMillis, parsePause)
	flags.Func("backoff", "`COUNT=DURATION`: pause for so long after so many empty fetches in a row (repeatable)", func(text string) error {
		step, err := parseBackoff(text)
		rule.Backoff = append(rule.Backoff, step)
		return err
	})
	limit("cold-lag", "the `SIZE` that replaces the brokers' --cold-lag", &rule.ColdLagBytes, func(text string) (int64, error) {
		size, err := units.ParseBytes(text)
		return int64(size), err
	})
}

func parseByteRate(text string) (int64, error) {
	if text == unlimitedRate {
		return cluster.Unlimited, nil
	}
	size, err := units.ParseBytes(strings.TrimSuffix(text, "/s"))
	return int64(size), err
}

func parsePause(text string) (millis int64, err error) {
	pause, err := units.ParseDuration(text)
	if err == nil && pause%time.Millisecond != 0 {
		err = errors.New("give whole milliseconds")
	}
	return pause.Milliseconds(), err
}

func parseBackoff(text string) (step cluster.Backoff, err error) {
	count, pause, paired := strings.Cut(text, "=")
	if step.Empty, err = strconv.Atoi(count); err != nil || !paired {
		return step, errors.New("write a count of empty fetches and a pause, as in 3=500ms")
	}
	step.PauseMillis, err = parsePause(pause)
	return step, err
}
