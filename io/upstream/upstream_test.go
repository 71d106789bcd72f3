package upstream

import (
	"io"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
)

func TestContract(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"current": kversion.Stable(), "Kafka 2.1": kversion.V2_1_0()} {
		t.Run(name, func(t *testing.T) {
			contract.Upstreams(t, func(t *testing.T) (contract.Loop, env.Upstreams, contract.Source) {
				t.Parallel()
				s, _ := newFake(t, kfake.MaxVersions(versions))
				return s.driver.loop, s.driver, s
			})
		})
	}
}

// TestApacheKafka leaves its topics behind, so it wants a broker of its own:
//
//	cmd/sluice-bench/kafka.sh serve --data-dir /tmp/kafka --set log.cleaner.backoff.ms=500 &
//	SLUICE_KAFKA=127.0.0.1:9092 go test ./io/upstream -run ApacheKafka
func TestApacheKafka(t *testing.T) {
	address := os.Getenv("SLUICE_KAFKA")
	if address == "" {
		t.Skip("SLUICE_KAFKA does not name a broker")
	}
	contract.Upstreams(t, func(t *testing.T) (contract.Loop, env.Upstreams, contract.Source) {
		s := newSource(t, address)
		return s.driver.loop, s.driver, s
	})
	t.Run("Transactions", func(t *testing.T) { onlyCommittedRecordsAreRead(newSource(t, address)) })
	t.Run("Compaction", func(t *testing.T) { survivorsOfCompactionAreUnchanged(newSource(t, address), "CreateTime", func() {}) })
	t.Run("AppendTime", func(t *testing.T) {
		survivorsOfCompactionAreUnchanged(newSource(t, address), "LogAppendTime", func() {})
	})
}

func TestOnlyCommittedRecordsAreRead(t *testing.T) {
	s, _ := newFake(t)
	onlyCommittedRecordsAreRead(s)
}

func onlyCommittedRecordsAreRead(s *source) {
	t, topic := s.t, s.topic(1)
	s.add(topic, 0, "first")
	require.NoError(t, s.begin(topic, 0, keyed("aborted", "too")))
	s.add(topic, 0, "amid")
	require.Equal(t, []string{"first"}, keysOf(s.read(topic, 0)))
	open, err := describe(s.driver, s.address, topic)
	require.NoError(t, err)
	require.EqualValues(t, 1, open.Partitions[0].End)
	require.NotZero(t, open.ID)

	require.NoError(t, s.end(topic, 0, kgo.TryAbort))
	require.NoError(t, s.begin(topic, 0, keyed("committed", "also")))
	require.NoError(t, s.end(topic, 0, kgo.TryCommit))
	require.NoError(t, s.Abort(topic, 0))
	all := s.read(topic, 0)
	require.Equal(t, []string{"first", "amid", "committed", "also"}, keysOf(all))
	for offset := range all[3].Offset + 1 {
		first := slices.IndexFunc(all, func(r contract.Record) bool { return r.Offset >= offset })
		require.Equal(t, all[first:], s.read(topic, offset))
	}
}

func TestSurvivorsOfCompactionAreUnchanged(t *testing.T) {
	s, cluster := newFake(t)
	survivorsOfCompactionAreUnchanged(s, "CreateTime", cluster.Compact)
}

func survivorsOfCompactionAreUnchanged(s *source, timestamps string, compact func()) {
	s.configs = map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("100"), "min.cleanable.dirty.ratio": new("0"), "message.timestamp.type": &timestamps,
	}
	t, topic := s.t, s.topic(1)
	batch := keyed("old", "a", "b", "old", "tombstone", "old")
	batch[4].Value = nil
	_, err := s.Append(topic, 0, batch)
	require.NoError(t, err)
	before := s.read(topic, 0)
	require.Len(t, before, len(batch))

	var after []contract.Record
	require.NoError(t, s.await(func() bool {
		s.add(topic, 0, "old")
		compact()
		after = s.read(topic, 0)
		return after[0].Offset > 0 && after[3].Offset >= int64(len(batch))
	}))
	require.Equal(t, []contract.Record{before[1], before[2], before[4]}, after[:3])
}

func TestAFetchFollowsALeaderThatMoved(t *testing.T) {
	s, cluster := newFake(t)
	topic := s.topic(1)
	s.add(topic, 0, "one")
	want := s.read(topic, 0)
	require.NoError(t, cluster.MoveTopicPartition(topic, 0, (cluster.LeaderFor(topic, 0)+1)%3))
	require.Equal(t, want, s.read(topic, 0))
}

func TestOneLeaderNeitherFailsNorHoldsUpAnother(t *testing.T) {
	s, cluster := newFake(t)
	topic := s.topic(3)
	for partition := range int32(3) {
		require.NoError(t, cluster.MoveTopicPartition(topic, partition, partition))
	}
	s.add(topic, 0, "one")
	var waits atomic.Int32
	cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		waits.Add(request.(*kmsg.FetchRequest).MaxWaitMillis)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, cluster.CurrentNode() == 1
	})
	results := s.fetch(topic, env.UpstreamPosition{}, env.UpstreamPosition{Partition: 1}, env.UpstreamPosition{Partition: 2})
	require.Len(t, contract.ReadUpstream(t, results[0]), 1)
	require.ErrorIs(t, results[1].Err, kerr.UnknownServerError)
	require.NoError(t, results[2].Err)
	require.Zero(t, waits.Load())
}

func TestGroupsFailsIfOneBrokerDoes(t *testing.T) {
	s, cluster := newFake(t)
	cluster.ControlKey(kmsg.ListGroups.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.ListGroupsResponse)
		response.ErrorCode = kerr.UnknownServerError.Code
		return response, nil, cluster.CurrentNode() == 1
	})
	_, err := wait(s.driver, func(done func([]env.UpstreamGroup, error)) { s.driver.Groups(s.address, "logs", done) })
	require.ErrorIs(t, err, kerr.UnknownServerError)
}

// silentBroker takes connections and never answers.
func silentBroker(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestAMalformedSourceIsRefusedWithAdvice(t *testing.T) {
	u, good := newDriver(t), silentBroker(t).Addr().String()
	for _, address := range []string{"", " ", good + ",", "kafka://" + good, good + ";" + good} {
		_, err := describe(u, address, "logs")
		require.ErrorContains(t, err, "write HOST:PORT", address)
	}
}

func TestASilentSourceMeetsTheDeadline(t *testing.T) {
	u := newDriver(t)
	u.deadline = 50 * time.Millisecond
	_, err := describe(u, silentBroker(t).Addr().String(), "logs")
	require.ErrorContains(t, err, "no answer within 50ms")
}

func TestCloseFailsCallsAndHangsUp(t *testing.T) {
	u, broker := newDriver(t), silentBroker(t)
	failed := make(chan error, 1)
	u.loop.Post(func() {
		u.Describe(broker.Addr().String(), "logs", func(_ env.UpstreamTopic, err error) { failed <- err })
	})
	socket, err := broker.Accept()
	require.NoError(t, err)
	u.Close()
	require.ErrorIs(t, <-failed, errShutDown)
	_, _ = io.Copy(io.Discard, socket) // It returns when the driver has hung up.
	require.NoError(t, socket.Close())
	_, err = describe(u, broker.Addr().String(), "logs")
	require.ErrorIs(t, err, errShutDown)
}

func TestAnUnusedSessionIsClosed(t *testing.T) {
	s, _ := newFake(t)
	topic, u := s.topic(1), s.driver
	u.idleMax = time.Millisecond
	for range 2 {
		_, err := describe(u, s.address, topic)
		require.NoError(t, err)
		require.NoError(t, s.await(func() bool {
			u.mu.Lock()
			defer u.mu.Unlock()
			return len(u.sources[s.address].idle) == 0
		}))
	}
}
