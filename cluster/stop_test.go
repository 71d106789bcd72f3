package cluster_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// A container engine kills after ten seconds, and sluice serve gives up after nine.
const stopMax = 9 * time.Second

func TestAStopIsCleanAndInTimeWhateverIsDown(t *testing.T) {
	for name, isolated := range map[string]bool{"the bucket": false, "the bucket and the other nodes": true} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t, 3)
			n := s.nodes[0].active()
			n.create(orders.topic, 3, "failover=auto")
			own := orders
			for n.owner(own) != n {
				own.index++
			}
			s.bucket.SetRate(world.FailedRequest, 1)
			for range 20 {
				n.produceUnsynced(own, string(make([]byte, 50*units.KiB)))
			}
			stuck := s.world.Network().Dial("client", n.Address(), world.PeerHandler{Data: func([]byte) {}, Closed: func(error) {}})
			stuck.PauseReading()
			for range 20 {
				stuck.Write(kafkawire.Frame(&kmsg.FetchRequest{Version: 4, MaxBytes: units.MiB, Topics: []kmsg.FetchRequestTopic{{Topic: own.topic,
					Partitions: []kmsg.FetchRequestTopicPartition{{Partition: own.index, PartitionMaxBytes: units.MiB}}}}}, 1))
			}
			if s.pass(moment); isolated {
				n.isolate()
			}

			began := s.world.Now()
			n.stop()
			require.Less(t, s.world.Now()-began, stopMax)
			s.heal()
			s.bucket.Calm()
			n.start()
			require.Empty(t, n.lost("unclean_stop"))
		})
	}
}
