package upstream

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/env/contract"
	"github.com/sluice/sluice/io/loop"
)

// source is a cluster that a test writes to through ordinary clients, and a driver to read it.
type source struct {
	t                    *testing.T
	address              string
	plain, transactional *kgo.Client
	admin                *kadm.Client
	driver               *Upstreams
	configs              map[string]*string
}

func newDriver(t *testing.T) *Upstreams { return newDriverWith(t, "") }

func newDriverWith(t *testing.T, logins string) *Upstreams {
	l := loop.New()
	t.Cleanup(l.Close)
	u := New(l, logins)
	t.Cleanup(u.Close)
	return u
}

func newFake(t *testing.T, options ...kfake.Opt) (*source, *kfake.Cluster) {
	cluster, err := kfake.NewCluster(options...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return newSource(t, strings.Join(cluster.ListenAddrs(), ",")), cluster
}

func newSource(t *testing.T, address string) *source {
	connect := func(options ...kgo.Opt) *kgo.Client {
		client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(address, ",")...), kgo.ManualFlushing(),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	plain := connect()
	return &source{t: t, address: address, plain: plain, transactional: connect(kgo.TransactionalID(rand.Text())),
		admin: kadm.NewClient(plain), driver: newDriver(t)}
}

func (s *source) Address() string { return s.address }

func (s *source) CreateTopic(partitions int32) (string, error) {
	name := "test-" + rand.Text()
	if _, err := s.admin.CreateTopic(s.t.Context(), partitions, 1, s.configs, name); err != nil {
		return "", err
	}
	return name, s.await(func() bool {
		ends, err := s.admin.ListEndOffsets(s.t.Context(), name)
		return err == nil && ends.Error() == nil && len(ends[name]) == int(partitions)
	})
}

// await is for what Kafka finishes after it has answered.
func (s *source) await(holds func() bool) error {
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the cluster did not catch up")
		}
	}
	return nil
}

func (s *source) produce(client *kgo.Client, topic string, partition int32, records []contract.Record) (first int64, err error) {
	var promise kgo.FirstErrPromise
	produced := make([]*kgo.Record, len(records))
	for i, r := range records {
		produced[i] = &kgo.Record{Topic: topic, Partition: partition, Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Millis)}
		for _, header := range r.Headers {
			produced[i].Headers = append(produced[i].Headers, kgo.RecordHeader{Key: header.Key, Value: header.Value})
		}
		client.Produce(s.t.Context(), produced[i], promise.Promise())
	}
	err = errors.Join(client.Flush(s.t.Context()), promise.Err())
	return produced[0].Offset, err
}

func (s *source) Append(topic string, partition int32, records []contract.Record) (int64, error) {
	return s.produce(s.plain, topic, partition, records)
}

func (s *source) begin(topic string, partition int32, records []contract.Record) error {
	if err := s.transactional.BeginTransaction(); err != nil {
		return err
	}
	_, err := s.produce(s.transactional, topic, partition, records)
	return err
}

func (s *source) end(topic string, partition int32, how kgo.TransactionEndTry) error {
	if err := s.transactional.EndTransaction(s.t.Context(), how); err != nil {
		return err
	}
	return s.await(func() bool {
		stable, stableErr := s.admin.ListCommittedOffsets(s.t.Context(), topic)
		ends, endsErr := s.admin.ListEndOffsets(s.t.Context(), topic)
		return stableErr == nil && endsErr == nil && stable[topic][partition].Offset == ends[topic][partition].Offset
	})
}

func (s *source) Abort(topic string, partition int32) error {
	return errors.Join(s.begin(topic, partition, keyed("aborted")), s.end(topic, partition, kgo.TryAbort))
}

func (s *source) Trim(topic string, partition int32, start int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, start, -1)
	responses, err := s.admin.DeleteRecords(s.t.Context(), offsets)
	return errors.Join(err, responses.Error())
}

func (s *source) Commit(group, topic string, partition int32, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	return s.admin.CommitAllOffsets(s.t.Context(), group, offsets)
}

// keyed gives a record for each key, with a value that compresses well.
func keyed(keys ...string) (records []contract.Record) {
	for i, key := range keys {
		records = append(records, contract.Record{
			Millis: time.Now().UnixMilli() - int64(i), Key: []byte(key), Value: []byte(strings.Repeat(key, 200)),
		})
	}
	return records
}

func (s *source) topic(partitions int32) string {
	name, err := s.CreateTopic(partitions)
	require.NoError(s.t, err)
	return name
}

func (s *source) add(topic string, partition int32, keys ...string) {
	_, err := s.Append(topic, partition, keyed(keys...))
	require.NoError(s.t, err)
}

func wait[T any](u *Upstreams, start func(done func(T, error))) (value T, err error) {
	u.loop.Drive(func(finished func()) {
		start(func(v T, e error) { value, err = v, e; finished() })
	})
	return value, err
}

func describe(u *Upstreams, address, topic string) (env.UpstreamTopic, error) {
	return wait(u, func(done func(env.UpstreamTopic, error)) { u.Describe(address, topic, done) })
}

func (s *source) fetch(topic string, from ...env.UpstreamPosition) []env.UpstreamRecords {
	results, err := wait(s.driver, func(done func([]env.UpstreamRecords, error)) { s.driver.Fetch(s.address, topic, from, 1<<20, done) })
	require.NoError(s.t, err)
	return results
}

// read gives partition 0 from an offset to its end.
func (s *source) read(topic string, offset int64) (records []contract.Record) {
	for {
		result := s.fetch(topic, env.UpstreamPosition{Offset: offset})[0]
		records = append(records, contract.ReadUpstream(s.t, result)...)
		if offset = result.Next; offset >= result.End {
			return records
		}
	}
}

func keysOf(records []contract.Record) (keys []string) {
	for _, record := range records {
		keys = append(keys, string(record.Key))
	}
	return keys
}
