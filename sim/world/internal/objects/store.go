// Package objects is the simulated twin of env.Objects.
//
// The methods of Store are for tests and scenarios. What only a machine may do is a function.
package objects

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// Config describes a store. The zero value is like S3 from within its region.
type Config struct {
	// Latency is the time of a request apart from its bytes: 30 ms on average by default.
	Latency sched.Delay
	// BytesPerSecond is the speed of each request: 100 MB/s by default.
	BytesPerSecond int64
	// Lateness is how long after its failure a late write takes effect, and how long a slow request
	// is held up: 10 s on average by default.
	Lateness sched.Delay
	// PageKeys is the most keys on one page of a listing: 1,000 by default.
	PageKeys int
}

// Fault is a way in which a store misbehaves.
type Fault int

// The faults. Package world documents them.
const (
	FailedRequest Fault = iota
	LostReply
	LateWrite
	ShortPage
	SlowRequest
	faultKinds
)

func (f Fault) String() string {
	return [faultKinds]string{"failed request", "lost reply", "late write", "short page", "slow request"}[f]
}

// Stats counts the requests that processes submitted.
type Stats struct {
	Puts, Gets, Deletes, Lists int64
	BytesPut, BytesGot         int64
}

// Store is a bucket. It outlives the processes that use it.
type Store struct {
	name   string
	config Config
	sched  *sched.Scheduler
	// dice decides when rates fire, and random all else.
	dice, random *rand.Rand
	// objects is sorted by key.
	objects []object
	stats   Stats

	rates [faultKinds]float64
	armed []armedFault
	fired [faultKinds]int
	watch func(key string)
}

type object struct {
	key  string
	data []byte
}

type armedFault struct {
	fault  Fault
	prefix string
}

// New returns an empty store.
func New(s *sched.Scheduler, name string, config Config) *Store {
	config.Latency = cmp.Or(config.Latency, sched.Delay{Least: 15 * time.Millisecond, Tail: 15 * time.Millisecond})
	config.BytesPerSecond = cmp.Or(config.BytesPerSecond, 100e6)
	config.Lateness = cmp.Or(config.Lateness, sched.Delay{Tail: 10 * time.Second})
	config.PageKeys = cmp.Or(config.PageKeys, 1000)
	return &Store{
		name: name, config: config, sched: s,
		dice: s.Rand("store " + name + " faults"), random: s.Rand("store " + name + " latency"),
	}
}

// Stats counts the requests so far.
func (s *Store) Stats() Stats { return s.stats }

// SetRate makes a fault strike each request that it applies to with the given probability.
// FailedRequest at a rate of one is an outage.
func (s *Store) SetRate(fault Fault, probability float64) { s.rates[fault] = probability }

// Inject makes a fault strike the next request that it applies to whose key, or prefix for a
// listing, begins with prefix.
func (s *Store) Inject(fault Fault, prefix string) {
	s.armed = append(s.armed, armedFault{fault, prefix})
}

// Calm ends all rates and waiting injections. Late writes that are on their way still land.
func (s *Store) Calm() { s.rates, s.armed = [faultKinds]float64{}, nil }

// WatchWrites has watch called as each put or delete is submitted, so that a crash can be aimed at it.
func (s *Store) WatchWrites(watch func(key string)) { s.watch = watch }

// Fired is how often a fault has really struck.
func (s *Store) Fired(fault Fault) int { return s.fired[fault] }

func (s *Store) strikes(fault Fault, key string) bool {
	place := slices.IndexFunc(s.armed, func(a armedFault) bool { return a.fault == fault && strings.HasPrefix(key, a.prefix) })
	if place >= 0 {
		s.armed = slices.Delete(s.armed, place, place+1)
	} else if !sched.Chance(s.dice, s.rates[fault]) {
		return false
	}
	s.fired[fault]++
	s.sched.MixText(fault.String())
	s.sched.Tracef(s.name, "FAULT %v %q", fault, key)
	return true
}

// Objects lists the objects whose keys begin with prefix, in order.
func (s *Store) Objects(prefix string) []env.ObjectInfo { return s.scan(prefix, "", len(s.objects)) }

// ReadObject returns a copy of an object, or nil if there is none.
func (s *Store) ReadObject(key string) []byte {
	if place, found := s.find(key); found {
		return append([]byte{}, s.objects[place].data...)
	}
	return nil
}

// WriteObject creates or replaces an object at once.
func (s *Store) WriteObject(key string, data []byte) {
	s.sched.MixBytes(data)
	s.keep(key, slices.Clone(data))
}

// RemoveObject deletes an object at once, if there is one.
func (s *Store) RemoveObject(key string) {
	if place, found := s.find(key); found {
		s.objects = slices.Delete(s.objects, place, place+1)
	}
}

func (s *Store) find(key string) (place int, found bool) {
	return slices.BinarySearchFunc(s.objects, key, func(o object, key string) int { return strings.Compare(o.key, key) })
}

func (s *Store) keep(key string, data []byte) {
	if place, found := s.find(key); found {
		s.objects[place].data = data
	} else {
		s.objects = slices.Insert(s.objects, place, object{key, data})
	}
}

// scan lists at most limit objects with the prefix, beginning at the key from.
func (s *Store) scan(prefix, from string, limit int) (listed []env.ObjectInfo) {
	place, _ := s.find(max(prefix, from))
	for _, o := range s.objects[place:] {
		if len(listed) == limit || !strings.HasPrefix(o.key, prefix) {
			break
		}
		listed = append(listed, env.ObjectInfo{Key: o.key, Bytes: int64(len(o.data))})
	}
	return listed
}
