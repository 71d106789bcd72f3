package core_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/promise"
)

func TestWhatEarlierReleasesStoredOpensWhole(t *testing.T) {
	promise.EachSample(t, func(t *testing.T, all promise.Sample) { sample(all).opensWhole(t) })
}

func TestWhatThisVersionStoresOpensWhole(t *testing.T) {
	written := writeSample(t)
	written.opensWhole(t)
	promise.Sample(written).KeepIfAsked(t)
}

func firstSample(t *testing.T) sample {
	return sample(promise.ReadSample(t, promise.SamplesFolder+"/1.zip"))
}

func (all sample) opensWhole(t *testing.T) {
	facts := strings.Split(strings.TrimSpace(string(all[sampleFacts])), "\n")
	t.Run("has every format", all.hasEveryFormat)

	t.Run("the directories with their bucket", func(t *testing.T) {
		s := all.lay(t)
		s.startAsRoot()
		s.stillTells(facts)
		last := s.node.Losses()[len(s.node.Losses())-1]
		require.Equal(t, []string{unshipped.topic, "unclean_stop"}, []string{last.Topic, last.Cause}, "the open reservation is found")
	})

	t.Run("the bucket alone", func(t *testing.T) {
		s := all.lay(t)
		require.NoError(t, s.tryRestore(false))
		s.startAsRoot()
		s.stillTells(slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return strings.HasPrefix(fact, "records of "+unshipped.topic) }))
	})

	t.Run("stranded records", func(t *testing.T) {
		var found []string
		for _, path := range all.ending(core.StrandedSuffix) {
			require.NoError(t, core.ReadStranded(bytes.NewReader(all[path]), func(topic string, record core.Record) error {
				found = append(found, topic+": "+string(record.Value))
				return nil
			}))
		}
		require.Equal(t, []string{"failed-over: stranded"}, found)
	})
}

// stillTells also has the node go on: it knows a retry, takes a new record and uploads that.
func (s *story) stillTells(facts []string) {
	s.t.Helper()
	told := s.facts()
	require.Empty(s.t, slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return slices.Contains(told, fact) }),
		"these no longer hold; the node tells:\n%s", strings.Join(told, "\n"))
	require.Equal(s.t, []string{"ad first"}, s.values(s.as("ann").fetchPatiently(ads, 0))[:1])
	require.Empty(s.t, s.verify().Damaged)

	records, _ := s.digest(orders)
	s.offer(orders, acksAll, s.sampleRetry()).acked()
	s.put("other, and new")
	s.flushTier()
	after, _ := s.digest(orders)
	require.Equal(s.t, records+1, after)
	require.NotRegexp(s.t, "level=ERROR|rebuilt", s.log.String())
}

func (all sample) ending(suffix string) []string {
	return slices.DeleteFunc(all.paths(""), func(path string) bool { return !strings.HasSuffix(path, suffix) })
}

// hasEveryFormat covers the files and objects. Those within them are each found by a test of newer formats.
func (all sample) hasEveryFormat(t *testing.T) {
	for _, suffix := range []string{"/raft.store", "/groups.store", "/data.store", ".log", ".idx", core.StrandedSuffix, "/cluster.json"} {
		require.NotEmpty(t, all.ending(suffix), suffix)
	}
	for _, kind := range []string{"page", "dictionary", "groups"} {
		require.NotEmpty(t, all.objects(t, kind), kind)
	}
	isShared := func(path string) bool { return strings.HasPrefix(path, sampleBucket+meta.FolderOf(meta.Shared)) }
	blocks := all.objects(t, "blocks")
	require.True(t, slices.ContainsFunc(blocks, isShared), "an object that topics share")
	require.NotEmpty(t, slices.DeleteFunc(blocks, isShared), "an object of a topic's own")
	require.NotEmpty(t, all.paths(sampleBucket+"meta/"))
	for _, fact := range []string{"classic member", "balanced member", "group readers is at 19", "by failover", "by unclean_stop", "acl User:ann", "rule", "gate", "bar"} {
		require.Contains(t, string(all[sampleFacts]), fact)
	}
}
