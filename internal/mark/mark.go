// Package mark reads how people name a place in a partition.
package mark

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// Kind says what a Position's Number is.
type Kind int

// The kinds.
const (
	// AtOffset is an offset, or the start if that is later.
	AtOffset Kind = iota
	// BeforeEnd is a count of offsets.
	BeforeEnd
	// AtTime is milliseconds since 1970, and never negative: to Kafka that means the start or the end.
	AtTime
)

// Position is a place in any partition. The zero value is the start.
type Position struct {
	Kind   Kind
	Number int64
}

// Parse counts an age back from now.
func Parse(text string, now time.Time) (Position, error) {
	number, notNumber := strconv.ParseInt(text, 10, 64)
	moment, notTime := time.Parse(time.RFC3339, text)
	age, notAge := units.ParseDuration(text)
	switch {
	case text == "start":
		return Position{AtOffset, 0}, nil
	case text == "end":
		return Position{BeforeEnd, 0}, nil
	case notNumber == nil && strings.HasPrefix(text, "-") && -number >= 0:
		return Position{BeforeEnd, -number}, nil
	case notNumber == nil && number >= 0:
		return Position{AtOffset, number}, nil
	case notTime == nil:
		return Position{AtTime, max(0, moment.UnixMilli())}, nil
	case notAge == nil:
		return Position{AtTime, max(0, now.Add(-age).UnixMilli())}, nil
	}
	return Position{}, errors.New("write start, end, an offset, -COUNT, a time like 2026-03-01T12:00:00Z or an age like 2h")
}
