package core_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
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
	random := c.story.process.Env.Rand
	for range count {
		var value strings.Builder
		for value.Len() < bulkBytes {
			n := random.Uint64()
			value.Write([]byte{byte(n), byte(n >> 8), byte(n >> 16), byte(n >> 24), byte(n >> 32), byte(n >> 40), byte(n >> 48), byte(n >> 56)})
		}
		values = append(values, value.String())
		c.produce(to, acksAll, value.String())
	}
	return values
}
