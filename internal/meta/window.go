package meta

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
)

const (
	minutesPerDay = 24 * 60
	// zoneYears is how far ahead a zone's changes are stored.
	zoneYears = 30
)

// Window is the minutes of the day from From up to To. It crosses midnight if To is the smaller.
// As text it is "22:00-06:30".
type Window struct{ From, To int }

func (w Window) String() string {
	return fmt.Sprintf("%02d:%02d-%02d:%02d", w.From/60, w.From%60, w.To/60, w.To%60)
}

// MarshalText is part of encoding.TextMarshaler.
func (w Window) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText is part of encoding.TextUnmarshaler.
func (w *Window) UnmarshalText(text []byte) error {
	from, to, _ := strings.Cut(string(text), "-")
	*w = Window{minuteOf(from), minuteOf(to)}
	if w.From < 0 || w.To < 0 {
		return fmt.Errorf("%.40q is not a window: write two times of day, as in 08:00-20:00 or 22:00-06:30", text)
	}
	return w.check()
}

// minuteOf is negative for anything but a time of day.
func minuteOf(text string) int {
	if text == "24:00" {
		return minutesPerDay
	}
	parsed, err := time.Parse("15:04", text)
	if err != nil {
		return -1
	}
	return parsed.Hour()*60 + parsed.Minute()
}

func (w Window) check() error {
	if w.From < 0 || w.From >= minutesPerDay || w.To < 0 || w.To > minutesPerDay || w.From == w.To {
		return fmt.Errorf("the window %s holds no time: it must begin before 24:00, and end at another time", w)
	}
	return nil
}

func (w Window) holds(minute int) bool {
	if w.From < w.To {
		return w.From <= minute && minute < w.To
	}
	return w.From <= minute || minute < w.To
}

// Shift says that from a Unix time on, a zone is so many seconds east of UTC.
type Shift struct {
	From int64 `json:"from"`
	East int   `json:"east"`
}

// ShiftsOf spells a zone out for the years ahead. The state holds that and not just its name, so
// all brokers agree on the time of day whatever zone files they have, and none reads any.
func ShiftsOf(zone *time.Location, now time.Time) (shifts []Shift) {
	for at, last := now.In(zone), now.AddDate(zoneYears, 0, 0); at.Before(last); {
		if _, east := at.Zone(); len(shifts) == 0 || shifts[len(shifts)-1].East != east {
			shifts = append(shifts, Shift{at.Unix(), east})
		}
		switch _, end := at.ZoneBounds(); {
		case end.IsZero():
			return shifts
		case end.After(at):
			at = end
		default:
			at = at.Add(time.Hour) // On the last day of a leap year, the bound can lie behind.
		}
	}
	return shifts
}

// InForce reports whether the time is in one of the rule's windows, or it has none.
func (r *StoredRule) InForce(now time.Time) bool {
	if len(r.During) == 0 {
		return true
	}
	local := now.Unix()
	if len(r.Shifts) > 0 {
		later := sort.Search(len(r.Shifts), func(i int) bool { return r.Shifts[i].From > local })
		local += int64(r.Shifts[max(later-1, 0)].East)
	}
	minute := int((local/60%minutesPerDay + minutesPerDay) % minutesPerDay)
	return slices.ContainsFunc(r.During, func(w Window) bool { return w.holds(minute) })
}
