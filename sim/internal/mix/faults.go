package mix

import "github.com/sluice/sluice/sim/world"

// Faults is what goes wrong.
type Faults struct {
	// Crashes is about how many there are, each of one of Kinds and with one of Outcomes.
	Crashes  int
	Kinds    []world.CrashKind
	Outcomes []world.Outcome
	// InRecovery is the chance that a process crashes before it is ready, and again just after.
	InRecovery float64

	// Mishaps is about how many of Others there are.
	Mishaps int
	Others  []Mishap
}

// Mishap is a fault other than a crash.
type Mishap string

// The mishaps.
const (
	CleanStop    Mishap = "clean stop"
	Release      Mishap = "release of a directory"
	Partition    Mishap = "one-way partition"
	Resets       Mishap = "reset of all connections"
	ClockStep    Mishap = "clock step"
	ClockDrift   Mishap = "clock drift"
	Stall        Mishap = "stall"
	FullDisk     Mishap = "full disk"
	FailedWrite  Mishap = "failed write"
	FailedSync   Mishap = "failed sync"
	FailedCalls  Mishap = "failing calls"
	FailedReads  Mishap = "failing reads"
	DeadReads    Mishap = "every read fails"
	FailedMember Mishap = "failed member"
	LostIndex    Mishap = "lost index"
	Rot          Mishap = "rot"
	BadSector    Mishap = "bad sector"
	LatentSector Mishap = "latent sector error"
	LostWrite    Mishap = "lost write"
	Misdirected  Mishap = "misdirected write"
)

func drawFaults(r Dice) Faults {
	if r.Chance(0.03) {
		// Brokers have lost data in healthy clusters too. A theme may yet add a crash.
		return Faults{Kinds: []world.CrashKind{world.PowerLoss}, Outcomes: []world.Outcome{world.LoseUnsynced}}
	}
	f := Faults{Crashes: 3 + r.IntN(6), InRecovery: OneOf(r, 0, 0.1, 0.3), Mishaps: r.Size(2, 16)}
	f.Kinds = append(SomeOf(r, 0.5, world.ProcessKill, world.KernelPanic), OneOf(r, world.PowerLoss, world.PowerLoss, world.ProcessKill))
	outcomes := []world.Outcome{world.LoseUnsynced, world.KeepUnsynced, world.KeepSomeSectors, world.TearWrites, world.GarbleSectors}
	f.Outcomes = append(SomeOf(r, 0.3, outcomes...), OneOf(r, outcomes...))

	// The more a fault excuses, the fewer seeds have it, so that most runs are held to everything.
	f.Others = SomeOf(r, 0.3, CleanStop, Release, Partition, Resets, Stall, FullDisk, FailedMember, LostIndex)
	f.Others = append(f.Others, SomeOf(r, 0.12, ClockStep, ClockDrift, FailedWrite, FailedSync, FailedSync, FailedCalls, FailedReads, DeadReads, Rot)...)
	f.Others = append(f.Others, SomeOf(r, 0.04, BadSector, LatentSector, LostWrite, Misdirected)...)
	return f
}
