package cold

import (
	"errors"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	ringFile = "cold.cache"
	// A block that arrives while this many are being written is not kept.
	ringWritesMax = 4
	// ringFailuresMax in a row end the use of the disk until a restart.
	ringFailuresMax = 16
	// The slots' memory is about a sixteenth of the cache's.
	memoryPerSlot = 2048
)

var (
	markRingHit  = cover.New("cold: a block comes from the cache directory")
	markRingMiss = cover.New("cold: the cache directory has lost a block")
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ring keeps blocks in one file, which is written round and round. What is where is known only
// in memory, so the file has no format, is never synced, and is begun afresh at each start.
type ring struct {
	env            env.Env
	disk           env.Disk
	file           env.File
	capacity, next int64
	// queue is in the order of writing, and slots in order of offset.
	queue    []*slot
	slotsMax int
	slots    map[meta.Key][]*slot
	writing  []*slot
	failures int
	broken   bool
}

type slot struct {
	key      meta.Key
	from, to meta.Offset
	at       int64
	size     int
	checksum uint32
}

func newRing(e env.Env, config Config) *ring {
	r := &ring{env: e, disk: config.Disk, capacity: config.DiskBytes, slots: map[meta.Key][]*slot{}, slotsMax: int(config.MemoryBytes/memoryPerSlot) + 1}
	r.disk.Create(ringFile, func(file env.File, err error) {
		if r.file = file; err != nil {
			r.abandon(err)
		} else if r.broken {
			r.close()
		}
	})
	return r
}

func (r *ring) place(key meta.Key, offset meta.Offset) ([]*slot, int) {
	slots := r.slots[key]
	return slots, sort.Search(len(slots), func(i int) bool { return slots[i].to > offset })
}

func (r *ring) plan(key meta.Key, offset meta.Offset) *Piece {
	slots, at := r.place(key, offset)
	if at == len(slots) || slots[at].from > offset {
		return nil
	}
	s := slots[at]
	return &Piece{From: s.from, To: s.to, MemoryBytes: int64(env.RoundUp(s.size)), Load: func(t *env.Task) ([]batch.Batch, error) { return r.load(t, s) }}
}

func (r *ring) load(t *env.Task, s *slot) (batches []batch.Batch, err error) {
	if r.broken {
		return nil, ErrAgain
	}
	buffer := env.NewBuffer(s.size)
	err = t.Do(func(done func(error)) { r.file.Read(buffer, s.at, done) })
	if r.note(err); err == nil {
		t.Work(r.env.Workers, func() {
			if crc32.Checksum(buffer[:s.size], castagnoli) == s.checksum {
				batches = batch.Split(buffer[:s.size])
			}
		})
	}
	if len(batches) == 0 {
		markRingMiss.Hit()
		r.unlist(s)
		return nil, ErrAgain
	}
	markRingHit.Hit()
	return batches, nil
}

func (r *ring) keep(key meta.Key, from, to meta.Offset, batches []batch.Batch) {
	s := &slot{key: key, from: from, to: to}
	for _, b := range batches {
		s.size += len(b)
	}
	if r.file == nil || len(r.writing) == ringWritesMax || s.size == 0 || int64(env.RoundUp(s.size)) > r.capacity {
		return
	}
	// A small ring can come round to a place whose write is still under way.
	if r.allot(s); slices.ContainsFunc(r.writing, s.overlaps) {
		return
	}
	r.writing = append(r.writing, s)
	r.env.Tasks.Go(func(t *env.Task) {
		var buffer []byte
		t.Work(r.env.Workers, func() {
			buffer = env.NewBuffer(s.size)
			filled := buffer[:0]
			for _, b := range batches {
				filled = append(filled, b...)
			}
			s.checksum = crc32.Checksum(filled, castagnoli)
		})
		if !r.broken {
			r.written(s, t.Do(func(done func(error)) { r.file.Write([][]byte{buffer}, s.at, done) }))
		}
		r.writing = slices.DeleteFunc(r.writing, func(other *slot) bool { return other == s })
	})
}

func (s *slot) overlaps(other *slot) bool {
	return s.at < other.at+int64(other.size) && other.at < s.at+int64(s.size)
}

// allot gives a slot the next place, and forgets the oldest ones that are in its way.
func (r *ring) allot(s *slot) {
	size := int64(env.RoundUp(s.size))
	if r.next+size > r.capacity {
		for len(r.queue) > 0 && r.queue[0].at >= r.next {
			r.dropOldest()
		}
		r.next = 0
	}
	s.at, r.next = r.next, r.next+size
	for len(r.queue) >= r.slotsMax || len(r.queue) > 0 && r.queue[0].at >= s.at && r.queue[0].at < r.next {
		r.dropOldest()
	}
	r.queue = append(r.queue, s)
}

func (r *ring) dropOldest() {
	r.unlist(r.queue[0])
	r.queue[0].to = r.queue[0].from // If it is still being written, it must not be listed then.
	r.queue = r.queue[1:]
}

func (r *ring) written(s *slot, err error) {
	if errors.Is(err, env.ErrNoSpace) {
		r.capacity = min(r.capacity, s.at)
		return
	}
	slots, at := r.place(s.key, s.from)
	if at < len(slots) {
		s.to = min(s.to, slots[at].from)
	}
	if r.note(err); err == nil && s.from < s.to {
		r.slots[s.key] = slices.Insert(slots, at, s)
	}
}

func (r *ring) unlist(s *slot) {
	slots, at := r.place(s.key, s.from)
	if at == len(slots) || slots[at] != s {
		return
	}
	if r.slots[s.key] = slices.Delete(slots, at, at+1); len(slots) == 1 {
		delete(r.slots, s.key)
	}
}

func (r *ring) note(err error) {
	if err == nil {
		r.failures = 0
	} else if r.failures++; r.failures == ringFailuresMax {
		r.abandon(err)
	}
}

func (r *ring) abandon(cause error) {
	r.env.Log.Error("the cache directory is failing, so cold reads go on without it", "directory", r.disk.Name(), "cause", cause)
	r.close()
}

func (r *ring) close() {
	if r.broken = true; r.file != nil {
		r.file.Close()
		r.file = nil
	}
}
