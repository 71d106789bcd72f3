package check

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

func choose[T any](wrong bool, ifWrong, otherwise T) T {
	if wrong {
		return ifWrong
	}
	return otherwise
}

// A story is told twice. With one detail wrong it breaks one promise, and otherwise none.
type story struct {
	name   string
	breaks Check
	tell   func(s *tale, wrong bool)
}

var stories = []story{
	{"a record comes back changed", Intact, func(s *tale, wrong bool) {
		read := s.produce(acksAll, 0).read()
		read.Records[0].Value[ValueBytesMin] = choose[byte](wrong, 1, 0)
		s.Fetched(s.p, 0, []kafkawire.Batch{read}, s.Life(), false)
	}},
	{"a record was never sent", Intact, func(s *tale, wrong bool) {
		read := s.produce(acksAll, 0).read()
		read.Records[0].Value[0] = choose[byte](wrong, 1, 0)
		s.Fetched(s.p, 0, []kafkawire.Batch{read}, s.Life(), false)
	}},
	{"a group is given an offset that nobody committed", Intact, func(s *tale, wrong bool) {
		s.resume(choose[Offset](wrong, 6, 5), s.commit(5, 0).Metadata)
	}},
	{"a power cut takes a synced record", Synced, func(s *tale, wrong bool) {
		s.produce(choose[int16](wrong, acksAll, acksOne), 0)
		s.send(acksOne)
		s.gap(0, 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a killed process takes a written record", Written, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.gap(0, 9)
		s.restart(choose(wrong, Killed, MachineDown))
		s.audit(0)
	}},
	{"a written record outlives a kill and a start that recovers it", Written, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.Ended(Killed)
		s.Ready(nil, !wrong)
		s.gap(0, 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a crash costs more records than the cap", Capped, func(s *tale, wrong bool) {
		for at := range choose[Offset](wrong, 3, 2) {
			s.produce(acksOne, at)
		}
		s.gap(0, 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a crash costs a longer stretch than the cap", Capped, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.clock += choose(wrong, 1100*time.Millisecond, 900*time.Millisecond)
		s.produce(acksOne, 1)
		s.gap(0, 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"an entry admits fewer records than it lost", Capped, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.gap(0, 9).RecordsMax = choose[int64](wrong, 0, 1)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a record stays unsynced", Prompt, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.clock += choose(wrong, time.Minute, time.Second)
		s.gap(0, 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a loss is not in the ledger", Reported, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.gap(choose[Offset](wrong, 1, 0), 9)
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a consumer is taken past offsets that are not in the ledger", Reported, func(s *tale, wrong bool) {
		s.gap(0, choose[Offset](wrong, 8, 9))
		s.restart(Killed)
		s.audit(0, s.produce(acksOne, 10))
	}},
	{"the ledger forgets", Reported, func(s *tale, wrong bool) {
		s.gap(0, 9)
		s.restart(Killed)
		s.Ledger(choose(wrong, nil, s.losses))
	}},
	{"an entry begins after what it lost", Dated, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.gap(0, 9).From = world.Epoch().Add(choose(wrong, time.Second, 0))
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"an entry lies over a readable record", Unreadable, func(s *tale, wrong bool) {
		kept := s.produce(acksOne, 0)
		s.gap(choose[Offset](wrong, 0, 1), 9)
		s.restart(Killed)
		s.audit(0, kept)
	}},
	{"synced traffic leaves a gap", Undamaged, func(s *tale, wrong bool) {
		kept := s.produce(choose[int16](wrong, acksAll, acksOne), 0)
		s.gap(1, 9)
		s.restart(MachineDown)
		s.audit(0, kept)
	}},
	{"an entry blames damage", Undamaged, func(s *tale, wrong bool) {
		s.send(acksOne)
		s.gap(0, 9).Cause = choose(wrong, "damage", "unclean_stop")
		s.restart(MachineDown)
		s.audit(0)
	}},
	{"a clean stop leaves a gap", Quiet, func(s *tale, wrong bool) {
		s.gap(0, 9)
		s.restart(choose(wrong, Stopped, Killed))
	}},
	{"a gap comes late, though the start after the crash opened every store", Quiet, func(s *tale, wrong bool) {
		s.Ended(Killed)
		s.Ready(nil, !wrong)
		s.gap(0, 9)
		s.restart(Stopped)
	}},
	{"an offset is used twice", Unique, func(s *tale, wrong bool) {
		s.produce(acksOne, 0)
		s.restart(MachineDown)
		s.produce(acksOne, choose[Offset](wrong, 0, 1))
	}},
	{"a producer id is given twice", Unique, func(s *tale, wrong bool) {
		s.ProducerID(1)
		s.ProducerID(choose[int64](wrong, 1, 2))
	}},
	{"a leader epoch falls", Unique, func(s *tale, wrong bool) {
		early := s.tick()
		s.Epoch(s.p, 2, s.tick())
		s.Epoch(s.p, 1, choose(wrong, s.tick(), early)) // Replies to requests that overlap may cross.
	}},
	{"a batch is stored twice", Ordered, func(s *tale, wrong bool) {
		first := s.produce(acksAll, 0)
		s.audit(0, first, stored{choose(wrong, first.Batch, s.send(acksAll)), 1})
	}},
	{"an idempotent producer's batches swap", Ordered, func(s *tale, wrong bool) {
		first, second := s.send(acksAll), s.send(acksAll)
		first.Stream = choose(wrong, new(Stream), nil)
		second.Stream = first.Stream
		s.audit(0, stored{second, 0}, stored{first, 1})
	}},
	{"a record expires early", Retained, func(s *tale, wrong bool) {
		s.p.Topic.Retention = time.Minute
		s.produce(acksAll, 0)
		s.clock += choose(wrong, 59*time.Second, 61*time.Second)
		s.audit(1)
	}},
	{"more is deleted than was asked", Retained, func(s *tale, wrong bool) {
		s.produce(acksAll, 0)
		s.produce(acksAll, 1)
		s.p.Trimming(choose[Offset](wrong, 1, 2))
		s.audit(2)
	}},
	{"a search by time passes a record", Found, func(s *tale, wrong bool) {
		s.audit(0, s.produce(acksAll, 0), s.produce(acksAll, 1))
		s.Lookup(s.p, s.p.Times()[0], choose[Offset](wrong, 1, 0), 0, 0)
	}},
	{"a commit is undone", Committed, func(s *tale, wrong bool) {
		first, second := s.commit(5, 0), s.commit(5, 0)
		s.resume(5, choose(wrong, first, second).Metadata)
	}},
	{"a commit vanishes", Committed, func(s *tale, wrong bool) {
		s.commit(choose(wrong, NoOffset, 5), 0)
		s.commit(choose(wrong, 5, NoOffset), 0)
		s.resume(NoOffset, "")
	}},
	{"a deleted offset comes back", Committed, func(s *tale, wrong bool) {
		commit := s.commit(5, 0)
		s.commit(NoOffset, 0)
		s.resume(choose(wrong, 5, NoOffset), commit.Metadata)
	}},
	{"an offset expires early", Committed, func(s *tale, wrong bool) {
		s.commit(5, time.Minute)
		s.clock += choose(wrong, 30*time.Second, time.Minute)
		s.resume(NoOffset, "")
	}},
	{"a zombie's commit is kept", Balanced, func(s *tale, wrong bool) {
		s.resume(0, choose(wrong, ZombieMetadata, s.commit(0, 0).Metadata))
	}},
	{"a generation has two assignments", Balanced, func(s *tale, wrong bool) {
		s.Assigned(s.Group("readers"), 3, "ann", []byte("77 3 ann"))
		s.Assigned(s.Group("readers"), 3, "bob", []byte(choose(wrong, "78 3 bob", "77 3 bob")))
	}},
	{"deleted records come back", Metadata, func(s *tale, wrong bool) {
		s.Start(s.p, 5, s.tick())
		s.Start(s.p, choose[Offset](wrong, 4, 5), s.tick())
	}},
}

func TestEachCheckFiresOnItsOwnMistakeAlone(t *testing.T) {
	for _, story := range slices.Concat(stories, tierStories) {
		t.Run(story.name, func(t *testing.T) {
			right, wrong := newTale(), newTale()
			story.tell(right, false)
			story.tell(wrong, true)
			require.Empty(t, right.Verdict())
			require.Equal(t, []Check{story.breaks}, wrong.broken())
		})
	}
}

func TestAFaultExcusesItsRowOfTheTableAndNothingElse(t *testing.T) {
	for fault, excused := range waivers {
		for _, story := range slices.Concat(stories, tierStories) {
			s := newTale()
			story.tell(s, true)
			s.Struck(fault)
			require.Equal(t, slices.Contains(excused, story.breaks), len(s.Verdict()) == 0, "%s: %s", fault, story.name)
		}
	}
}

func TestNothingExcusesCorruptDataOrAFalseEntryOrMemory(t *testing.T) {
	s, firm := newTale(), []Check{Intact, Memory, Unreadable, Fenced}
	for fault := range waivers {
		s.Struck(fault)
	}
	for _, check := range slices.Concat(firm, everything) {
		s.Violate(check, "broken")
	}
	require.Equal(t, firm, s.broken())
}
