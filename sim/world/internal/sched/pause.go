package sched

// pause holds the events that fell due while their scope was paused.
type pause struct{ held []event }

// Pause holds back the events of the scope and of its children, until Resume.
func (s *Scope) Pause() {
	if s.pause == nil && !s.stopped {
		s.pause = new(pause)
	}
}

// Paused reports whether the scope's events are held back.
func (s *Scope) Paused() bool { return s.nearestPause() != nil }

// Resume undoes Pause. The held events keep their times, so they run first and in their order.
func (s *Scheduler) Resume(scope *Scope) {
	if p := scope.pause; p != nil {
		scope.pause = nil
		for _, held := range p.held {
			s.queue.push(held)
		}
	}
}

// hold keeps an event that is due if the scope is paused, and reports whether it did.
func (s *Scope) hold(due event) bool {
	p := s.nearestPause()
	if p != nil {
		p.held = append(p.held, due)
	}
	return p != nil
}

func (s *Scope) nearestPause() *pause {
	for ; s != nil; s = s.parent {
		if s.pause != nil {
			return s.pause
		}
	}
	return nil
}
