package world_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world"
)

const block = env.BlockBytes

// rig is one machine with one disk, whose operations a test can wait for.
type rig struct {
	*world.World
	t       testing.TB
	machine *world.Machine
	disk    *world.Disk
	process *world.Process
	driver  env.Disk
}

func newRig(t testing.TB, seed uint64, config world.DiskConfig) *rig {
	r := &rig{World: world.New(seed), t: t}
	t.Cleanup(r.Close)
	r.machine = r.AddMachine("broker")
	r.disk = r.machine.AddDisk("data", config)
	r.start()
	return r
}

func directAndBuffered(t *testing.T, story func(t *testing.T, config world.DiskConfig)) {
	t.Run("direct", func(t *testing.T) { story(t, world.DiskConfig{}) })
	t.Run("buffered", func(t *testing.T) { story(t, world.DiskConfig{Buffered: true}) })
}

func (r *rig) start() {
	r.process = r.machine.Start()
	r.driver = r.process.Disk(r.disk)
}

func (r *rig) restart(kind world.CrashKind) {
	r.machine.Crash(kind)
	r.start()
}

func (r *rig) cutPower(outcome world.Outcome) {
	r.machine.CutPower(outcome)
	r.start()
}

// pending is an operation that was submitted.
type pending struct {
	done bool
	err  error
}

func submit(start func(done func(error))) *pending {
	p := new(pending)
	start(func(err error) { p.done, p.err = true, err })
	return p
}

func (r *rig) wait(p *pending) error {
	r.t.Helper()
	require.True(r.t, r.RunUntil(func() bool { return p.done }, time.Hour), "the operation completes")
	return p.err
}

func (r *rig) do(start func(done func(error))) error { return r.wait(submit(start)) }

func (r *rig) must(start func(done func(error))) {
	r.t.Helper()
	require.NoError(r.t, r.do(start))
}

func await[T any](r *rig, start func(done func(T, error))) (value T, err error) {
	err = r.do(func(done func(error)) { start(func(v T, err error) { value = v; done(err) }) })
	return value, err
}

func (r *rig) tryCreate(name string) (env.File, error) {
	return await(r, func(done func(env.File, error)) { r.driver.Create(name, done) })
}

// create makes a file whose name is durable, with durable content if some is given.
func (r *rig) create(name, content string) env.File {
	r.t.Helper()
	file, err := r.tryCreate(name)
	require.NoError(r.t, err)
	if content != "" {
		r.must(writing(file, 0, content))
		r.must(file.Sync)
	}
	r.must(r.driver.SyncNames)
	return file
}

func (r *rig) open(name string) env.File {
	r.t.Helper()
	file, err := await(r, func(done func(env.File, error)) { r.driver.Open(name, done) })
	require.NoError(r.t, err)
	return file
}

// expand gives one block for each letter, filled with it. A dot is a block of zeros.
func expand(letters string) []byte {
	data := env.NewBuffer(len(letters) * block)
	for i, letter := range []byte(letters) {
		if letter != '.' {
			copy(data[i*block:], bytes.Repeat([]byte{letter}, block))
		}
	}
	return data
}

// abridge undoes expand, for pieces of any size. A mixed piece is a question mark.
func abridge(data []byte, pieceBytes int) string {
	var letters []byte
	for ; len(data) > 0; data = data[pieceBytes:] {
		switch {
		case bytes.Count(data[:pieceBytes], data[:1]) != pieceBytes:
			letters = append(letters, '?')
		case data[0] == 0:
			letters = append(letters, '.')
		default:
			letters = append(letters, data[0])
		}
	}
	return string(letters)
}

func writing(file env.File, firstBlock int, letters string) func(func(error)) {
	return func(done func(error)) { file.Write([][]byte{expand(letters)}, int64(firstBlock)*block, done) }
}

func allocating(file env.File, blocks int) func(func(error)) {
	return func(done func(error)) { file.Allocate(int64(blocks)*block, done) }
}

func (r *rig) renaming(from, to string) func(func(error)) {
	return func(done func(error)) { r.driver.Rename(from, to, done) }
}

func (r *rig) removing(name string) func(func(error)) {
	return func(done func(error)) { r.driver.Remove(name, done) }
}

func (r *rig) tryRead(file env.File, firstBlock, blocks int) (string, error) {
	buffer := env.NewBuffer(blocks * block)
	err := r.do(func(done func(error)) { file.Read(buffer, int64(firstBlock)*block, done) })
	return abridge(buffer, block), err
}

func (r *rig) read(file env.File, firstBlock, blocks int) string {
	r.t.Helper()
	letters, err := r.tryRead(file, firstBlock, blocks)
	require.NoError(r.t, err)
	return letters
}

func (r *rig) content(name string) string { return abridge(r.disk.ReadFile(name), block) }

func (r *rig) names() (names []string) {
	for _, file := range r.disk.Files() {
		names = append(names, file.Name)
	}
	return names
}

func (r *rig) timed(start func(done func(error))) time.Duration {
	r.t.Helper()
	began := r.Now()
	r.must(start)
	return r.Now() - began
}

// outcomes runs a story under many seeds, and counts its results.
func outcomes(t *testing.T, seeds int, config world.DiskConfig, story func(*rig) string) map[string]int {
	counts := map[string]int{}
	for seed := range seeds {
		r := newRig(t, uint64(seed), config)
		counts[story(r)]++
		r.Close()
	}
	return counts
}

func requireOutcomes(t *testing.T, counts map[string]int, expected ...string) {
	t.Helper()
	var seen []string
	for outcome := range counts {
		seen = append(seen, outcome)
	}
	require.ElementsMatch(t, expected, seen)
}
