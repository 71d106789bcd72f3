package objects

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// ErrUnavailable is the failure of a request. It does not tell whether the request took effect.
var ErrUnavailable = errors.New("the object store did not answer")

var wellFormed = regexp.MustCompile(`^[\w-][\w.-]*(/[\w-][\w.-]*)*$`)

// tokenMark keeps callers from taking a token for a key.
const tokenMark = "from:"

// client is one process's view of a store. Once the process has ended it does nothing.
type client struct {
	store   *Store
	process *sched.Scope
}

// Connect returns the env.Objects of a process.
func Connect(s *Store, process *sched.Scope) env.Objects { return client{s, process} }

// request is one round trip.
type request struct {
	verb, key string
	// writes means that the request changes the store, and so can take effect late.
	writes  bool
	sending int
	// effect runs at the store, and returns how many bytes travel back.
	effect func() (replyBytes int, err error)
}

func (c client) submit(counter *int64, r request, done func(error)) {
	if !c.process.Alive() {
		return
	}
	s := c.store
	*counter++
	s.sched.MixText(r.verb)
	s.sched.MixText(r.key)
	oneWay := s.config.Latency.Draw(s.random) / 2
	there := oneWay + sched.Transfer(int64(r.sending), s.config.BytesPerSecond)
	if s.strikes(SlowRequest, r.key) {
		there += s.config.Lateness.Draw(s.random)
	}
	if r.writes && s.watch != nil {
		s.watch(r.key)
	}
	s.sched.After(nil, there, func() {
		// A request whose process has crashed meanwhile may or may not have left its machine.
		if !c.process.Alive() && (!r.writes || s.random.IntN(2) == 0) {
			return
		}
		replyBytes, err := s.serve(r)
		s.sched.After(c.process, oneWay+sched.Transfer(int64(replyBytes), s.config.BytesPerSecond), func() {
			s.sched.Tracef(s.name, "%s %q, error: %v", r.verb, r.key, err)
			if err != nil {
				err = fmt.Errorf("%s %s in %s: %w", r.verb, r.key, s.name, err)
			}
			done(err)
		})
	})
}

func (s *Store) serve(r request) (replyBytes int, err error) {
	switch {
	case s.strikes(FailedRequest, r.key):
	case r.writes && s.strikes(LateWrite, r.key):
		s.sched.After(nil, s.config.Latency.Draw(s.random)+s.config.Lateness.Draw(s.random), func() {
			_, err := r.effect()
			s.sched.Tracef(s.name, "late %s %q, error: %v", r.verb, r.key, err)
		})
	case r.writes && s.strikes(LostReply, r.key):
		_, _ = r.effect() // This is the reply that is lost.
	default:
		return r.effect()
	}
	return 0, ErrUnavailable
}

func checkKey(key string) {
	assert.That(wellFormed.MatchString(key), "a key is names of letters, digits, '.', '_' and '-', joined by '/'")
}

// checkFolders holds the core to what a store on a file system can keep.
func (s *Store) checkFolders(key string) {
	clash := len(s.scan(key+"/", "", 1)) > 0
	for i := range len(key) {
		if key[i] == '/' && !clash {
			_, clash = s.find(key[:i])
		}
	}
	assert.That(!clash, "no key is the folder of another")
}

func (c client) Name() string { return c.store.name }

func (c client) Put(key string, data []byte, done func(error)) { c.put(key, data, true, done) }

func (c client) PutNew(key string, data []byte, done func(error)) { c.put(key, data, false, done) }

func (c client) put(key string, data []byte, replace bool, done func(error)) {
	if !c.process.Alive() {
		return
	}
	checkKey(key)
	s, own := c.store, bytes.Clone(data)
	s.sched.MixBytes(data)
	s.stats.BytesPut += int64(len(data))
	effect := func() (int, error) {
		if _, taken := s.find(key); taken && !replace {
			return 0, env.ErrExists
		}
		s.checkFolders(key)
		s.keep(key, own)
		return 0, nil
	}
	c.submit(&s.stats.Puts, request{verb: "put", key: key, writes: true, sending: len(data), effect: effect}, func(err error) {
		assert.That(bytes.Equal(data, own), "a buffer does not change while its put is in flight")
		done(err)
	})
}

func (c client) Get(key string, part env.Range, done func([]byte, error)) {
	checkKey(key)
	assert.That(part.Offset >= 0 && part.Bytes >= 0, "a range is not negative")
	s := c.store
	var data []byte
	c.submit(&s.stats.Gets, request{verb: "get", key: key, effect: func() (int, error) {
		place, found := s.find(key)
		if !found {
			return 0, env.ErrNotFound
		}
		stored := s.objects[place].data
		stored = stored[min(part.Offset, int64(len(stored))):]
		if part.Bytes > 0 {
			stored = stored[:min(part.Bytes, int64(len(stored)))]
		}
		data = append([]byte{}, stored...)
		s.stats.BytesGot += int64(len(data))
		return len(data), nil
	}}, func(err error) { done(data, err) })
}

func (c client) Delete(key string, done func(error)) {
	checkKey(key)
	c.submit(&c.store.stats.Deletes, request{verb: "delete", key: key, writes: true, effect: func() (int, error) {
		c.store.RemoveObject(key)
		return 0, nil
	}}, done)
}

func (c client) List(prefix, token string, done func(env.Page, error)) {
	from, marked := strings.CutPrefix(token, tokenMark)
	assert.That(marked || token == "", "a token comes from an earlier page")
	s := c.store
	var page env.Page
	c.submit(&s.stats.Lists, request{verb: "list", key: prefix, effect: func() (int, error) {
		listed := s.scan(prefix, from, s.config.PageKeys+1)
		count := min(len(listed), s.config.PageKeys)
		if count > 0 && s.strikes(ShortPage, prefix) {
			count = s.random.IntN(count)
		}
		if page.Objects = listed[:count:count]; count < len(listed) {
			page.Next = tokenMark + listed[count].Key
		}
		return 0, nil
	}}, func(err error) { done(page, err) })
}
