// Package device models the drives under a file system: how long each request takes, and
// which addresses a failure destroys. It holds no data. A plain drive is an array of one.
package device

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// Config describes an array.
type Config struct {
	Profile       Profile
	RAID          RAID
	CapacityBytes int64
	// ProtectedBytes is the size of a battery-backed cache in front of the members, if any.
	ProtectedBytes int64
	// Unreadable is called when the rebuild of a member meets a sector that it cannot read.
	Unreadable func(member int)
	// Rebuilt is called when a member is whole again.
	Rebuilt func()
}

// Stats counts the work of the members.
type Stats struct {
	MemberReads        int64
	MemberWrites       int64
	MemberBytesRead    int64
	MemberBytesWritten int64
	// FullStripeBytes is the data that reached the members in writes of whole stripes.
	FullStripeBytes int64
}

// Array is a set of drives with one address space.
type Array struct {
	layout
	config  Config
	profile Profile
	sched   *sched.Scheduler
	random  *rand.Rand
	// requests ends when the machine goes down.
	requests *sched.Scope
	// rebuild is the scope of the running rebuild, or nil.
	rebuild *sched.Scope
	down    bool
	drives  []member
	cache   protectedCache
	stats   Stats
	// reads and writes are scratch space: what one request asks of each member.
	reads, writes []span
}

// New returns a healthy, idle array.
func New(s *sched.Scheduler, random *rand.Rand, config Config) *Array {
	assert.NoError(config.RAID.Validate(), "the array can be built")
	l := newLayout(config.RAID)
	config.RAID.MemberBytes = cmp.Or(config.RAID.MemberBytes, config.CapacityBytes/int64(l.data))
	config.RAID.RebuildBytesPerSecond = cmp.Or(config.RAID.RebuildBytesPerSecond, 100e6)
	a := &Array{
		layout: l, config: config, profile: config.Profile, sched: s, random: random,
		requests: new(sched.Scope), drives: make([]member, l.members),
		reads: make([]span, l.members), writes: make([]span, l.members),
	}
	for i := range a.drives {
		a.drives[i].lanes = make([]time.Duration, config.Profile.QueueDepth)
	}
	return a
}

// Stats is the work done so far.
func (a *Array) Stats() Stats { return a.stats }

// Describe gives the geometry and health as the core sees them.
func (a *Array) Describe() env.Array {
	if a.config.RAID.Level == env.NoRAID {
		return env.Array{}
	}
	return env.Array{
		Level: a.config.RAID.Level, ChunkBytes: a.chunk, DataDisks: a.data,
		Degraded: a.missing(0, a.members) > 0, Rebuilding: a.rebuilding() >= 0,
	}
}

// Read calls done when the bytes at address have been read.
func (a *Array) Read(address, bytes int64, done func()) {
	a.planRead(span{address, bytes})
	a.sched.At(a.requests, a.issueReads(), done)
}

// Write calls done when the bytes at address are in a cache of the array.
func (a *Array) Write(address, bytes int64, done func()) {
	if a.config.ProtectedBytes > 0 {
		a.absorb(span{address, bytes}, done)
	} else {
		a.writeThrough(span{address, bytes}, done)
	}
}

func (a *Array) writeThrough(whole span, done func()) {
	a.stats.FullStripeBytes += a.fullStripeBytes(whole)
	if mustRead := a.planWrite(whole); !mustRead {
		a.sched.At(a.requests, a.issueWrites(), done)
		return
	}
	a.sched.At(a.requests, a.issueReads(), func() {
		a.planWrite(whole)
		a.sched.At(a.requests, a.issueWrites(), done)
	})
}

// Flush calls done when every member has emptied its cache, after committing the file
// system's journal if asked to.
func (a *Array) Flush(journal bool, done func()) {
	if a.config.ProtectedBytes > 0 {
		a.sched.After(a.requests, a.Jitter(a.profile.Call), done)
		return
	}
	latency := a.profile.Flush
	if journal {
		latency += a.profile.Journal
	}
	var finish time.Duration
	for i := range a.drives {
		if m := &a.drives[i]; m.health != failed {
			finish = max(finish, m.serve(a.sched.Now(), a.Jitter(latency), 0))
		}
	}
	a.sched.At(a.requests, finish, done)
}

func (a *Array) issueReads() (finish time.Duration) {
	for i, part := range a.reads {
		if m := &a.drives[i]; part.bytes > 0 && m.health == healthy {
			finish = max(finish, a.readMember(m, part))
		}
	}
	return finish
}

func (a *Array) issueWrites() (finish time.Duration) {
	for i, part := range a.writes {
		if m := &a.drives[i]; part.bytes > 0 && m.health != failed {
			finish = max(finish, a.writeMember(m, part))
		}
	}
	return finish
}

// Halt drops every request, and suspends a rebuild until Boot.
func (a *Array) Halt() {
	a.requests.Stop()
	a.requests, a.cache, a.down = new(sched.Scope), protectedCache{}, true
	for i := range a.drives {
		clear(a.drives[i].lanes)
		a.drives[i].channel = 0
	}
	a.restartRebuild()
}

// Boot undoes Halt.
func (a *Array) Boot() {
	if a.down {
		a.down = false
		a.restartRebuild()
	}
}
