package store

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/core/env"
)

const openFilesMax = 32

// files keeps a store's most recently read files open.
type files struct {
	disk env.Disk
	// open has the most recently used file last.
	open []namedFile
	// forgets counts calls of forget, so that a file opened meanwhile is not kept.
	forgets int
	closed  bool
}

type namedFile struct {
	name string
	file env.File
}

func (f *files) read(name string, buffer []byte, offset int64, done func(error)) {
	if at := f.place(name); at >= 0 {
		found := f.open[at]
		f.open = append(slices.Delete(f.open, at, at+1), found)
		found.file.Read(buffer, offset, done)
		return
	}
	forgets := f.forgets
	f.disk.Open(name, func(file env.File, err error) {
		if err != nil {
			done(err)
			return
		}
		file.Read(buffer, offset, done)
		if f.closed || f.forgets != forgets || f.place(name) >= 0 {
			file.Close()
			return
		}
		if len(f.open) == openFilesMax {
			f.close(0)
		}
		f.open = append(f.open, namedFile{name, file})
	})
}

func (f *files) place(name string) int {
	return slices.IndexFunc(f.open, func(open namedFile) bool { return open.name == name })
}

// forget is called when a name no longer means the same file.
func (f *files) forget(name string) {
	f.forgets++
	if at := f.place(name); at >= 0 {
		f.close(at)
	}
}

func (f *files) close(at int) {
	f.open[at].file.Close()
	f.open = slices.Delete(f.open, at, at+1)
}

func (f *files) closeAll() {
	f.closed = true
	for len(f.open) > 0 {
		f.close(0)
	}
}

func open(t *env.Task, disk env.Disk, name string) (env.File, error) {
	return env.Await(t, func(done func(env.File, error)) { disk.Open(name, done) })
}

func create(t *env.Task, disk env.Disk, name string) (env.File, error) {
	return env.Await(t, func(done func(env.File, error)) { disk.Create(name, done) })
}

func rename(t *env.Task, disk env.Disk, from, to string) error {
	return t.Do(func(done func(error)) { disk.Rename(from, to, done) })
}

func remove(t *env.Task, disk env.Disk, name string) error {
	if err := t.Do(func(done func(error)) { disk.Remove(name, done) }); !errors.Is(err, env.ErrNotFound) {
		return err
	}
	return nil
}

// writeFile replaces a file's contents and syncs them. The name is not synced.
func writeFile(t *env.Task, disk env.Disk, name string, data []byte) error {
	file, err := create(t, disk, name)
	if err != nil {
		return err
	}
	return overwrite(t, file, data)
}

// overwrite puts data at the start of a file, syncs it and closes it.
func overwrite(t *env.Task, file env.File, data []byte) error {
	defer file.Close()
	if err := t.Do(func(done func(error)) { file.Write([][]byte{data}, 0, done) }); err != nil {
		return err
	}
	return t.Do(file.Sync)
}
