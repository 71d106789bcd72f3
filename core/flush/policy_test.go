package flush

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

const (
	ms          = time.Millisecond
	stripeBytes = 256 << 10
)

var (
	plainDisk = env.Array{}
	raid5     = env.Array{Level: env.RAID5, ChunkBytes: stripeBytes / 4, DataDisks: 4}
	raid10    = env.Array{Level: env.RAID10, ChunkBytes: stripeBytes / 2, DataDisks: 2}
)

// store keeps a Status as a real one would, but writes and syncs only when the test says so.
type store struct {
	Status
	policy Policy
}

func newStore(policy Policy, array env.Array) *store {
	return &store{Status{Cap: DefaultCap(), BufferBytes: 4 << 20, Array: array}, policy}
}

func (s *store) arrive(records, bytes int64) Decision {
	for _, load := range []*Load{&s.Buffered, &s.Unsynced, &s.Arrived} {
		if load.Bytes == 0 {
			load.Since = s.Now
		}
		load.Records, load.Bytes = load.Records+records, load.Bytes+bytes
	}
	return s.after(0)
}

func (s *store) after(d time.Duration) Decision {
	s.Now = s.Now.Add(d)
	return s.policy.Decide(s.Status)
}

func (s *store) flush() { s.Buffered, s.Unsynced = Load{}, Load{} }

// load has bytes arrive each millisecond for a while, and returns the last decision.
func (s *store) load(bytes int64) (last Decision) {
	for range 3 * rateWindow / ms {
		s.flush()
		s.after(ms)
		last = s.arrive(1, bytes)
	}
	return last
}

func TestNoPolicySyncsOrSetsATimerWhileIdle(t *testing.T) {
	for _, text := range []string{"adaptive", "stripe", "every:interval=1ms,records=1"} {
		s := newStore(parse(t, text), raid5)
		s.arrive(1, 100)
		s.flush()
		d := s.after(time.Hour)
		require.False(t, d.Sync, text)
		require.Zero(t, d.Wake, text)
	}
}

func TestEverySyncsAtWhicheverCountComesFirstAndAsksOnce(t *testing.T) {
	s := newStore(parse(t, "every:records=10,bytes=1000"), plainDisk)
	require.Equal(t, Decision{Write: true}, s.arrive(9, 90))
	require.True(t, s.arrive(1, 10).Sync)
	require.False(t, s.arrive(1, 10).Sync, "the sync has not begun, but it has been asked for")
	require.False(t, s.arrive(1, 989).Sync)
	require.True(t, s.arrive(1, 1).Sync)
}

func TestEveryCountsAfreshAfterASyncThatTheStoreMade(t *testing.T) {
	s := newStore(parse(t, "every:records=10"), plainDisk)
	s.arrive(9, 90)
	s.flush()
	require.False(t, s.arrive(9, 90).Sync)
	require.True(t, s.arrive(1, 10).Sync)
}

func TestEveryKeepsItsBeatWhenItIsAskedLate(t *testing.T) {
	s := newStore(parse(t, "every:interval=100ms"), plainDisk)
	s.after(30 * ms)
	require.Equal(t, Decision{Write: true, Wake: 70 * ms}, s.arrive(1, 10))
	require.True(t, s.after(85*ms).Sync)
	require.Equal(t, Decision{Write: true, Wake: 85 * ms}, s.arrive(1, 10))
}

func TestStripeHoldsBackAPartialStripeOnlyForItsWait(t *testing.T) {
	s := newStore(parse(t, "stripe:wait=40ms"), raid5)
	require.Equal(t, Decision{Write: true, Align: stripeBytes, Wake: 40 * ms}, s.arrive(1, 100))
	require.Equal(t, Decision{Write: true, Wake: 210 * ms}, s.after(40*ms))
	require.True(t, s.after(210*ms).Sync, "at a quarter of the cap's age")
}

func TestStripeAlignsOnlyToAStripeThatTheBufferCanHold(t *testing.T) {
	for _, c := range []struct {
		policy string
		array  env.Array
		align  int64
	}{
		{"stripe", raid10, stripeBytes},
		{"stripe", plainDisk, 0},
		{"stripe", env.Array{Level: env.RAID6, ChunkBytes: 1 << 20, DataDisks: 5}, 0},
		{"stripe", env.Array{Level: env.RAID5, ChunkBytes: 512, DataDisks: 3}, 0},
		{"stripe:bytes=1MiB", plainDisk, 1 << 20},
		{"stripe:bytes=1MiB", raid5, 1 << 20},
	} {
		d := newStore(parse(t, c.policy), c.array).arrive(1, 100)
		require.True(t, d.Write)
		require.Equal(t, c.align, d.Align, "%+v", c)
	}
}

func TestAdaptiveLingersOnlyWhileNoAckWaits(t *testing.T) {
	s := newStore(parse(t, "adaptive"), plainDisk)
	require.Equal(t, Decision{Wake: writeLinger}, s.arrive(1, 100))
	require.True(t, s.after(writeLinger).Write)
	s.flush()
	s.Awaited = true
	require.True(t, s.arrive(1, 100).Write)
}

func TestAdaptivePausesInProportionToTheCostOfASync(t *testing.T) {
	for latency, pause := range map[time.Duration]time.Duration{ms / 10: 20 * ms, 5 * ms: 100 * ms, 50 * ms: 250 * ms} {
		s := newStore(parse(t, "adaptive"), plainDisk)
		s.SyncLatency = latency
		s.arrive(1, 100)
		require.False(t, s.after(pause-1).Sync, latency)
		require.True(t, s.after(1).Sync, latency)
	}
}

func TestASyncIsAskedForOnceAndWellBeforeTheCap(t *testing.T) {
	for _, text := range []string{"adaptive", "stripe"} {
		for _, limit := range []Cap{{Records: 100, Bytes: 1 << 20, Age: time.Second}, {Records: 1 << 20, Bytes: 1000, Age: time.Second}} {
			s := newStore(parse(t, text), plainDisk)
			s.Cap = limit
			require.False(t, s.arrive(39, 390).Sync)
			require.True(t, s.arrive(1, 10).Sync)
			require.False(t, s.arrive(1, 10).Sync, "the first has not begun")

			s.flush()
			s.Syncing = true
			require.False(t, s.arrive(50, 500).Sync, "the first has not ended")
			s.Syncing = false
			require.True(t, s.after(0).Sync)
		}
	}
}

func TestAdaptiveWaitsForStripesOnlyUnderLoad(t *testing.T) {
	for _, array := range []env.Array{raid5, raid10} {
		s := newStore(parse(t, "adaptive"), array)
		s.WriteLatency = 5 * ms
		require.Zero(t, s.load(stripeBytes/100).Align)
		require.EqualValues(t, stripeBytes, s.load(stripeBytes/5).Align)
		require.Zero(t, s.load(stripeBytes/100).Align)
	}
}

func TestAdaptiveIsNotMisledByTheQuickWritesThatWholeStripesBring(t *testing.T) {
	s := newStore(parse(t, "adaptive"), raid5)
	s.WriteLatency = 5 * ms
	s.load(stripeBytes / 5)
	s.WriteLatency = ms / 10
	require.EqualValues(t, stripeBytes, s.load(stripeBytes/5).Align)
	s.after(reviewPeriod)
	require.Zero(t, s.load(stripeBytes/5).Align, "but it looks again now and then")
}
