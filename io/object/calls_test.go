package object

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/loop"
)

// blocking calls a store from a test's own goroutine.
type blocking struct {
	Store
	loop *loop.Loop
}

func newLoop(t testing.TB) *loop.Loop {
	l := loop.New()
	t.Cleanup(l.Close)
	return l
}

func (b blocking) begin(start func(done func(error))) <-chan error {
	result := make(chan error, 1)
	b.loop.Post(func() { start(func(err error) { result <- err }) })
	return result
}

func (b blocking) putData(key string, data []byte) error {
	return <-b.begin(func(done func(error)) { b.Put(key, data, done) })
}

func (b blocking) put(key string) error { return b.putData(key, []byte(key)) }

func (b blocking) putNew(key string) error {
	return <-b.begin(func(done func(error)) { b.PutNew(key, []byte(key), done) })
}

func (b blocking) delete(key string) error {
	return <-b.begin(func(done func(error)) { b.Delete(key, done) })
}

func (b blocking) read(key string, part env.Range) (data []byte, err error) {
	err = <-b.begin(func(done func(error)) {
		b.Get(key, part, func(got []byte, err error) { data = got; done(err) })
	})
	return data, err
}

func (b blocking) get(key string) error {
	_, err := b.read(key, env.Range{})
	return err
}

func (b blocking) page(prefix, token string) (page env.Page, err error) {
	err = <-b.begin(func(done func(error)) {
		b.List(prefix, token, func(got env.Page, err error) { page = got; done(err) })
	})
	return page, err
}

func (b blocking) firstPage(prefix string) ([]env.ObjectInfo, error) {
	page, err := b.page(prefix, "")
	return page.Objects, err
}

// tryAll gives the outcome of each kind of operation.
func (b blocking) tryAll() []error {
	_, listed := b.firstPage("")
	return []error{b.put("a"), b.putNew("b"), b.get("a"), b.delete("a"), listed}
}

// requireFailure takes a kind of nil for a failure with an unknown outcome.
func requireFailure(t *testing.T, err, kind error, saying string) {
	t.Helper()
	require.ErrorContains(t, err, saying)
	require.NotContains(t, err.Error(), "\n")
	for _, each := range []error{env.ErrRefused, env.ErrNotFound, env.ErrExists, env.ErrNoSpace} {
		require.Equal(t, errors.Is(kind, each), errors.Is(err, each), "whether %q is %q", err, each)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, time.Minute, time.Millisecond)
}
