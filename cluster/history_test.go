package cluster_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
)

// newHistory has a history node, and a broker that holds none of the records of orders.
func newHistory(t *testing.T) (s *story, broker, history *node, values []string) {
	s, master, b := newBrokers(t, 2)
	history = s.addNode(cluster.HistoryRole)
	history.start()
	b[0].create("orders", 1)
	old := master.owner(orders)
	for step := range 3 {
		values = append(values, fmt.Sprint(step))
		old.produce(orders, values[step])
		s.do(old.FlushTier)
	}
	require.NoError(t, master.set(old, "draining"))
	return s, master.awaitOwnerOtherThan(old, orders), history, values
}

func (n *node) gets() (count int64) {
	n.story.do(func(done func(error)) {
		n.TierStatus(func(status core.TierStatus, err error) { count = status.Requests.Gets; done(err) })
	})
	return count
}

func TestAReplayThroughAHistoryNodeCostsTheBrokerNoRequest(t *testing.T) {
	s, broker, _, values := newHistory(t)
	s.pass(time.Second)
	own, all := broker.gets(), s.bucket.Stats().Gets
	require.Equal(t, values, broker.readAll(orders))
	require.Greater(t, s.bucket.Stats().Gets, all)
	require.Equal(t, own, broker.gets())
}

func TestABrokerReadsTheTierItselfWhenNoHistoryNodeAnswers(t *testing.T) {
	for _, silence := range []func(*node){(*node).kill, (*node).isolate} {
		_, broker, history, values := newHistory(t)
		own := broker.gets()
		silence(history)
		require.Equal(t, values, broker.readAll(orders))
		require.Greater(t, broker.gets(), own)
	}
}
