package world_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/sim/world"
)

const kafka = "kafka:9092"

type source struct {
	cluster *world.Upstream
	topics  int
}

func (*source) Address() string { return kafka }

func (s *source) CreateTopic(partitions int32) (string, error) {
	s.topics++
	name := fmt.Sprint("topic", s.topics)
	s.cluster.CreateTopic(name, int(partitions))
	return name, nil
}

func (s *source) Append(topic string, partition int32, records []contract.Record) (int64, error) {
	var batch []world.UpstreamRecord
	for _, record := range records {
		batch = append(batch, world.UpstreamRecord(record))
	}
	return s.cluster.Append(topic, partition, batch...), nil
}

func (s *source) Abort(topic string, partition int32) error {
	s.cluster.Skip(topic, partition, 2)
	return nil
}

func (s *source) Trim(topic string, partition int32, start int64) error {
	s.cluster.Trim(topic, partition, start)
	return nil
}

func (s *source) Commit(group, topic string, partition int32, offset int64) error {
	s.cluster.Commit(group, topic, partition, offset)
	return nil
}

func TestAnUpstreamKeepsTheContract(t *testing.T) {
	contract.Upstreams(t, func(t *testing.T) (contract.Loop, env.Upstreams, contract.Source) {
		r := newRig(t, 1, world.DiskConfig{})
		return r.loop(), r.process.Upstreams(), &source{cluster: r.AddUpstream(kafka)}
	})
}

func newUpstreamRig(t *testing.T) (*rig, *world.Upstream) {
	r := newRig(t, 1, world.DiskConfig{})
	cluster := r.AddUpstream(kafka)
	cluster.CreateTopic("logs", 2)
	return r, cluster
}

func (r *rig) fetchLogs(source string) ([]env.UpstreamRecords, error) {
	return await(r, func(done func([]env.UpstreamRecords, error)) {
		r.process.Upstreams().Fetch(source, "logs", []env.UpstreamPosition{{Partition: 0}, {Partition: 1}}, 1000, done)
	})
}

func (r *rig) describeLogs() (env.UpstreamTopic, error) {
	return await(r, func(done func(env.UpstreamTopic, error)) { r.process.Upstreams().Describe(kafka, "logs", done) })
}

func TestAnAppendEndsALongPoll(t *testing.T) {
	r, cluster := newUpstreamRig(t)
	cluster.SetLatency(world.Delay{Least: 20 * time.Millisecond})
	r.After(100*time.Millisecond, func() { cluster.Append("logs", 1, world.UpstreamRecord{Value: []byte("news")}) })
	results, err := r.fetchLogs(kafka)
	require.NoError(t, err)
	require.Len(t, results[1].Batches, 1)
	require.Equal(t, 110*time.Millisecond, r.Now())
	require.Equal(t, []world.UpstreamRecord{{Value: []byte("news")}}, cluster.Records("logs", 1))
}

func TestAnUpstreamFailsInWholeOrInPart(t *testing.T) {
	r, cluster := newUpstreamRig(t)
	_, err := r.fetchLogs("nowhere:9092")
	require.ErrorIs(t, err, world.ErrUpstreamUnavailable)

	cluster.SetOffline("logs", 0, true)
	results, err := r.fetchLogs(kafka)
	require.NoError(t, err)
	require.ErrorIs(t, results[0].Err, world.ErrUpstreamUnavailable)
	require.NoError(t, results[1].Err)
	_, err = r.describeLogs()
	require.ErrorContains(t, err, "partition 0")

	cluster.SetFailureRate(1)
	_, err = r.fetchLogs(kafka)
	require.ErrorIs(t, err, world.ErrUpstreamUnavailable)
	require.EqualValues(t, 1, cluster.Failures())
}

func TestATopicThatIsCreatedAgainHasANewID(t *testing.T) {
	r, cluster := newUpstreamRig(t)
	before, err := r.describeLogs()
	require.NoError(t, err)
	r.After(100*time.Millisecond, func() { cluster.DeleteTopic("logs") })
	_, err = r.fetchLogs(kafka)
	require.ErrorIs(t, err, env.ErrNotFound)
	cluster.CreateTopic("logs", 2)
	after, err := r.describeLogs()
	require.NoError(t, err)
	require.NotEqual(t, before.ID, after.ID)
}
