package contract

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

// Objects tests an env.Objects. The setup gives an empty store. To have paging tested, make
// its pages hold five keys or fewer.
func Objects(t *testing.T, setup func(*testing.T) (Loop, env.Objects)) {
	keep(t, setup, []promise[env.Objects]{
		{"PutReplacesWhatWasThere", putReplacesWhatWasThere},
		{"PutNewHasOneWinner", putNewHasOneWinner},
		{"GetClipsTheRange", getClipsTheRange},
		{"AnObjectSharesNoMemoryWithItsCallers", anObjectSharesNoMemoryWithItsCallers},
		{"AMissingObjectIsNotFoundAndCountsAsDeleted", aMissingObjectIsNotFoundAndCountsAsDeleted},
		{"ListsByPrefixInByteOrder", listsByPrefixInByteOrder},
		{"AListingGoesOnWhileItsKeysAreDeleted", aListingGoesOnWhileItsKeysAreDeleted},
	})
}

func (s *story) put(store env.Objects, key string, data []byte) {
	s.do(func(done func(error)) { store.Put(key, data, done) })
}

func (s *story) get(store env.Objects, key string, part env.Range) *outcome[[]byte] {
	return submit(s, func(done func([]byte, error)) { store.Get(key, part, done) })
}

func (s *story) delete(store env.Objects, key string) {
	s.do(func(done func(error)) { store.Delete(key, done) })
}

// walk visits the objects of each page before it asks for the next.
func (s *story) walk(store env.Objects, prefix string, visit func(env.ObjectInfo)) {
	for token, more := "", true; more; more = token != "" {
		page := submit(s, func(done func(env.Page, error)) { store.List(prefix, token, done) }).must(s)
		for _, object := range page.Objects {
			visit(object)
		}
		token = page.Next
	}
}

func putReplacesWhatWasThere(s *story, store env.Objects) {
	require.NotEmpty(s, store.Name())
	for _, data := range [][]byte{scribble(make([]byte, 1<<20+1), 1), []byte("short"), nil} {
		s.put(store, "topic/0/a.seg", data)
		s.requireSame(data, s.get(store, "topic/0/a.seg", env.Range{}).must(s))
	}
}

func putNewHasOneWinner(s *story, store env.Objects) {
	var attempts []*outcome[struct{}]
	for i := range byte(8) {
		attempts = append(attempts, s.launch(func(done func(error)) { store.PutNew("lease/1", []byte{i}, done) }))
	}
	var winners []byte
	for i, attempt := range attempts {
		if _, err := attempt.await(s); err == nil {
			winners = append(winners, byte(i))
		} else {
			require.ErrorIs(s, err, env.ErrExists)
		}
	}
	require.Len(s, winners, 1)
	require.Equal(s, winners, s.get(store, "lease/1", env.Range{}).must(s))

	s.delete(store, "lease/1")
	s.do(func(done func(error)) { store.PutNew("lease/1", []byte("again"), done) })
}

func getClipsTheRange(s *story, store env.Objects) {
	s.put(store, "digits", []byte("0123456789"))
	for _, c := range []struct {
		offset, bytes int64
		want          string
	}{{0, 1, "0"}, {2, 3, "234"}, {7, 0, "789"}, {7, 1 << 40, "789"}, {10, 0, ""}, {11, 5, ""}} {
		part := env.Range{Offset: c.offset, Bytes: c.bytes}
		require.Equal(s, c.want, string(s.get(store, "digits", part).must(s)), "%+v", part)
	}
}

func anObjectSharesNoMemoryWithItsCallers(s *story, store env.Objects) {
	data := []byte("immutable")
	s.put(store, "a", data)
	clear(data)
	clear(s.get(store, "a", env.Range{}).must(s))
	require.Equal(s, "immutable", string(s.get(store, "a", env.Range{}).must(s)))
}

func aMissingObjectIsNotFoundAndCountsAsDeleted(s *story, store env.Objects) {
	s.put(store, "a/kept", []byte("kept"))
	s.put(store, "a/b/gone", []byte("gone"))
	s.delete(store, "a/b/gone")
	for _, key := range []string{"a/b/gone", "a/never", "no/such/folder"} {
		_, err := s.get(store, key, env.Range{}).await(s)
		require.ErrorIs(s, err, env.ErrNotFound, key)
		s.delete(store, key)
	}
	require.Equal(s, "kept", string(s.get(store, "a/kept", env.Range{}).must(s)))
}

func listsByPrefixInByteOrder(s *story, store env.Objects) {
	// A slash sorts between the dot and the digits, so byte order is not folder by folder.
	keys := []string{"Z", "a-1", "a.b/c", "a/b-1", "a/b/c", "a/b/d", "a/b0", "a0", "a_", "b/a/a"}
	for _, key := range slices.Backward(keys) {
		s.put(store, key, []byte(key))
	}
	for _, prefix := range []string{"", "a", "a/", "a/b", "a/b/", "a/b/c", "a/b/c/", "b/a", "c", "c/d/"} {
		var want, got []env.ObjectInfo
		for _, key := range keys {
			if strings.HasPrefix(key, prefix) {
				want = append(want, env.ObjectInfo{Key: key, Bytes: int64(len(key))})
			}
		}
		s.walk(store, prefix, func(object env.ObjectInfo) { got = append(got, object) })
		require.Equal(s, want, got, "prefix %q", prefix)
	}
}

func aListingGoesOnWhileItsKeysAreDeleted(s *story, store env.Objects) {
	var want, got []string
	for i := range 12 {
		want = append(want, fmt.Sprintf("old/%d/%d", i/3, i%3))
		s.put(store, want[i], nil)
	}
	s.walk(store, "old/", func(object env.ObjectInfo) {
		got = append(got, object.Key)
		s.delete(store, object.Key)
	})
	require.Equal(s, want, got)
	s.walk(store, "", func(object env.ObjectInfo) { s.Errorf("%s is listed after its deletion", object.Key) })
}
