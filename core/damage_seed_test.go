package core_test

// Each of these stories was first a failing seed of the simulator.

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

func TestAQuietPartitionsMissingBatchIsDatedHoweverManySegmentsFollow(t *testing.T) {
	s, quiet := newStory(t), place{"orders", 1}
	s.create("orders", 2)
	s.produce(quiet, acksAll, "before")
	s.fill(orders, 10)
	sent := time.UnixMilli(s.millis())
	s.produce(quiet, acksAll, "victim")
	s.pass(time.Minute)
	s.fill(orders, 30)
	s.produce(quiet, acksAll, "after")
	s.stop()
	file, _ := s.locate(s.disk, "victim")
	s.disk.RemoveFile(file)
	s.start()

	require.Equal(t, []string{"before", "after"}, s.readAll(quiet))
	require.False(t, s.onlyLoss().From.After(sent))
}

func TestAFetchWaitsQuietlyBeforeDamageThatCannotBeLedgered(t *testing.T) {
	s := newStory(t, withRemoteTier)
	s.create("orders", 1)
	s.produce(orders, acksAll, "sound")
	s.flushTier()
	s.produce(orders, acksAll, "lost")
	s.flushTier()
	chain := s.catalog().Chains[0]
	s.bucket.RemoveObject(keyOf(chain.Topic, chain.Entries[1].ID))
	s.loseTheArray()
	s.disk.Inject(world.FailedWrite, world.Target{File: "raft-*"})

	request, before := fetchRequest(0, orders), s.world.Events()
	request.MinBytes, request.MaxWaitMillis = units.KiB, 2000
	waiting := s.send(request)
	s.until(func() bool { return waiting.arrived() || s.world.Events() > before+1000 })
	require.True(t, waiting.arrived(), "the fetch spins")
}

func TestARetryOfABatchThatHasSinceBeenDamagedIsStoredAgain(t *testing.T) {
	s := newStory(t)
	s.create("orders", 1)
	victim := s.batch("victim")
	victim.Producer = &kafkawire.Producer{ID: 7}
	s.offer(orders, acksAll, victim).acked()
	s.produce(orders, acksAll, "witness")
	s.stop()
	file, at := s.locate(s.disk, "victim")
	s.disk.Overwrite(file, at, []byte("V"))
	s.start()
	require.Equal(t, []string{"witness"}, s.readAll(orders))

	again := s.offer(orders, acksAll, victim).acked()
	require.Equal(t, again, s.offer(orders, acksAll, victim).acked())
	require.Equal(t, []string{"witness", "victim"}, s.readAll(orders))
}

func TestABatchThatIsDamagedWhileItWaitsForTheTierIsNotAcknowledged(t *testing.T) {
	s, busy := newStory(t, withRemoteTier, littleMemory), place{"busy", 0}
	s.create("orders", 1, "durability=tier")
	s.create("busy", 1)
	s.outage()
	s.noise(busy, 20)
	s.pass(3 * time.Second)
	waiting := s.connect().offer(orders, acksAll, s.batch("victim"))
	s.noise(busy, 20)
	file, at := s.locate(s.disk, "victim")
	s.disk.Overwrite(file, at, []byte("V"))
	s.bucket.Calm()
	s.expect(kerr.RequestTimedOut, waiting.receipt().ErrorCode)
	require.Equal(t, "orders", s.onlyLoss().Topic)
}
