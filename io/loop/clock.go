package loop

import (
	"container/heap"
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
)

// immediateRoundsMax bounds how often immediate calls may beget others within one batch. A
// short chain then costs no hand-off, and an endless one cannot starve the other events.
const immediateRoundsMax = 4

// timers keeps the loop's own heap behind a single runtime timer. Most timers guard a request
// and are stopped long before they are due; these never touch the runtime.
type timers struct {
	immediate, spare []*timer

	delayed  timerHeap
	sequence uint64
	alarm    *time.Timer
	armed    bool
	alarmDue env.Instant
}

type timer struct {
	fire     func() // nil once it has fired or been stopped
	heap     *timerHeap
	index    int
	due      env.Instant
	sequence uint64
}

// Now is the time since the loop was made. Any goroutine may call it.
func (l *Loop) Now() env.Instant { return env.Instant(time.Since(l.started)) }

// Wall is the calendar time, without a monotonic reading that would hide its steps.
func (l *Loop) Wall() time.Time { return time.Now().Round(0) }

// After runs fire once d has passed, or at the end of this batch if d is not positive. It must
// be called from the loop.
func (l *Loop) After(d time.Duration, fire func()) env.Timer {
	ts, t := &l.timers, &timer{fire: fire}
	if d <= 0 {
		ts.immediate = append(ts.immediate, t)
		return t
	}
	now := l.Now()
	ts.sequence++
	t.due, t.sequence = now.Add(min(d, math.MaxInt64-time.Duration(now))), ts.sequence
	heap.Push(&ts.delayed, t)
	l.arm(now)
	return t
}

// arm only ever brings the alarm forward. One that rings early finds nothing due.
func (l *Loop) arm(now env.Instant) {
	ts := &l.timers
	if len(ts.delayed) == 0 || (ts.armed && ts.alarmDue <= ts.delayed[0].due) {
		return
	}
	ts.armed, ts.alarmDue = true, ts.delayed[0].due
	if ts.alarm == nil {
		ts.alarm = time.AfterFunc(ts.alarmDue.Sub(now), func() { l.Post(l.fireDue) })
		return
	}
	ts.alarm.Reset(ts.alarmDue.Sub(now))
}

func (l *Loop) fireDue() {
	ts := &l.timers
	for now := l.Now(); len(ts.delayed) > 0 && ts.delayed[0].due <= now; {
		ts.delayed[0].run()
	}
	ts.armed = false
	l.arm(l.Now())
}

func (ts *timers) endBatch() {
	for round := 0; round < immediateRoundsMax && len(ts.immediate) > 0; round++ {
		ts.spare, ts.immediate = ts.immediate, ts.spare[:0]
		for _, t := range ts.spare {
			t.run()
		}
		clear(ts.spare)
	}
}

func (t *timer) run() {
	if fire := t.fire; fire != nil {
		t.Stop()
		fire()
	}
}

func (t *timer) Stop() {
	t.fire = nil
	if t.heap != nil {
		heap.Remove(t.heap, t.index)
	}
}

type timerHeap []*timer

func (h *timerHeap) Len() int { return len(*h) }

func (h *timerHeap) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return a.due < b.due || (a.due == b.due && a.sequence < b.sequence)
}

func (h *timerHeap) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].index, s[j].index = i, j
}

func (h *timerHeap) Push(element any) {
	t := element.(*timer)
	t.heap, t.index = h, len(*h)
	*h = append(*h, t)
}

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	t := (*h)[last]
	(*h)[last], t.heap = nil, nil
	*h = (*h)[:last]
	return t
}
