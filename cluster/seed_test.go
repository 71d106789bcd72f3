package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
)

func TestAMasterThatWasPausedDoesNotBlameTheBrokers(t *testing.T) {
	s := newStory(t, 1)
	s.addNode(cluster.BrokerRole).start()
	s.world.RunFor(2 * time.Second)

	s.nodes[0].process.Pause()
	s.world.RunFor(10 * time.Second)
	s.nodes[0].process.Resume()
	s.world.RunFor(10 * time.Second)
	require.NotContains(t, s.log.String(), "gone silent")

	s.nodes[1].kill()
	s.until(func() bool { return s.nodes[0].Overview().Nodes[1].State == "offline" })
}

func TestABrokerThatStopsWithNobodyToTakeOverUploadsItsTail(t *testing.T) {
	_, master, brokers := newBrokers(t, 2)
	brokers[0].create("orders", 1, "failover=auto")
	owner, other := brokers[0], brokers[1]
	if owner.owner(orders) != owner {
		owner, other = other, owner
	}
	require.NoError(t, master.set(other, "read-only"))
	owner.produce(orders, "tail")
	owner.stop()

	require.NoError(t, master.set(other, "online"))
	require.Equal(t, []string{"tail"}, other.awaitOwnerOtherThan(owner, orders).readAll(orders))
}
