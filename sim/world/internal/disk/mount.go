package disk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// ErrIO is the failure of a simulated drive.
var ErrIO = errors.New("input/output error")

// mount is one process's view of a disk. Once the process has ended it does nothing.
type mount struct {
	disk    *Disk
	process *sched.Scope
}

// Mount returns the env.Disk of a process.
func Mount(d *Disk, process *sched.Scope) env.Disk { return mount{d, process} }

// call is an operation in flight that needs only the kernel.
type call struct{ effect func() error }

// call runs effect after a delay, unless a fault strikes, and reports to done.
func (m mount) call(verb, name string, effect func() error, done func(error)) {
	if !m.process.Alive() {
		return
	}
	d, c, subject := m.disk, &call{effect}, &inode{name: name}
	d.sched.MixText(verb)
	d.sched.MixText(name)
	d.calls = append(d.calls, c)
	d.begin(m.process, subject, everything, func() {
		d.fromMemory(m.process, 0, func() {
			d.calls = without(d.calls, c)
			err := ErrIO
			if !d.lost && !d.strikes(FailedCall, subject, everything) {
				err = effect()
			}
			done(d.report(verb, name, extent{}, err))
		})
	})
}

func without[T comparable](list []T, item T) []T {
	place := slices.Index(list, item)
	return slices.Delete(list, place, place+1)
}

// report traces the end of an operation, and says in its error what it was.
func (d *Disk) report(verb, name string, part extent, err error) error {
	if d.sched.Tracing() {
		line := fmt.Sprintf("%s %q", verb, name)
		if part.bytes > 0 {
			line += fmt.Sprintf(" %d+%d", part.offset, part.bytes)
		}
		if err != nil {
			line += ": " + err.Error()
		}
		d.sched.Tracef(d.label, "%s", line)
	}
	if err != nil {
		return fmt.Errorf("%s %s/%s: %w", verb, d.name, name, err)
	}
	return nil
}

func checkName(name string) {
	assert.That(name != "" && name != "." && name != ".." && !strings.Contains(name, "/"), "a file's name is not a path")
}

func (m mount) Name() string { return m.disk.name }

func (m mount) Array() env.Array { return m.disk.Array() }

func (m mount) List(done func([]env.FileInfo, error)) {
	var files []env.FileInfo
	m.call("list", "", func() error {
		files = m.disk.Files()
		return nil
	}, func(err error) { done(files, err) })
}

func (m mount) Space(done func(env.Space, error)) {
	var space env.Space
	m.call("measure", "", func() error {
		space = env.Space{TotalBytes: max(m.disk.config.CapacityBytes, m.disk.UsedBytes()), FreeBytes: m.disk.freeBytes()}
		return nil
	}, func(err error) { done(space, err) })
}

func (m mount) Create(name string, done func(env.File, error)) {
	checkName(name)
	var opened env.File
	m.call("create", name, func() error {
		d := m.disk
		if d.outOfSpace(&inode{name: name}, everything, 1) {
			return env.ErrNoSpace
		}
		n := d.newInode()
		d.changeName(n, "", name)
		opened = m.open(n)
		return nil
	}, func(err error) { done(opened, err) })
}

func (m mount) Open(name string, done func(env.File, error)) {
	var opened env.File
	m.callOn("open", name, func(n *inode) {
		m.disk.dropCleanPages(n)
		opened = m.open(n)
	}, func(err error) { done(opened, err) })
}

func (m mount) Rename(from, to string, done func(error)) {
	checkName(to)
	m.callOn("rename", from, func(n *inode) {
		m.disk.sched.MixText(to)
		m.disk.sched.Tracef(m.disk.label, "%q becomes %q", from, to)
		m.disk.changeName(n, from, to)
	}, done)
}

func (m mount) Remove(name string, done func(error)) {
	m.callOn("remove", name, func(n *inode) { m.disk.changeName(n, name, "") }, done)
}

// callOn is call for an operation on a file that must exist.
func (m mount) callOn(verb, name string, effect func(*inode), done func(error)) {
	checkName(name)
	m.call(verb, name, func() error {
		n := m.disk.names[name]
		if n == nil {
			return env.ErrNotFound
		}
		effect(n)
		return nil
	}, done)
}

// outOfSpace reports whether an operation that needs more bytes must fail.
func (d *Disk) outOfSpace(n *inode, part extent, more int64) bool {
	if more > d.freeBytes() {
		d.record(NoSpace, n, part)
		return true
	}
	return d.strikes(NoSpace, n, part)
}
