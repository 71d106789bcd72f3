package kafka

import (
	"time"

	"github.com/sluice/sluice/core/env"
)

// complaints limits how much a client that keeps sending nonsense can put in the log.
type complaints struct {
	next       env.Instant
	suppressed int
}

func (s *Server) complain(peer string, cause error) {
	now := s.env.Clock.Now()
	if now < s.complaints.next {
		s.complaints.suppressed++
		return
	}
	s.env.Log.Warn("closed a connection", "peer", peer, "cause", cause, "others_not_logged", s.complaints.suppressed)
	s.complaints = complaints{next: now.Add(time.Second)}
}
