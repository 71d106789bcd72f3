package run

import (
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

// storm causes the faults of a mix.
type storm struct {
	*Run
	r mix.Dice
	// lurking holds the faults that wait for clients to be told something.
	lurking []lurker
	// writes is how many more puts and deletes pass before a crash, or zero.
	writes int
	// weakest is the member of each array that fails first.
	weakest int
}

// weakestMax is a multiple of the size of every array.
const weakestMax = 12

type lurker struct {
	deliveries int
	strike     func()
}

func (r *Run) unleash() {
	s := &storm{Run: r, r: mix.Dice{Rand: r.world.Rand("storm")}}
	s.weakest = s.r.IntN(weakestMax)
	faults := r.mix.Faults
	r.crowd.Delivered = s.delivered
	for range faults.Crashes {
		s.schedule(func() { r.host.crash() })
	}
	for i := 0; i < faults.Mishaps && len(faults.Others) > 0; i++ {
		mishap := mix.OneOf(s.r, faults.Others...)
		s.schedule(func() { s.cause(mishap) })
	}
	r.written = s.countWrite
	for i := 0; i < r.mix.Tier.Count && len(r.mix.Tier.Mishaps) > 0; i++ {
		mishap := mix.OneOf(s.r, r.mix.Tier.Mishaps...)
		s.schedule(func() { s.upsetTier(mishap) })
	}
}

// schedule aims most faults at the moments that matter: in a burst, just after an ack.
func (s *storm) schedule(fault func()) {
	strike := func() {
		if !s.calm {
			fault()
		}
	}
	s.world.After(time.Duration(s.r.Int64N(int64(s.mix.Storm*9/10))), func() {
		if s.r.Chance(0.3) {
			strike()
		} else {
			s.lurking = append(s.lurking, lurker{s.r.Size(1, 20), strike})
		}
	})
}

func (s *storm) delivered() {
	if len(s.lurking) == 0 {
		return
	}
	if s.lurking[0].deliveries--; s.lurking[0].deliveries == 0 {
		s.world.AfterEvents(uint64(s.r.Size(1, 40)-1), s.lurking[0].strike)
		s.lurking = s.lurking[1:]
	}
}

func (s *storm) cause(mishap mix.Mishap) {
	s.world.Tracef("storm", "%s", mishap)
	network, disk := s.world.Network(), mix.OneOf(s.r, s.host.disks...)
	switch mishap {
	case mix.CleanStop:
		s.host.stop()
	case mix.Release:
		s.host.release(disk.Name())
	case mix.Partition:
		from, to := s.host.machine.Name(), mix.OneOf(s.r, s.crowd.Hosts...)
		if s.r.Chance(0.5) {
			from, to = to, from
		}
		network.Partition(from, to)
		s.later(func() { network.Heal(from, to) })
	case mix.Resets:
		network.ResetConnections(s.host.machine.Name())
	case mix.ClockStep, mix.ClockDrift:
		s.upsetClock(mishap)
	default:
		s.upsetDisk(mishap, disk)
	}
}

// later ends a fault that lasts.
func (s *storm) later(end func()) {
	s.world.After(s.r.Duration(20*time.Millisecond, 20*time.Second), end)
}

func (s *storm) upsetClock(mishap mix.Mishap) {
	const driftMax, offByDriftMax = 500, time.Second
	s.History.Struck(check.ClockError)
	if mishap == mix.ClockDrift {
		markDrift.Hit()
		s.host.machine.SetDrift(s.r.Int64N(2*driftMax) - driftMax)
	} else {
		step := s.r.Duration(time.Millisecond, 3*time.Minute) * mix.OneOf[time.Duration](s.r, 1, -1)
		markStep.Hit()
		s.host.machine.StepWall(step)
		s.host.ahead += step
	}
	s.History.WallAhead(s.host.ahead + offByDriftMax)
	s.History.WallAhead(s.host.ahead - offByDriftMax)
}

func (s *storm) upsetDisk(mishap mix.Mishap, disk *drive) {
	target := world.Target{File: mix.OneOf(s.r, "", "data-*.log", "data-*.log", "*.log")}
	once := func(fault world.DiskFault) {
		disk.Inject(fault, target)
		s.later(s.operator)
	}
	spell := func(fault world.DiskFault, rate float64) {
		disk.SetRate(fault, rate)
		s.later(func() { disk.SetRate(fault, 0); s.operator() })
	}
	switch mishap {
	case mix.Stall:
		spell(world.Stall, 0.03)
	case mix.FullDisk:
		disk.SetCapacity(disk.UsedBytes() + mix.OneOf[int64](s.r, 0, 0, 8*units.KiB, s.mix.Node.SegmentBytes))
		s.later(func() { disk.SetCapacity(mix.CapacityBytes) })
	case mix.FailedWrite:
		once(world.FailedWrite)
	case mix.FailedSync:
		once(world.FailedSync)
	case mix.FailedCalls:
		spell(world.FailedCall, 0.1)
	case mix.FailedReads:
		spell(world.FailedRead, 0.03)
	case mix.DeadReads:
		spell(world.FailedRead, 1)
	case mix.FailedMember:
		s.failMember(disk)
	case mix.LostIndex:
		s.loseIndex(disk)
	case mix.Rot:
		disk.Inject(world.Rot, s.withinFrames(disk, target))
	case mix.BadSector:
		disk.Inject(world.BadSector, target)
	case mix.LatentSector:
		disk.Inject(world.LatentSector, target)
	case mix.LostWrite:
		disk.Inject(world.LostWrite, target)
	case mix.Misdirected:
		disk.Inject(world.MisdirectedWrite, target)
	}
}

func (s *storm) operator() {
	if !s.calm {
		s.host.repair()
	}
}

// withinFrames often aims at the start of a block, since most of a small frame is padding.
func (s *storm) withinFrames(disk *drive, target world.Target) world.Target {
	files := disk.Files()
	if len(files) == 0 || s.r.Chance(0.3) {
		return target
	}
	blocks := max(1, mix.OneOf(s.r, files...).Bytes/env.BlockBytes)
	target.Offset, target.Bytes = s.r.Int64N(blocks)*env.BlockBytes, int64(s.r.Size(64, 512))
	return target
}

// failMember seldom breaks more drives than the array can bear, which would end the story.
func (s *storm) failMember(disk *drive) {
	raid := disk.config.RAID
	// An array does without the member that this run has picked, and some without the one opposite.
	member := s.weakest
	switch {
	case s.r.Chance(0.01):
		member = s.r.IntN(weakestMax)
	case raid.Level == env.NoRAID || raid.Level == env.RAID0:
		return
	case raid.Level == env.RAID6 || raid.Level == env.RAID10:
		member += s.r.IntN(2) * raid.Members / 2
	}
	disk.FailMember(member % max(1, raid.Members))
	s.later(func() {
		disk.ReplaceFailedMembers()
		if !s.calm {
			s.restoreIfLost()
		}
		if !s.calm && s.r.Chance(0.1) {
			// By itself a rebuild meets such sectors in free space, of which there is far more.
			disk.Inject(world.LatentSector, world.Target{})
			markSectorInRebuild.Hit()
		}
	})
}

func (s *storm) loseIndex(disk *drive) {
	for _, file := range disk.Files() {
		if (strings.HasSuffix(file.Name, ".idx") || file.Name == "data.store") && s.r.Chance(0.3) {
			if strings.HasSuffix(file.Name, ".idx") && s.r.Chance(0.5) {
				disk.Inject(world.Rot, world.Target{File: file.Name, Bytes: 512})
			} else {
				disk.RemoveFile(file.Name)
			}
		}
	}
}
