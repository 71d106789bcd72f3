package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestThreeMastersFormAClusterAndOutliveTheActiveOne(t *testing.T) {
	s := newStory(t, 3)
	s.world.RunFor(2 * time.Second)
	for _, node := range s.nodes[2].Overview().Nodes {
		require.True(t, node.Voter)
		require.Equal(t, "online", node.State)
		require.InDelta(t, 21, node.GroupPartitions, 1)
	}

	s.nodes[0].kill()
	killed := s.world.Now()
	s.do(func(done func(error)) { s.nodes[1].Tune(0, map[string]string{"flush": "stripe"}, done) })
	require.Less(t, s.world.Now()-killed, 3*time.Second)

	s.until(func() bool { return s.nodes[1].Overview().Nodes[0].State == "offline" })
	s.nodes[0].start()
	require.Equal(t, "stripe", s.nodes[0].Overview().Settings["flush"])
	s.do(func(done func(error)) { s.nodes[2].TransferMaster(1, done) })
	s.nodes[0].stop()
	require.Zero(t, s.nodes[1].Overview().Nodes[0].GroupPartitions)
}
