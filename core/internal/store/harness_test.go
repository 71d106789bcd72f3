package store

import (
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func init() { assert.NoError(flag.Set("rapid.seed", "1"), "rapid has this flag") }

const (
	block        = env.BlockBytes
	sector       = 512
	segmentBytes = 32 * block
	// moment is long enough for any I/O that is not held, and too short for a witness.
	moment = 50 * time.Millisecond
)

// tester is a testing.TB or a rapid.T.
type tester interface {
	require.TestingT
	Cleanup(func())
}

// always is a policy that makes the same decision every time. The zero value does nothing.
type always flush.Decision

func (a always) Decide(flush.Status) flush.Decision { return flush.Decision(a) }

// rig is a store on a simulated machine, and its owner. Entries are words, padded with spaces.
type rig struct {
	t          tester
	world      *world.World
	machine    *world.Machine
	disk       *world.Disk
	process    *world.Process
	config     Config
	cacheBytes int64
	store      *Store
	checkpoint func() string
}

func newRig(t tester, seed uint64, disk world.DiskConfig) *rig {
	r := &rig{t: t, world: world.New(seed), cacheBytes: units.MiB, checkpoint: func() string { return "checkpoint" }}
	t.Cleanup(r.world.Close)
	r.machine = r.world.AddMachine("broker")
	r.disk = r.machine.AddDisk("data", disk)
	r.config = Config{Name: "data", SegmentBytes: segmentBytes,
		Tuning: Tuning{Policy: always{Write: true}, Cap: flush.NoCap(), BufferBytes: 8 * block}}
	return r
}

// started returns a new store whose spare is ready.
func started(t tester, changes ...func(*Config)) *rig {
	r := newRig(t, 1, world.DiskConfig{})
	for _, change := range changes {
		change(&r.config)
	}
	r.restart()
	return r
}

func (r *rig) Checkpoint(frame.Segment) []byte { return []byte(r.checkpoint()) }

func (r *rig) Progress() {}

// run gives up on body if the process crashes.
func (r *rig) run(body func(*env.Task) error) (err error) {
	finished := false
	r.process.Env.Tasks.Go(func(t *env.Task) { err = body(t); finished = true })
	require.True(r.t, r.world.RunUntil(func() bool { return finished || !r.process.Alive() }, time.Minute), "the task is stuck")
	return err
}

func (r *rig) boot() {
	r.machine.Crash(world.ProcessKill)
	r.process = r.machine.Start()
	r.config.Env, r.config.Disk, r.config.Cache = r.process.Env, r.process.Disk(r.disk), NewCache(r.cacheBytes)
}

func (r *rig) open() (found Found, err error) {
	r.boot()
	return found, r.run(func(t *env.Task) (err error) { r.store, found, err = Open(t, r.config); return err })
}

func (r *rig) start() error { return r.run(func(t *env.Task) error { return r.store.Start(t, r) }) }

// restart kills the process if there is one, and tells what the next one finds.
func (r *rig) restart() string {
	found, err := r.open()
	require.NoError(r.t, err)
	require.NoError(r.t, r.start())
	r.settle()
	return words(found.Items)
}

func (r *rig) settle() { r.world.RunFor(moment) }

func (r *rig) stop() { require.NoError(r.t, r.run(r.store.Close)) }

func (r *rig) roll() {
	require.NoError(r.t, r.run(r.store.RollNow))
	r.settle()
}

func (r *rig) free(id frame.Segment) {
	require.NoError(r.t, r.run(func(t *env.Task) error { return r.store.Free(t, id) }))
}

func (r *rig) rescan(id frame.Segment) string {
	var items []frame.Item
	require.NoError(r.t, r.run(func(t *env.Task) (err error) { items, err = r.store.Rescan(t, id); return err }))
	return words(items)
}

func (r *rig) append(text string) (*Ticket, frame.Position) {
	require.NoError(r.t, r.store.Admit(frame.EntryBytes(len(text))))
	return r.store.Append(frame.Entry{Kind: frame.Record}, []byte(text), 1)
}

// write appends a frame of its own, and lets the policy deal with it.
func (r *rig) write(text string) *Ticket {
	ticket, _ := r.append(text)
	r.settle()
	return ticket
}

// sync appends each text as a frame of its own, and syncs it before the next.
func (r *rig) sync(texts ...string) (last frame.Position) {
	for _, text := range texts {
		ticket, _ := r.append(text)
		require.NoError(r.t, r.run(r.store.Drain))
		require.True(r.t, ticket.Reached(setting.Synced))
		last = ticket.start
	}
	return last
}

// spoil changes one stored byte.
func (r *rig) spoil(at frame.Position) {
	name := logName(at.Segment())
	r.disk.Overwrite(name, at.Offset(), []byte{^r.disk.ReadFile(name)[at.Offset()]})
}

func (r *rig) image() map[string]string {
	files := map[string]string{}
	for _, file := range r.disk.Files() {
		files[file.Name] = string(r.disk.ReadFile(file.Name))
	}
	return files
}

func (r *rig) requireRefused(cause error) {
	before := r.image()
	_, err := r.open()
	require.ErrorIs(r.t, err, cause)
	require.Equal(r.t, before, r.image())
}

func logName(id frame.Segment) string { return fmt.Sprintf("data-%010d.log", id) }

func padded(word string, size int) string { return word + strings.Repeat(" ", max(0, size-len(word))) }

func words(items []frame.Item) string {
	var all []string
	for _, item := range items {
		if item.IsHole() {
			all = append(all, "hole")
		}
		all = append(all, strings.Fields(string(item.Data))...)
	}
	return strings.Join(all, " ")
}
