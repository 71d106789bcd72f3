package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

// parser reads one kind of value.
type parser[V any] func(text string) (V, error)

func plain(text string) (string, error) { return strings.TrimSpace(text), nil }

var boolean = choice(map[string]bool{"true": true, "false": false})

// choice ignores case and spaces, so that "RAID 6" is raid6.
func choice[V any](choices map[string]V) parser[V] {
	return func(text string) (V, error) {
		value, known := choices[strings.ToLower(strings.Join(strings.Fields(text), ""))]
		if !known {
			return value, fmt.Errorf("%q is not one of %s", text, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
		}
		return value, nil
	}
}

func optional[V any](parse parser[V]) parser[*V] {
	return func(text string) (*V, error) {
		value, err := parse(text)
		return &value, err
	}
}

func number(least, most float64) parser[float64] {
	return func(text string) (float64, error) {
		if value, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil && value >= least && value <= most {
			return value, nil
		}
		return 0, fmt.Errorf("%q is not a plain number from %g to %g", text, least, most)
	}
}

func whole[N int | uint64](least, most N) parser[N] {
	return func(text string) (N, error) {
		if value, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63); err == nil && N(value) >= least && N(value) <= most {
			return N(value), nil
		}
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
}

// share reads 0.015 or "1.5%".
func share(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	value, err := number(0, 100)(digits)
	if isPercent {
		value /= 100
	}
	if err != nil || value >= 1 {
		return 0, fmt.Errorf(`%q is not a share below 1: write 0.015 or "1.5%%"`, text)
	}
	return value, nil
}

func duration(least, most time.Duration) parser[time.Duration] {
	return func(text string) (time.Duration, error) {
		value, err := units.ParseDuration(text)
		if err == nil && (value < least || value > most) {
			err = fmt.Errorf("%s is not between %s and %s", text, least, most)
		}
		return value, err
	}
}

func size[N int | int64](least, most units.Bytes) parser[N] {
	return func(text string) (N, error) {
		value, err := units.ParseBytes(text)
		if err == nil && (value < least || value > most) {
			err = fmt.Errorf("%s is not between %s and %s", text, least, most)
		}
		return N(value), err
	}
}

func blocks(least, most units.Bytes) parser[int64] {
	return func(text string) (int64, error) {
		value, err := size[int64](least, most)(text)
		if err == nil && value%env.BlockBytes != 0 {
			err = fmt.Errorf("%s is not a whole number of 4KiB blocks: the next is %s", text, units.Bytes(env.RoundUp(value)))
		}
		return value, err
	}
}

func bandwidth(text string) (int64, error) {
	amount := strings.TrimSuffix(strings.TrimSpace(text), "/s")
	value, err := size[int64](10*units.KiB, units.TiB)(amount)
	// Mb/s is megabits, which a reader of sizes would take for megabytes.
	if isBits := strings.HasSuffix(amount, "b") && amount != strings.ToLower(amount); err != nil || isBits {
		return 0, fmt.Errorf(`%q is not a bandwidth in bytes, such as "190MB/s"`, text)
	}
	return value, nil
}
