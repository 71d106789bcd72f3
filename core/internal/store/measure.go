package store

import (
	"time"

	"github.com/sluice/sluice/internal/measure"
)

// Exposure is what a power cut would cost now.
func (s *Store) Exposure() measure.Exposure {
	return measure.Exposure{Volume: measure.Volume{Records: s.exposed.Records, Bytes: s.exposed.Bytes}, Age: s.exposed.Age(s.env.Clock.Now())}
}

// TakePeak is the highest Exposure since the last call. A reading at one moment would miss most of it.
func (s *Store) TakePeak() (peak measure.Exposure) {
	s.notePeak()
	peak, s.peak = s.peak, measure.Exposure{}
	return peak
}

// measureSync comes before a sync takes effect, which is the only time that exposure falls.
func (s *Store) measureSync(took time.Duration) {
	s.stats.SyncTimes.Observe(took)
	s.notePeak()
}

func (s *Store) notePeak() {
	now := s.Exposure()
	s.peak.Records, s.peak.Bytes, s.peak.Age = max(s.peak.Records, now.Records), max(s.peak.Bytes, now.Bytes), max(s.peak.Age, now.Age)
}
