package world

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/disk"
	"github.com/sluice/sluice/sim/world/internal/network"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// Process is one life of a node, from Machine.Start to a crash.
type Process struct {
	// Env holds the process's drivers.
	Env env.Env

	machine *Machine
	scope   *sched.Scope
}

func newProcess(m *Machine) *Process {
	s, p := m.world.sched, &Process{machine: m, scope: new(sched.Scope)}
	p.Env = env.Env{
		Clock:   &processClock{machine: &m.clock, process: p.scope, origin: m.clock.now()},
		Rand:    s.Rand(fmt.Sprintf("%s process %d", m.name, m.starts)),
		Workers: workers{p, s.Rand(m.name + " workers")},
		Network: network.Attach(m.world.network, m.name, p.scope),
		Tasks:   new(env.Tasks),
		Log:     newLogger(p),
	}
	return p
}

// Alive is true until the process crashes.
func (p *Process) Alive() bool { return p.scope.Alive() }

// Crash is Machine.Crash, but does nothing if this process has already ended.
func (p *Process) Crash(kind CrashKind) {
	if p.Alive() {
		p.machine.Crash(kind)
	}
}

// Disk returns the process's driver for one of its machine's disks.
func (p *Process) Disk(d *Disk) env.Disk {
	assert.That(slices.Contains(p.machine.disks, d), "a process uses the disks of its own machine")
	return pausableDisk{disk.Mount(d, p.scope), p}
}

type workers struct {
	process *Process
	random  *rand.Rand
}

// Run does the work as late as it may, so that a loop that touches its data too early shows.
func (w workers) Run(work, done func()) {
	m := w.process.machine
	m.world.sched.After(w.process.scope, m.workerDelay.Draw(w.random), func() {
		work()
		done()
	})
}

// logHandler formats nothing unless there is a trace to put it in.
type logHandler struct {
	slog.Handler
	process *Process
}

func newLogger(p *Process) *slog.Logger {
	withoutTime := func(groups []string, attribute slog.Attr) slog.Attr {
		if len(groups) == 0 && attribute.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return attribute
	}
	text := slog.NewTextHandler(logWriter{p.machine}, &slog.HandlerOptions{ReplaceAttr: withoutTime})
	return slog.New(logHandler{text, p})
}

func (h logHandler) Enabled(context.Context, slog.Level) bool {
	return h.process.machine.world.Tracing() && h.process.Alive()
}

func (h logHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attributes), h.process}
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return logHandler{h.Handler.WithGroup(name), h.process}
}

type logWriter struct{ machine *Machine }

func (w logWriter) Write(line []byte) (int, error) {
	w.machine.world.Tracef(w.machine.name, "%s", line)
	return len(line), nil
}
