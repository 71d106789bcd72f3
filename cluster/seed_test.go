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
