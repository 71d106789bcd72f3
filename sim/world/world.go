// Package world simulates everything that the core may ask for through package env: machines
// with clocks and disks, the network between them, and object stores.
//
// A World runs on the goroutine that calls it and shares no state with other worlds. The same
// seed and the same calls give the same events, the same bytes and the same Hash.
//
//	w := world.New(seed)
//	defer w.Close()
//	machine := w.AddMachine("broker")
//	disk := machine.AddDisk("data", world.DiskConfig{})
//	process := machine.Start()
//	startNode(process.Env, process.Disk(disk))
//	w.RunFor(time.Second)
//	machine.CutPower(world.TearWrites)
//
// A breach of env's contract, such as misaligned I/O, panics.
package world

import (
	"io"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/disk"
	"github.com/sluice/sluice/sim/world/internal/network"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// World is one simulation.
type World struct {
	sched    *sched.Scheduler
	network  *Network
	machines []*Machine
	// processes holds the ended ones too, since a panic can come between a crash and its clean-up.
	processes []*Process
}

// Delay is a random duration: Least, plus an exponential tail whose mean is Tail.
type Delay = sched.Delay

// New returns an empty world at time zero.
func New(seed uint64) *World {
	s := sched.New(seed)
	return &World{sched: s, network: network.New(s)}
}

// Close ends every process, whose coroutines would otherwise never be freed, and hands the
// disks' memory on to other worlds. It may follow a panic. Only Hash, Now and the counters and
// statistics are of use afterwards.
func (w *World) Close() {
	for _, p := range w.processes {
		p.scope.Stop()
		p.Env.Tasks.Stop()
	}
	for _, m := range w.machines {
		for _, d := range m.disks {
			disk.Release(d)
		}
	}
}

// Now is the true time since the world began. Machines have clocks of their own.
func (w *World) Now() time.Duration { return w.sched.Now() }

// After runs fire as an event once d has passed. No crash affects it.
func (w *World) After(d time.Duration, fire func()) env.Timer {
	timer := new(sched.Scope)
	w.sched.After(timer, d, fire)
	return timer
}

// Events is how many events have run, the current one included.
func (w *World) Events() uint64 { return w.sched.Events() }

// AfterEvents runs act between two events, once count more have ended. With a count of zero
// that is when the current event ends, or at once if none is running.
func (w *World) AfterEvents(count uint64, act func()) { w.sched.AfterEvents(count, act) }

// RunFor lets d pass.
func (w *World) RunFor(d time.Duration) { w.sched.RunUntil(func() bool { return false }, d) }

// RunUntil runs until holds is true, which it asks before the first event and after each, or
// until limit has passed. It reports whether holds became true.
func (w *World) RunUntil(holds func() bool, limit time.Duration) bool {
	return w.sched.RunUntil(holds, limit)
}

// Rand returns the random stream for a purpose, such as "arrivals". What it gives depends on
// the seed and the purpose alone, not on anything else that happens in the world.
func (w *World) Rand(purpose string) *rand.Rand { return w.sched.Rand("caller " + purpose) }

// Hash sums up the run so far: the time and order of its events, the faults that fired, and
// every byte written or sent. The readable trace has no part in it.
func (w *World) Hash() uint64 { return w.sched.Hash() }

// SetTrace sends a readable trace, with the processes' logs, to out. Nil turns it off.
func (w *World) SetTrace(out io.Writer) { w.sched.SetTrace(out) }

// Tracing reports whether there is a readable trace, so that callers can skip preparing a line.
func (w *World) Tracing() bool { return w.sched.Tracing() }

// Tracef adds a line to the readable trace.
func (w *World) Tracef(who, format string, values ...any) { w.sched.Tracef(who, format, values...) }
