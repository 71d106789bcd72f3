package world

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/disk"
	"github.com/sluice/sluice/sim/world/internal/network"
)

// CrashKind says how much of a machine a crash takes.
type CrashKind int

const (
	// ProcessKill loses the process's memory. Its connections are closed.
	ProcessKill CrashKind = iota
	// KernelPanic also loses the page cache, and no connection is closed. Unsynced names,
	// sizes and first writes to a block meet the disk's Outcome.
	KernelPanic
	// PowerLoss also loses the drives' caches: every unsynced write meets the disk's Outcome.
	PowerLoss
)

func (k CrashKind) String() string {
	return [...]string{"process kill", "kernel panic", "power loss"}[k]
}

// Machine is a host with a clock and disks. It runs one process at a time.
type Machine struct {
	world       *World
	name        string
	clock       machineClock
	workerDelay Delay
	disks       []*Disk
	// process is nil while none runs.
	process *Process
	starts  int
}

// AddMachine adds a machine, whose name is also its host name on the network.
func (w *World) AddMachine(name string) *Machine {
	taken := slices.ContainsFunc(w.machines, func(m *Machine) bool { return m.name == name })
	assert.That(!taken, "machines have different names")
	m := &Machine{
		world: w, name: name, clock: machineClock{sched: w.sched},
		workerDelay: Delay{Least: 10 * time.Microsecond, Tail: 40 * time.Microsecond},
	}
	w.machines = append(w.machines, m)
	return m
}

// Name is the machine's host name.
func (m *Machine) Name() string { return m.name }

// AddDisk adds an empty disk. It panics on an array that RAID.Validate refuses.
func (m *Machine) AddDisk(name string, config DiskConfig) *Disk {
	taken := slices.ContainsFunc(m.disks, func(d *Disk) bool { return d.Name() == name })
	assert.That(!taken, "a machine's disks have different names")
	d := disk.New(m.world.sched, m.name+" disk "+name, name, config)
	m.disks = append(m.disks, d)
	return d
}

// SetWorkerDelay sets how long a function handed to env.Workers takes: 50 µs on average by default.
func (m *Machine) SetWorkerDelay(delay Delay) { m.workerDelay = delay }

// SetDrift makes the machine's clocks gain so many millionths from now on, or lose them.
func (m *Machine) SetDrift(partsPerMillion int64) {
	m.world.Tracef(m.name, "the clock drifts by %d ppm", partsPerMillion)
	m.clock.setDrift(partsPerMillion)
}

// StepWall moves the calendar time forward or back. The monotonic clock is not affected.
func (m *Machine) StepWall(step time.Duration) {
	m.world.Tracef(m.name, "the wall clock steps by %v", step)
	m.clock.wallSteps += step
}

// Start boots the machine if it is down, and starts a process. None may be running.
func (m *Machine) Start() *Process {
	assert.That(m.process == nil, "a machine runs one process at a time")
	m.starts++
	m.world.Tracef(m.name, "START %d", m.starts)
	for _, d := range m.disks {
		disk.Boot(d)
	}
	network.Boot(m.world.network, m.name)
	m.process = newProcess(m)
	m.world.processes = append(m.world.processes, m.process)
	return m.process
}

// Crash ends the process, if one runs, and as much of the machine as kind says. It may be
// called from any event, even one of that process: from then on nothing that the process
// submits has any effect, and its coroutines are stopped when the event ends.
func (m *Machine) Crash(kind CrashKind) {
	m.world.Tracef(m.name, "CRASH %v", kind)
	m.world.sched.Mix(uint64(kind), uint64(m.world.Now()))
	process := m.process
	if process != nil {
		m.process = nil
		process.scope.Stop()
	}
	for _, d := range m.disks {
		if kind == ProcessKill {
			disk.EndProcess(d)
		} else {
			disk.EndKernel(d, kind == PowerLoss)
		}
	}
	network.EndProcess(m.world.network, m.name, kind != ProcessKill)
	if process != nil {
		m.world.sched.AfterAnEvent(process.Env.Tasks.Stop) // The caller may be one of those tasks.
	}
}

// CutPower sets the outcome of every disk, and then crashes with PowerLoss.
func (m *Machine) CutPower(outcome Outcome) {
	for _, d := range m.disks {
		d.SetOutcome(outcome)
	}
	m.Crash(PowerLoss)
}
