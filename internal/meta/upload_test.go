package meta

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func uploadOf(key Key, number uint64, from, to Offset) *Upload {
	return &Upload{Entry: Entry{ID: ObjectID{Random: number}}, Extents: Extents{{Key: key, From: from, To: Totals{End: to}, Records: int64(to - from)}}}
}

func TestAnUploadCanBeRepeated(t *testing.T) {
	s, key := running(t)
	mustApply(t, s, Command{Upload: uploadOf(key, 1, 0, 5)})
	mustApply(t, s, Command{Upload: uploadOf(key, 2, 5, 9)})
	before := s.Encode()
	mustApply(t, s, Command{Upload: uploadOf(key, 1, 0, 5)})
	require.Equal(t, before, s.Encode())
}

func TestAnUploadMustGoOnWhereTheTierEnds(t *testing.T) {
	for complaint, spoil := range map[string]func(*State, *Upload){
		"goes on at 5, not 4": func(_ *State, u *Upload) { u.Extents[0].From-- },
		"goes on at 5, not 6": func(_ *State, u *Upload) { u.Extents[0].From++ },
		"newer epoch": func(s *State, u *Upload) {
			mustApply(t, s, Command{Reopen: []Reopen{{End: 9, Loss: Loss{Key: u.Extents[0].Key, Offsets: Range{9, 20}}}}})
		},
		"the ledger": func(s *State, u *Upload) {
			mustApply(t, s, Command{Report: []Loss{{Key: u.Extents[0].Key, Offsets: Range{6, 6}}}})
		},
		"has changed":      func(_ *State, u *Upload) { u.Extents[0].Records-- },
		"an orphan":        func(s *State, _ *Upload) { mustApply(t, s, Command{BeginEra: 2}) },
		"has been dropped": func(_ *State, u *Upload) { u.Dictionaries = []ObjectName{{Chain: u.Extents[0].Key.Topic}} },
	} {
		s, key := running(t)
		mustApply(t, s, Command{Upload: uploadOf(key, 1, 0, 5)})
		next := uploadOf(key, 2, 5, 9)
		spoil(s, next)
		_, err := s.Apply(Command{Upload: next})
		require.ErrorIs(t, err, ErrStale)
		require.ErrorContains(t, err, complaint)
	}
}

func TestWhatTheTierHasIsNotLostWithTheDisk(t *testing.T) {
	s, key := running(t)
	mustApply(t, s, Command{Upload: uploadOf(key, 1, 0, 5)})
	mustApply(t, s, Command{Report: []Loss{{Key: key, Offsets: Range{2, 7}, Cause: Damage}}})
	require.Equal(t, []Range{{5, 7}}, s.Partition(key).Gaps)
	mustApply(t, s, Command{Evict: []Mark{{key, 9}}})
	require.EqualValues(t, 5, s.Partition(key).Tier.Local, "only what the tier has can be given up")
}

func TestADictionaryOutlivesAnUploadThatWasUnderWayWhenItWasReplaced(t *testing.T) {
	s, key := running(t)
	old, late := ObjectName{key.Topic, ObjectID{Random: 8}}, uploadOf(key, 1, 0, 5)
	late.Dictionaries = []ObjectName{old}
	mustApply(t, s, Command{AddDictionary: &old})
	mustApply(t, s, Command{AddDictionary: &ObjectName{key.Topic, ObjectID{Random: 9}}})
	mustApply(t, s, Command{Upload: late})
	mustApply(t, s, Command{Trim: []Mark{{key, 4}}})
	require.Empty(t, s.SpentDictionaries(s.Catalog.Chain(key.Topic)))
	mustApply(t, s, Command{Trim: []Mark{{key, 5}}})
	require.Equal(t, []ObjectID{old.ID}, s.SpentDictionaries(s.Catalog.Chain(key.Topic)))
}

func TestAnObjectsNameIsReadBackFromItsKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := ObjectName{ID: ObjectID{Era(rapid.Uint32().Draw(t, "era")), rapid.Uint64().Draw(t, "random")}}
		copy(name.Chain[:], rapid.SliceOfN(rapid.Byte(), 0, 16).Draw(t, "chain"))
		read, ours := ParseObjectName(name.Key())
		require.True(t, ours)
		require.Equal(t, name, read)
	})
}

// The sweep deletes what this accepts, so it must accept nothing that an operator put there.
func FuzzParseObjectName(f *testing.F) {
	key := ObjectName{TopicID{0xab}, ObjectID{1, 0xcd}}.Key()
	for _, seed := range []string{key, key + ".bak", strings.ToUpper(key), "old/" + key, key[len(DataFolder):], "data/shared/1-2", "data/"} {
		f.Add(seed)
	}
	ours := regexp.MustCompile(`^data/(shared|[0-9a-f]{32})/[0-9a-f]{8}-[0-9a-f]{16}$`)
	f.Fuzz(func(t *testing.T, key string) {
		_, parsed := ParseObjectName(key)
		require.Equal(t, ours.MatchString(key) && !strings.HasPrefix(key, DataFolder+strings.Repeat("0", 32)), parsed)
	})
}
