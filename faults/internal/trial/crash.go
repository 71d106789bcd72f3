package trial

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/sim/world"
)

// Fault is an event that can lose records.
type Fault string

// The faults, by their names in a report.
const (
	ProcessKill Fault = "process_kill"
	KernelPanic Fault = "kernel_panic"
	PowerLoss   Fault = "power_loss"
	// DegradedPowerLoss is a power loss while a member is missing, which opens the write hole.
	DegradedPowerLoss Fault = "degraded_power_loss"
	// MemberFailure is the failure of a drive that the array can do without.
	MemberFailure Fault = "member_failure"
	// UnreadableSector is a sector of stored data that cannot be read when no redundancy is left.
	UnreadableSector Fault = "unreadable_sector"
	// ArrayLoss is the failure of one drive too many, or whatever else takes them all.
	ArrayLoss Fault = "array_loss"
)

// lastWords is the time for which clients still hear what the broker sent before it went down.
const lastWords = 100 * time.Millisecond

// Sample is the outcome of one fault, in records.
type Sample struct {
	// At is when the fault struck, from the start of the traffic.
	At time.Duration
	// Acked were acknowledged. Lost are those of them that are not there afterwards.
	Acked, Lost int64
	// Silent are the lost ones that no entry of the ledger covers.
	Silent int64
	// Unread are the lost ones that the consumer had not yet read.
	Unread int64
	// Down means that there was no broker to ask afterwards. All is lost then, and evidently so.
	Down bool
	// Restored means that the broker which was asked came from the tier alone.
	Restored bool
}

// Timing says when a fault strikes. What a lost array takes depends on the cycle of uploads.
func (s Setup) Timing(fault Fault) scenario.Run {
	if fault == ArrayLoss {
		return s.Option.Tier.Stretch(s.Scenario.Run)
	}
	return s.Scenario.Run
}

// Crash runs the workload up to a fault, recovers and counts. Arrivals and the fault's instant
// depend on the seed and the Timing alone, so options meet the same ones.
func Crash(setup Setup, fault Fault, seed uint64) (sample Sample, err error) {
	b := newBench(setup, seed)
	defer b.closeAndCatch(&err)
	if err := b.prepare(); err != nil {
		return Sample{}, err
	}
	b.disk.SetOutcome(setup.Scenario.Faults.Unsynced)
	if fault == DegradedPowerLoss {
		b.failMember()
	}
	run := setup.Timing(fault)
	sample.At = run.Warmup + time.Duration(b.world.Rand("instant").Int64N(int64(run.Window)))
	p, c := b.produce(setup.Scenario.Workload.Arrivals.FromAnywhere(b.world.Rand("arrivals"))), b.follow()
	b.world.RunFor(sample.At)
	if err := b.strike(fault, p); err != nil {
		return Sample{}, err
	}
	var places []place
	if sample.Restored, err = b.recover(fault); err == nil {
		places, err = b.readBack(p.next)
	}
	if sample.Down = errors.Is(err, errRefusedToStart); err != nil && !sample.Down {
		return Sample{}, err
	}
	var ledger []core.Loss
	if !sample.Down {
		ledger = b.node.Losses()
	}
	sample.count(p.batches, c.positions, places, ledger)
	return sample, nil
}

// strike leaves the machine down, and the clients with all that they will ever hear from it.
func (b *bench) strike(fault Fault, p *producer) (err error) {
	switch fault {
	case ProcessKill:
		b.machine.Crash(world.ProcessKill)
	case KernelPanic:
		b.machine.Crash(world.KernelPanic)
	case PowerLoss, DegradedPowerLoss:
		b.machine.Crash(world.PowerLoss)
	case MemberFailure:
		b.failMember()
		b.disk.ReplaceFailedMembers()
		b.world.RunFor(b.Scenario.Run.Warmup)
		err = cmp.Or(b.drain(p), b.stop())
	case UnreadableSector:
		// Nearly all of a real array was uploaded long ago.
		err = cmp.Or(b.drain(p), b.flushTier(), b.stop())
		b.spoilSector()
	case ArrayLoss:
		b.machine.Crash(world.ProcessKill)
		for member := range b.Option.Array.Disks {
			b.disk.FailMember(member)
		}
	}
	p.stopped = true
	b.world.RunFor(lastWords)
	return errors.Join(err, b.err)
}

func (b *bench) drain(p *producer) error {
	p.stopped = true
	return b.await("waiting for acks", func() bool { return p.answered == len(p.batches) })
}

// stop ends the broker cleanly, so that what is read back comes from the disk and not its cache.
func (b *bench) stop() error {
	stopped := false
	b.node.Stop(func() { stopped = true })
	err := b.await("stopping the broker", func() bool { return stopped })
	b.machine.Crash(world.KernelPanic)
	return err
}

// spoilSector makes one block of the log unreadable. In a parity array that has lost all its
// redundancy, the blocks that are computed from it go with it.
func (b *bench) spoilSector() {
	fault := world.BadSector
	if b.disk.Array().HasParity() {
		fault = world.LatentSector
		if member := b.failMember(); b.Option.Array.Level == env.RAID6 {
			b.disk.FailMember((member + 1) % b.Option.Array.Disks)
		}
	}
	b.disk.Inject(fault, world.Target{File: "data-*.log"})
}

// recover starts a broker on the array if it can, and otherwise from the tier if there is one.
func (b *bench) recover(fault Fault) (restored bool, err error) {
	if b.bucket == nil {
		return false, b.boot()
	}
	if fault != ArrayLoss {
		if err := b.boot(); !errors.Is(err, errRefusedToStart) {
			return false, err
		}
	}
	return true, b.restore()
}

func (s *Sample) count(batches []sent, readUpTo []int64, places []place, ledger []core.Loss) {
	for _, batch := range batches {
		if batch.ackedAt == 0 {
			continue
		}
		s.Acked += batch.records
		for i := range batch.records {
			promised := place{batch.partition, batch.offset + i}
			if !s.Down && places[batch.first+serial(i)] == promised {
				continue
			}
			s.Lost++
			if !s.Down && !slices.ContainsFunc(ledger, promised.isIn) {
				s.Silent++
			}
			if promised.offset >= readUpTo[batch.partition] {
				s.Unread++
			}
		}
	}
}

func (p place) isIn(loss core.Loss) bool {
	return int(loss.Partition) == p.partition && loss.FirstOffset <= p.offset && p.offset <= loss.LastOffset
}
