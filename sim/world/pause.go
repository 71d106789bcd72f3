package world

import "github.com/sluice/sluice/core/env"

// Pause freezes the process once the current event has ended, as SIGSTOP or a long stall of its
// virtual machine would. Its timers, completions and messages are held. Its clocks run on, and
// its kernel still takes connections, and bytes until their windows are full. It may crash
// while it is paused. Pause does nothing to a process that is paused or has ended.
func (p *Process) Pause() {
	if p.Alive() && !p.Paused() {
		p.machine.world.Tracef(p.machine.name, "PAUSE")
		p.scope.Pause()
	}
}

// Resume undoes Pause: all that was held happens at once, in order.
func (p *Process) Resume() {
	if p.Paused() {
		p.machine.world.Tracef(p.machine.name, "RESUME")
		p.machine.world.sched.Resume(p.scope)
	}
}

// Paused is true from Pause until Resume or a crash.
func (p *Process) Paused() bool { return p.scope.Paused() }

// pausableDisk holds back a disk's completions, which come in events of the drives and not of
// the process, and so would get past a pause.
type pausableDisk struct {
	env.Disk
	process *Process
}

type pausableFile struct {
	env.File
	process *Process
}

func heldResult[T any](p *Process, done func(T, error)) func(T, error) {
	return func(value T, err error) {
		if p.Paused() {
			p.machine.world.sched.After(p.scope, 0, func() { done(value, err) })
		} else {
			done(value, err)
		}
	}
}

func (p *Process) held(done func(error)) func(error) {
	return func(err error) {
		if p.Paused() {
			p.machine.world.sched.After(p.scope, 0, func() { done(err) })
		} else {
			done(err)
		}
	}
}

func (d pausableDisk) opened(done func(env.File, error)) func(env.File, error) {
	return heldResult(d.process, func(file env.File, err error) {
		if err == nil {
			file = pausableFile{file, d.process}
		}
		done(file, err)
	})
}

func (d pausableDisk) List(done func([]env.FileInfo, error)) {
	d.Disk.List(heldResult(d.process, done))
}

func (d pausableDisk) Create(name string, done func(env.File, error)) {
	d.Disk.Create(name, d.opened(done))
}

func (d pausableDisk) Open(name string, done func(env.File, error)) {
	d.Disk.Open(name, d.opened(done))
}

func (d pausableDisk) Rename(from, to string, done func(error)) {
	d.Disk.Rename(from, to, d.process.held(done))
}

func (d pausableDisk) Remove(name string, done func(error)) {
	d.Disk.Remove(name, d.process.held(done))
}

func (d pausableDisk) SyncNames(done func(error)) { d.Disk.SyncNames(d.process.held(done)) }

func (d pausableDisk) Space(done func(env.Space, error)) { d.Disk.Space(heldResult(d.process, done)) }

func (f pausableFile) Read(buffer []byte, offset int64, done func(error)) {
	f.File.Read(buffer, offset, f.process.held(done))
}

func (f pausableFile) Write(buffers [][]byte, offset int64, done func(error)) {
	f.File.Write(buffers, offset, f.process.held(done))
}

func (f pausableFile) Allocate(size int64, done func(error)) {
	f.File.Allocate(size, f.process.held(done))
}

func (f pausableFile) Sync(done func(error)) { f.File.Sync(f.process.held(done)) }
