package run

import (
	"time"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

func (s *storm) upsetTier(mishap mix.Mishap) {
	s.world.Tracef("storm", "%s", mishap)
	h, bucket := s.host, s.host.tier()
	switch mishap {
	case mix.Outage, mix.Throttling, mix.SlowStore, mix.LostReplies, mix.LateWrites, mix.ShortPages:
		fault, rate := mishap.InBucket()
		bucket.SetRate(fault, rate)
		s.world.After(s.r.Duration(500*time.Millisecond, time.Minute), func() { bucket.SetRate(fault, 0) })
	case mix.CrashAtRequest:
		s.writes = s.r.Size(1, 8)
	case mix.DamagedObject, mix.MissingObject:
		s.damageObject(bucket, mishap == mix.MissingObject)
	case mix.FailingCache, mix.RottenCache, mix.WipedCache:
		s.upsetCache(mishap, h.cache)
	case mix.Pressure:
		disk := mix.OneOf(s.r, h.disks...)
		disk.SetCapacity(disk.UsedBytes() + int64(s.r.Size(1, 6))*s.mix.Node.SegmentBytes)
	case mix.LostArray, mix.TakeOver:
		s.restore(mishap == mix.TakeOver)
	case mix.DamagedJournal:
		if entries := s.bucket.Objects(journalFolder); s.successor == nil && len(entries) > 1 {
			s.History.Struck(check.DamagedJournal)
			s.bucket.WriteObject(entries[len(entries)-1].Key, []byte("rotten"))
			s.restore(false)
		}
	case mix.Flush:
		h.flush(func() {})
	case mix.FlushAndLoss:
		h.flush(func() { s.world.AfterEvents(0, func() { s.loseArrayOf(h) }) })
	case mix.Verify:
		h.verify()
	case mix.AddDirectory:
		h.addDirectory(func() {})
	case mix.Drain:
		h.drain()
	}
}

func (s *storm) loseArrayOf(h *host) {
	if !s.calm && h == s.host {
		s.restore(false)
	}
}

// countWrite crashes the node while a request is on its way, or in the steps that follow it.
func (s *storm) countWrite() {
	if s.writes == 0 {
		return
	}
	if s.writes--; s.writes == 0 {
		s.world.AfterEvents(uint64(s.r.Size(1, 30)-1), func() {
			hitIf(!s.calm, markAtRequest)
			s.host.crash()
		})
	}
}

func (s *storm) damageObject(bucket *world.Bucket, remove bool) {
	objects := bucket.Objects(meta.DataFolder)
	if len(objects) == 0 {
		return
	}
	key := mix.OneOf(s.r, objects...).Key
	s.world.Tracef("storm", "FAULT in %s", key)
	s.History.Struck(check.DamagedTier)
	markDamagedObject.Hit()
	switch data := bucket.ReadObject(key); {
	case remove || len(data) == 0:
		bucket.RemoveObject(key)
	case s.r.Chance(0.2):
		bucket.WriteObject(key, data[:s.r.IntN(len(data))])
	default:
		data[s.r.IntN(len(data))] ^= 1 << s.r.IntN(8)
		bucket.WriteObject(key, data)
	}
}

// upsetCache does what may outlast the storm, since the node must do without its cache directory.
func (s *storm) upsetCache(mishap mix.Mishap, cache *world.Disk) {
	switch {
	case cache == nil:
	case mishap == mix.FailingCache:
		cache.SetRate(mix.OneOf(s.r, world.FailedRead, world.FailedWrite, world.FailedCall, world.NoSpace, world.LostWrite), mix.OneOf(s.r, 0.2, 1))
	case mishap == mix.RottenCache:
		cache.SetRate(world.Rot, 0.3)
	default:
		for _, file := range cache.Files() {
			cache.Overwrite(file.Name, 0, make([]byte, file.Bytes))
		}
	}
}
