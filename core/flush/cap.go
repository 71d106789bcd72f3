package flush

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/units"
)

// Cap bounds a store's exposure: what it has acknowledged or shown but not yet synced.
// At any of the three limits, acks and visibility wait for a sync.
type Cap struct {
	Records int64
	Bytes   int64
	Age     time.Duration
}

const unlimited = "unlimited"

// DefaultCap is the cap of a store that is given no other.
func DefaultCap() Cap { return Cap{Records: 100_000, Bytes: 16 * units.MiB, Age: time.Second} }

// NoCap has every limit so high that it is never reached.
func NoCap() Cap {
	return Cap{Records: math.MaxInt64 / 4, Bytes: math.MaxInt64 / 4, Age: math.MaxInt64 / 4}
}

// With returns c changed by text such as "records=1000,bytes=4MiB,age=1s". Any of the three
// may be left out. The word "unlimited" lifts one limit or, alone, all of them.
func (c Cap) With(text string) (Cap, error) {
	if text == unlimited {
		return NoCap(), nil
	}
	parameters, err := parseParameters(text)
	if err != nil {
		return c, err
	}
	c.Records = limit(parameters, "records", c.Records, NoCap().Records, parameters.Count)
	c.Bytes = limit(parameters, "bytes", c.Bytes, NoCap().Bytes, parameters.Bytes)
	c.Age = limit(parameters, "age", c.Age, NoCap().Age, parameters.Duration)
	return c, parameters.finish()
}

func limit[N ~int64](p *Parameters, name string, current, lifted N, read func(string, N) N) N {
	if p.takeIf(name, unlimited) {
		return lifted
	}
	return min(read(name, current), lifted)
}

func (c Cap) String() string {
	records, bytes, age := strconv.FormatInt(c.Records, 10), units.Bytes(c.Bytes).String(), c.Age.String()
	if c.Records >= NoCap().Records {
		records = unlimited
	}
	if c.Bytes >= NoCap().Bytes {
		bytes = unlimited
	}
	if c.Age >= NoCap().Age {
		age = unlimited
	}
	return fmt.Sprintf("records=%s,bytes=%s,age=%s", records, bytes, age)
}

// Degraded is the cap while the array is degraded: a quarter of each limit that is not lifted.
// A power cut then tears the stripes that are being written, so less should be at stake.
func (c Cap) Degraded() Cap {
	lifted := NoCap()
	return Cap{quarter(c.Records, lifted.Records), quarter(c.Bytes, lifted.Bytes), quarter(c.Age, lifted.Age)}
}

func quarter[N ~int64](limit, lifted N) N {
	if limit >= lifted {
		return limit
	}
	return limit / 4
}
