package world_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/sim/world"
)

type loop struct {
	env.Clock
	world *world.World
}

func (r *rig) loop() loop { return loop{r.process.Env.Clock, r.World} }

func (l loop) Drive(start func(done func())) {
	finished := false
	l.After(0, func() { start(func() { finished = true }) })
	l.world.RunUntil(func() bool { return finished }, time.Hour)
}

func TestTheClockKeepsTheContract(t *testing.T) {
	for name, drift := range map[string]int64{"true": 0, "fast": 123_457, "slow": -123_457} {
		t.Run(name, func(t *testing.T) {
			contract.Clock(t, func(t *testing.T) contract.Loop {
				r := newRig(t, 1, world.DiskConfig{})
				r.machine.SetDrift(drift)
				return r.loop()
			})
		})
	}
}

func TestWorkersKeepTheContract(t *testing.T) {
	contract.Workers(t, func(t *testing.T) (contract.Loop, env.Workers) {
		r := newRig(t, 1, world.DiskConfig{})
		return r.loop(), r.process.Env.Workers
	})
}

func TestRandKeepsTheContract(t *testing.T) {
	contract.Rand(t, func(t *testing.T) env.Rand { return newRig(t, 1, world.DiskConfig{}).process.Env.Rand })
}

func TestDisksKeepTheContract(t *testing.T) {
	for name, config := range map[string]world.DiskConfig{
		"direct":      {},
		"buffered":    {Buffered: true},
		"small cache": {Buffered: true, DirtyBytes: 2 * block, PageCacheBytes: 4 * block, Profile: world.HDD()},
		"fixed":       {Profile: world.FixedLatency(0, time.Millisecond)},
		"raid0":       array(env.RAID0, 3),
		"raid1":       array(env.RAID1, 2),
		"raid10":      array(env.RAID10, 4),
		"raid5":       array(env.RAID5, 4),
		"raid6":       array(env.RAID6, 6),
		"protected":   {RAID: array(env.RAID5, 4).RAID, Cache: world.ProtectedCache, CacheBytes: 16 * block},
		"lying":       {Cache: world.LyingCache},
	} {
		t.Run(name, func(t *testing.T) {
			contract.Disk(t, func(t *testing.T) (contract.Loop, env.Disk) {
				r := newRig(t, 1, config)
				if config.RAID.Level == env.RAID6 {
					r.disk.FailMember(1)
				}
				return r.loop(), r.driver
			})
		})
	}
}

func TestABucketKeepsTheContract(t *testing.T) {
	contract.Objects(t, func(t *testing.T) (contract.Loop, env.Objects) {
		r := newRig(t, 1, world.DiskConfig{})
		bucket := r.AddBucket("tier", world.BucketConfig{PageKeys: 3})
		bucket.SetRate(world.ShortPage, 0.5)
		return r.loop(), r.process.Objects(bucket)
	})
}

func TestTheNetworkKeepsTheContract(t *testing.T) {
	for name, link := range map[string]world.Link{
		"perfect": {},
		"choppy":  {Delay: world.Delay{Tail: 100 * time.Microsecond}, BytesPerSecond: 1e9, ShortReads: 0.7},
	} {
		t.Run(name, func(t *testing.T) {
			contract.Network(t, func(t *testing.T) (contract.Loop, env.Network, contract.Dial) {
				r := newRig(t, 1, world.DiskConfig{})
				r.Network().SetDefaultLink(link)
				return r.loop(), r.process.Env.Network, r.dialForContract
			})
		})
	}
}

// pullingPeer reads only while it is asked to.
type pullingPeer struct {
	*world.Peer
	world    *world.World
	received []byte
	cause    error
	wanted   int
	reader   func([]byte, error)
}

func (r *rig) dialForContract(address string, done func(contract.Peer, error)) {
	p, connected := &pullingPeer{world: r.World}, false
	p.Peer = r.Network().Dial("client", address, world.PeerHandler{
		Connected: func() { connected = true; done(p, nil) },
		Data:      func(data []byte) { p.received = append(p.received, data...); p.serve() },
		Closed: func(cause error) {
			if p.cause = cause; connected {
				p.serve()
			} else {
				done(nil, cause)
			}
		},
	})
	p.PauseReading()
}

func (p *pullingPeer) Write(data []byte, done func(error)) {
	p.Peer.Write(data)
	p.world.After(0, func() { done(nil) })
}

func (p *pullingPeer) Read(bytes int, done func([]byte, error)) {
	p.wanted, p.reader = bytes, done
	p.ResumeReading()
	p.world.After(0, p.serve)
}

func (p *pullingPeer) serve() {
	done := p.reader
	switch {
	case done == nil:
	case len(p.received) >= p.wanted:
		data := p.received[:p.wanted]
		p.received, p.reader = p.received[p.wanted:], nil
		p.PauseReading()
		done(data, nil)
	case p.cause != nil:
		p.reader = nil
		done(nil, p.cause)
	}
}
