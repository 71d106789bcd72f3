package flow

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// pace keeps one connection's fetches of one topic apart.
type pace struct {
	// empty counts the fetches in a row that found nothing.
	empty int
	// The topic is not read before until, because rule wants pause. With after, that is a back-off.
	until env.Instant
	rule  *rule
	pause time.Duration
	after int
}

func (p pace) hold() Hold {
	if p.after > 0 {
		return Hold{p.rule.Name, fmt.Sprintf("backing off for %s after %d empty fetches", p.pause, p.after)}
	}
	return Hold{p.rule.Name, fmt.Sprintf("pausing for %s between fetches", p.pause)}
}

// Paced reports whether Answered is due for each topic of a fetch.
func (t *Tap) Paced() bool {
	t.control.derive()
	return t.control.paced
}

// Answered begins the pause that follows a fetch. Empty means that the topic had nothing to give. A
// fetch that was held back does not count, or a pause longer than its wait would never end.
func (l *Lane) Answered(empty bool) {
	p, now := &l.pace, l.tap.now()
	if l.round == l.tap.round || now < p.until || !l.kept || len(l.rules) == 0 {
		return
	}
	if *p = (pace{empty: p.empty + 1}); !empty {
		p.empty = 0
	}
	if r := l.first(func(r *rule) bool { return l.pauseOf(r) != nil }); r != nil {
		p.rule, p.pause = r, millis(*l.pauseOf(r))
	}
	if r := l.first(func(r *rule) bool { return len(r.Backoff) > 0 }); r != nil {
		if step := stepAt(r.Backoff, p.empty); millis(step.PauseMillis) > p.pause {
			p.rule, p.pause, p.after = r, millis(step.PauseMillis), step.Empty
		}
	}
	if p.pause > 0 {
		p.until = now.Add(p.pause)
		l.tap.rested = max(l.tap.rested, p.until)
	}
}

func (l *Lane) pauseOf(r *rule) *int64 {
	if l.topic.IsView() {
		return r.ViewPauseMillis
	}
	return r.PauseMillis
}

func stepAt(steps []meta.Backoff, empty int) (reached meta.Backoff) {
	for _, step := range steps {
		if step.Empty <= empty {
			reached = step
		}
	}
	return reached
}

func millis(count int64) time.Duration { return time.Duration(count) * time.Millisecond }
