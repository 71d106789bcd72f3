package core_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha512"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

const tierInterval, bulkBytes = time.Second, 32000

func withDefaultTier(s *story) {
	s.folder, s.config.TierInterval = s.world.AddBucket("folder", world.BucketConfig{}), tierInterval
}

func withRemoteTier(s *story) {
	s.bucket, s.config.TierInterval = s.world.AddBucket("bucket", world.BucketConfig{}), tierInterval
}

func (s *story) flushTier() {
	s.t.Helper()
	require.NoError(s.t, s.begin(s.node.FlushTier)())
}

func (s *story) tierStatus() (status core.TierStatus) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) {
		s.node.TierStatus(func(got core.TierStatus, err error) { status = got; done(err) })
	})())
	return status
}

// tryRestore prepares a new disk from the bucket, and gives the next start only that.
func (s *story) tryRestore(older bool) error {
	s.disks, s.folder = nil, nil
	s.disk = s.addDisk(fmt.Sprint("restored at ", s.world.Now()))
	process := s.machine.Start()
	defer s.kill()
	return s.begin(func(done func(error)) {
		cluster.Restore(process.Env, cluster.Restoration{Config: s.config, Tier: process.Objects(s.bucket), Disk: process.Disk(s.disk), Older: older},
			func(_ cluster.Restored, err error) { done(err) })
	})()
}

// loseTheArray kills the node, and starts another from the bucket alone.
func (s *story) loseTheArray() {
	s.t.Helper()
	s.kill()
	require.NoError(s.t, s.tryRestore(false))
	s.start()
}

// noise stores count values of a segment's seventh that do not compress, each in a batch of its own.
func (c *client) noise(to place, count int) (values []string) {
	c.story.t.Helper()
	for n := range count {
		values = append(values, c.story.randomValue(bulkBytes))
		c.produce(to, acksAll, values[n])
	}
	return values
}

func (s *story) randomValue(size int) string {
	value := make([]byte, 0, size+8)
	for len(value) < size {
		value = binary.LittleEndian.AppendUint64(value, s.process.Env.Rand.Uint64())
	}
	return string(value[:size])
}

// serves checks all that a partition gives, without printing megabytes if that is wrong.
func (s *story) serves(from place, want []string) {
	s.t.Helper()
	got := s.readAll(from)
	require.Equal(s.t, len(want), len(got), "the number of records")
	require.True(s.t, slices.Equal(want, got), "the records differ")
}

// tiered is a topic setting that leaves nothing on the disk that the tier has.
const tiered = "local.retention.bytes=0"

// evict waits until only the tier has the records of the topics that are tiered, but for a last batch.
func (s *story) evict() {
	s.t.Helper()
	s.flushTier()
	s.pass(3 * time.Second)
}

// outage fails every request to the bucket until it is calmed.
func (s *story) outage() { s.bucket.SetRate(world.FailedRequest, 1) }

// keysOf lists the objects of a topic's own, or with meta.Shared the others.
func (s *story) keysOf(topic meta.TopicID) (keys []string) {
	for _, object := range cmp.Or(s.bucket, s.folder).Objects(meta.FolderOf(topic)) {
		keys = append(keys, object.Key)
	}
	return keys
}

func (s *story) bucketBytes() (total int64) {
	for _, object := range cmp.Or(s.bucket, s.folder).Objects(meta.DataFolder) {
		total += object.Bytes
	}
	return total
}

// spoil flips a bit of an object, counting from its end if at is negative, and gives a way to undo that.
func (s *story) spoil(key string, at int) (mend func()) {
	whole, spoiled := s.bucket.ReadObject(key), s.bucket.ReadObject(key)
	spoiled[(at+len(spoiled))%len(spoiled)] ^= 1
	s.bucket.WriteObject(key, spoiled)
	return func() { s.bucket.WriteObject(key, whole) }
}

// Where spoil hits the first block of an object, and its index.
const inBlock, inIndex = 40, -14

func (s *story) journalKeys() (keys []string) {
	for _, object := range s.bucket.Objects("meta/") {
		keys = append(keys, object.Key)
	}
	return keys
}

func (s *story) journalText(key string) []byte {
	r, err := gzip.NewReader(bytes.NewReader(s.bucket.ReadObject(key)))
	require.NoError(s.t, err)
	text, err := io.ReadAll(r)
	require.NoError(s.t, err)
	return text
}

// catalog is the one that the bucket's journal holds.
func (s *story) catalog() *meta.Catalog {
	s.t.Helper()
	s.flushTier()
	var state *meta.State
	for _, key := range s.journalKeys() {
		lines := bytes.Split(bytes.TrimSpace(s.journalText(key)), []byte("\n"))
		var err error
		if bytes.Contains(lines[0], []byte(`"snapshot"`)) {
			state, err = meta.DecodeState(lines[1])
			require.NoError(s.t, err)
			continue
		}
		for _, line := range lines[1:] {
			command, err := meta.DecodeCommand(line)
			require.NoError(s.t, err)
			_, err = state.Apply(command)
			require.NoError(s.t, err)
		}
	}
	return &state.Catalog
}

func keyOf(chain meta.TopicID, id meta.ObjectID) string {
	return meta.ObjectName{Chain: chain, ID: id}.Key()
}

func (s *story) verify() (found core.Verification) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) {
		s.node.VerifyTier(func(got core.Verification, err error) { found = got; done(err) })
	})())
	return found
}

// littleMemory makes a bulk value large enough for an object of its own.
func littleMemory(s *story) { s.config.MemoryBytes = 2 * units.MiB }

// objectEach uploads count bulk values one by one.
func (s *story) objectEach(to place, count int) (values []string) {
	s.t.Helper()
	for n := range count {
		values = append(values, bulk(n))
		s.produce(to, acksAll, values[n])
		s.flushTier()
	}
	return values
}

// logLines uploads rounds small blocks of lines that have much in common, which a dictionary would hold.
func (s *story) logLines(to place, service string, rounds int) (values []string) {
	s.t.Helper()
	for round := range rounds {
		var lines []string
		for n := range 4 {
			words := sha512.Sum512(fmt.Append(nil, service, n))
			lines = append(lines, fmt.Sprintf("%s request %d: %x", service, round, words))
		}
		s.produce(to, acksAll, lines...)
		s.flushTier()
		values = append(values, lines...)
	}
	return values
}
