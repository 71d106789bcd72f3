// Package bucket is an object store as tasks use it: with waits, counts and a notion of its health.
package bucket

import (
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
)

const shortestPause, longestPause = 50 * time.Millisecond, 10 * time.Second

var markOutage = cover.New("bucket: a request fails")

// Bucket is one object store. Each call makes one attempt.
type Bucket struct {
	env     env.Env
	objects env.Objects
	total   Requests
	folders map[string]*Requests
	// failure is that of the latest request, at the instant failed.
	failure        error
	failed, warned env.Instant
	// Hushed keeps failures out of the log, while their caller reports them.
	Hushed bool
}

// Requests counts what was asked of the store.
type Requests struct {
	Puts, Gets, Deletes, Lists, Failures int64
}

// New wraps a driver.
func New(e env.Env, objects env.Objects) *Bucket {
	return &Bucket{env: e, objects: objects, folders: map[string]*Requests{}}
}

// Name is how the operator knows the store.
func (b *Bucket) Name() string { return b.objects.Name() }

// Put stores data under key.
func (b *Bucket) Put(t *env.Task, key string, data []byte) error {
	b.total.Puts++
	b.folderOf(key).Puts++
	return b.note(t.Do(func(done func(error)) { b.objects.Put(key, data, done) }))
}

// PutNew is Put, but fails with env.ErrExists if the key is taken.
func (b *Bucket) PutNew(t *env.Task, key string, data []byte) error {
	b.total.Puts++
	b.folderOf(key).Puts++
	return b.note(t.Do(func(done func(error)) { b.objects.PutNew(key, data, done) }))
}

// Get reads a part of an object. The zero range is all of it.
func (b *Bucket) Get(t *env.Task, key string, part env.Range) ([]byte, error) {
	b.total.Gets++
	b.folderOf(key).Gets++
	data, err := env.Await(t, func(done func([]byte, error)) { b.objects.Get(key, part, done) })
	return data, b.note(err)
}

// Delete removes an object, if it is there.
func (b *Bucket) Delete(t *env.Task, key string) error {
	b.total.Deletes++
	b.folderOf(key).Deletes++
	return b.note(t.Do(func(done func(error)) { b.objects.Delete(key, done) }))
}

// List visits the objects under prefix in order of key, until visit fails. Visit may wait.
func (b *Bucket) List(t *env.Task, prefix string, visit func(env.ObjectInfo) error) error {
	for token := ""; ; {
		b.total.Lists++
		page, err := env.Await(t, func(done func(env.Page, error)) { b.objects.List(prefix, token, done) })
		if err := b.note(err); err != nil {
			return err
		}
		for _, object := range page.Objects {
			if err := visit(object); err != nil {
				return err
			}
		}
		if token = page.Next; token == "" {
			return nil
		}
	}
}

func (b *Bucket) note(err error) error {
	if err == nil || errors.Is(err, env.ErrNotFound) || errors.Is(err, env.ErrExists) {
		b.failure = nil
	} else {
		markOutage.Hit()
		b.total.Failures++
		b.failure, b.failed = err, b.env.Clock.Now()
		if !b.Hushed && (b.warned == 0 || b.failed.Sub(b.warned) >= time.Minute) {
			b.warned = b.failed
			b.env.Log.Warn("a request to the tier failed", "tier", b.Name(), "cause", err)
		}
	}
	return err
}

// Failure is why the latest request failed, unless that is long enough ago to be worth another.
func (b *Bucket) Failure() error {
	if b.env.Clock.Now().Sub(b.failed) > 2*longestPause {
		return nil
	}
	return b.failure
}

// Pause waits before the next attempt, longer after each failure and never in step with others.
func (b *Bucket) Pause(t *env.Task, failures int) {
	limit := min(shortestPause<<min(failures, 16), longestPause)
	t.Sleep(b.env.Clock, limit/2+time.Duration(b.env.Rand.Uint64()%uint64(limit/2)))
}

// Persist repeats an operation until it works, the store refuses it, or it has had its tries.
func (b *Bucket) Persist(t *env.Task, tries int, operation func() error) error {
	for failures := 0; ; failures++ {
		err := operation()
		if err == nil || failures+1 == tries || errors.Is(err, env.ErrRefused) || errors.Is(err, env.ErrNotFound) || errors.Is(err, env.ErrExists) {
			return err
		}
		b.Pause(t, failures)
	}
}

func (b *Bucket) folderOf(key string) *Requests {
	folder := key[:strings.LastIndexByte(key, '/')+1]
	if b.folders[folder] == nil {
		b.folders[folder] = new(Requests)
	}
	return b.folders[folder]
}

// Requests counts all since the start.
func (b *Bucket) Requests() Requests { return b.total }

// RequestsIn counts those for the objects of one folder.
func (b *Bucket) RequestsIn(folder string) Requests {
	if counted := b.folders[folder]; counted != nil {
		return *counted
	}
	return Requests{}
}

// ForgetFolder drops the counts of a folder that will not be used again.
func (b *Bucket) ForgetFolder(folder string) { delete(b.folders, folder) }
