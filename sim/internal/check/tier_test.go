package check

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/kafkawire"
)

// restore loses the array, and with it the offsets from first on.
func (s *tale) restore(first Offset) {
	s.tick()
	s.Restored()
	s.gap(first, 99).Cause = restore
	s.Ready(s.losses, false)
}

func (s *tale) flush() {
	s.tick()
	s.Flushing()()
	s.tick()
}

func (s *tale) promise(durability Level) {
	s.tick()
	s.Propose(s.p.Topic, Promise{Durability: durability, Visibility: InMemory})()
	s.tick()
}

var tierStories = []story{
	{"a joined batch lacks a record", Reported, func(s *tale, wrong bool) {
		records := slices.Concat(s.produce(acksAll, 0).read().Records, s.produce(acksAll, 1).read().Records, s.produce(acksAll, 2).read().Records)
		s.Fetched(s.p, 0, []kafkawire.Batch{{Records: choose(wrong, []kafkawire.Record{records[0], records[2]}, records)}}, s.Life(), false)
		s.audit(0, stored{s.batches[0], 0}, stored{s.batches[1], 1}, stored{s.batches[2], 2})
	}},
	{"a restore lacks a record at the level tier", Tiered, func(s *tale, wrong bool) {
		s.promise(choose(wrong, OnceTiered, OnceSynced))
		s.produce(acksAll, 0)
		s.restore(0)
		s.audit(0)
	}},
	{"a restore lacks a record from before a flush", Tiered, func(s *tale, wrong bool) {
		kept := s.produce(acksAll, 0)
		s.flush()
		s.produce(acksAll, 1)
		s.restore(choose[Offset](wrong, 0, 1))
		s.audit(0, choose(wrong, nil, []stored{kept})...)
	}},
	{"a restore lacks a topic from before a flush", Tiered, func(s *tale, wrong bool) {
		if wrong {
			s.flush()
		}
		s.Restored()
		s.Ready(nil, false)
	}},
	{"a restore undoes a commit from before a flush", Committed, func(s *tale, wrong bool) {
		first, second := s.commit(5, 0), s.commit(5, 0)
		s.flush()
		s.commit(5, 0)
		s.restore(0)
		s.resume(5, choose(wrong, first, second).Metadata)
	}},
	{"a restore undoes a setting from before a flush", Metadata, func(s *tale, wrong bool) {
		s.promise(OnceWritten)
		s.flush()
		s.promise(OnceSynced)
		s.restore(0)
		s.Described(s.p.Topic, choose(wrong, "acks", "written"), "memory", s.tick())
	}},
	{"an entry blames a restore that never was", Undamaged, func(s *tale, wrong bool) {
		if !wrong {
			s.Restored()
		}
		s.gap(0, 9).Cause = restore
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"an entry blames the tier", Archived, func(s *tale, wrong bool) {
		s.send(acksOne)
		s.gap(0, 9).Cause = choose(wrong, tierDamage, "unclean_stop")
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"an entry blames the tier for what the disk still has", Undamaged, func(s *tale, wrong bool) {
		s.produce(acksAll, 0)
		s.gap(0, 0).Cause = tierDamage
		s.Ledger(s.losses)
		s.produce(acksAll, 1)
		s.p.Drained(0)
		s.KeptLocally(s.p, choose[int64](wrong, 200, 100))
	}},
	{"the bucket lacks what a consumer has read", Archived, func(s *tale, wrong bool) {
		first, second := s.produce(acksAll, 0), s.produce(acksAll, 1)
		s.audit(0, first, second)
		s.ReadBack(s.p, slices.Concat(first.read().Records, choose(wrong, nil, second.read().Records)))
	}},
	{"the bucket differs from what a consumer has read", Intact, func(s *tale, wrong bool) {
		only := s.produce(acksAll, 0)
		s.audit(0, only)
		records := only.read().Records
		records[0].Millis += choose(wrong, time.Second, 0).Milliseconds()
		s.ReadBack(s.p, records)
	}},
}
