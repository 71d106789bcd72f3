// Package units reads and prints sizes and durations as people write them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Bytes is a size. It is a flag value and a text value in configuration files.
type Bytes int64

// Binary sizes.
const (
	KiB = 1 << 10
	MiB = 1 << 20
	GiB = 1 << 30
	TiB = 1 << 40
)

var byteUnits = map[string]float64{
	"": 1, "b": 1,
	"kib": KiB, "mib": MiB, "gib": GiB, "tib": TiB,
	"ki": KiB, "mi": MiB, "gi": GiB, "ti": TiB,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
}

// ParseBytes reads "4096", "4MiB", "4 MiB", "1.5gib" or "4MB". MB is a million bytes.
func ParseBytes(text string) (Bytes, error) {
	number, unit := split(text)
	scale, known := byteUnits[strings.ToLower(unit)]
	value, err := strconv.ParseFloat(number, 64)
	if err != nil || !known {
		return 0, fmt.Errorf("%q is not a size: write a number and a unit, as in 512KiB, 4MiB or 8TB", text)
	}
	// A float would round a large whole number.
	if whole, err := strconv.ParseInt(number, 10, 64); err == nil && whole <= math.MaxInt64/int64(scale) {
		return Bytes(whole * int64(scale)), nil
	}
	if value*scale >= math.MaxInt64 {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return Bytes(math.Round(value * scale)), nil
}

// String gives the exact size in the largest binary unit that divides it.
func (b Bytes) String() string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if scale := Bytes(TiB) >> (10 * i); b != 0 && b%scale == 0 {
			return fmt.Sprintf("%d%s", int64(b/scale), unit)
		}
	}
	return fmt.Sprintf("%dB", int64(b))
}

// Rounded gives the size for people to read, as in "1.5 MiB".
func (b Bytes) Rounded() string {
	for i, unit := range []string{"TiB", "GiB", "MiB", "KiB"} {
		if scale := Bytes(TiB) >> (10 * i); b >= scale {
			return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(b)/float64(scale)), ".0") + " " + unit
		}
	}
	return fmt.Sprintf("%d B", int64(b))
}

// Set parses a flag.
func (b *Bytes) Set(text string) error {
	parsed, err := ParseBytes(text)
	if err == nil {
		*b = parsed
	}
	return err
}

// Type names the flag's value in help texts.
func (*Bytes) Type() string { return "size" }

// UnmarshalText parses a value from a file.
func (b *Bytes) UnmarshalText(text []byte) error { return b.Set(string(text)) }

// ParseDuration reads what time.ParseDuration does, with spaces allowed, and days as in "7d".
// It refuses a negative duration.
func ParseDuration(text string) (time.Duration, error) {
	compact := strings.Join(strings.Fields(text), "")
	if number, unit := split(compact); unit == "d" {
		if days, err := strconv.ParseFloat(number, 64); err == nil && days < 100_000 {
			return time.Duration(days * float64(24*time.Hour)), nil
		}
	}
	duration, err := time.ParseDuration(compact)
	if err != nil || duration < 0 {
		return 0, fmt.Errorf("%q is not a duration: write a number and a unit, as in 250ms, 10s, 2h or 7d", text)
	}
	return duration, nil
}

func split(text string) (number, unit string) {
	text = strings.TrimSpace(text)
	unit = strings.TrimLeft(text, "0123456789.")
	return text[:len(text)-len(unit)], strings.TrimSpace(unit)
}
