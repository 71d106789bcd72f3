package check

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
)

// failOver loses the offsets up to 99, of a partition that may or may not have asked for that.
func (s *tale) failOver(asked bool) *core.Loss {
	s.p.Topic.FailsOver = asked
	entry := s.gap(0, 99)
	entry.Cause = failover
	return entry
}

func (s *tale) auditCluster() {
	s.LedgerCopy(s.losses)
	s.audit(0)
}

var clusterStories = []story{
	{"a partition does not wait for its disk", Waited, func(s *tale, wrong bool) {
		s.failOver(!wrong)
		s.auditCluster()
	}},
	{"a record is lost though no node fell silent", Moved, func(s *tale, wrong bool) {
		if s.produce(acksAll, 0); !wrong {
			s.Struck(Silence)
		}
		s.failOver(true)
		s.auditCluster()
	}},
	{"a failover loses what was flushed", Tiered, func(s *tale, wrong bool) {
		s.Struck(Silence)
		early := s.tick()
		s.produce(acksAll, 0)
		s.FlushedAll(choose(wrong, s.tick(), early))
		s.failOver(true)
		s.auditCluster()
	}},
	{"commits rewind without an entry", Committed, func(s *tale, wrong bool) {
		s.Struck(Silence)
		first := s.commit(5, 0)
		s.commit(6, 0)
		s.resume(5, first.Metadata)
		if !wrong {
			s.losses = []core.Loss{{Cause: groupsRewound}}
		}
		s.auditCluster()
	}},
	{"an archive lacks what its source has", Copied, func(s *tale, wrong bool) {
		s.failOver(true)
		s.p.Trimming(choose[Offset](wrong, 5, 6))
		s.Missed(s.p, 5)
		s.auditCluster()
	}},
	{"a node has another ledger", Reported, func(s *tale, wrong bool) {
		s.failOver(true)
		s.LedgerCopy(s.losses)
		s.LedgerCopy(choose(wrong, []core.Loss{{Cause: groupsRewound}}, nil))
	}},
	{"a stranded record has another's offset", Unique, func(s *tale, wrong bool) {
		s.produce(acksAll, 0)
		other := s.send(acksAll).Records[0]
		s.Stranded("logs", core.Record{Offset: choose[Offset](wrong, 0, 1), Time: time.UnixMilli(other.Millis), Value: other.Value})
	}},
}

func TestEachClusterCheckFiresOnItsOwnMistakeAlone(t *testing.T) {
	for _, story := range clusterStories {
		t.Run(story.name, func(t *testing.T) {
			right, wrong := newTale(), newTale()
			right.Clustered()
			wrong.Clustered()
			story.tell(right, false)
			story.tell(wrong, true)
			require.Empty(t, right.Verdict())
			require.Equal(t, []Check{story.breaks}, wrong.broken())
		})
	}
}
