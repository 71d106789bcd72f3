package core_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

const (
	// patience is how long a story waits for what must come, and moment how long for what must not.
	patience = time.Minute
	moment   = 50 * time.Millisecond

	segmentBytes = 256 * units.KiB
	// dataFiles matches the files of a directory's shared store.
	dataFiles = "data-*"
	acksAll   = -1
)

// story is one node in a simulated world. Its own client connects again after each start.
type story struct {
	*client
	t       testing.TB
	world   *world.World
	machine *world.Machine
	// disk is the first of disks. The next start is given disks and config.
	disk   *world.Disk
	disks  []*world.Disk
	config cluster.Config
	// The next start is given those of the default tier, the remote one and the cache that are set.
	folder, bucket *world.Bucket
	cache          *world.Disk

	node    *cluster.Node
	process *world.Process
	log     strings.Builder
}

// newStory starts a node with small files and one data directory, unless prepare changes that.
func newStory(t testing.TB, prepare ...func(*story)) *story {
	s := &story{t: t, world: world.New(1), config: cluster.DefaultConfig()}
	t.Cleanup(s.world.Close)
	s.config.Listen, s.config.MemoryBytes, s.config.BufferBytes = "broker:9092", 16*units.MiB, 64*units.KiB
	s.config.SegmentBytes, s.config.JournalBytes = segmentBytes, 128*units.KiB
	s.machine = s.world.AddMachine("broker")
	s.disk = s.addDisk("a")
	for _, step := range prepare {
		step(s)
	}
	s.start()
	return s
}

func (s *story) addDisk(name string) *world.Disk {
	s.disks = append(s.disks, s.machine.AddDisk(name, world.DiskConfig{}))
	return s.disks[len(s.disks)-1]
}

// launch begins a start, and gives a way to wait for its outcome.
func (s *story) launch() (outcome func() error) {
	s.process = s.machine.Start()
	drivers := s.process.Env
	drivers.Log = slog.New(slog.NewTextHandler(&s.log, nil))
	var disks []env.Disk
	for _, disk := range s.disks {
		disks = append(disks, s.process.Disk(disk))
	}
	var err error
	s.node, err = cluster.NewNode(drivers, s.config)
	require.NoError(s.t, err)
	var tier cluster.Tier
	if s.folder != nil {
		tier.Folder = s.process.Objects(s.folder)
	}
	if s.bucket != nil {
		tier.Remote = s.process.Objects(s.bucket)
	}
	if s.cache != nil {
		tier.Cache = s.process.Disk(s.cache)
	}
	s.node.UseTier(tier)
	return s.begin(func(done func(error)) { s.node.Start(disks, done) })
}

func (s *story) begin(operation func(done func(error))) (outcome func() error) {
	var ended bool
	var err error
	operation(func(result error) { ended, err = true, result })
	return func() error {
		s.t.Helper()
		s.until(func() bool { return ended })
		return err
	}
}

func (s *story) start() {
	s.t.Helper()
	require.NoError(s.t, s.launch()())
	s.client = s.connect()
}

// refusedStart returns why the node would not start.
func (s *story) refusedStart() error {
	s.t.Helper()
	err := s.launch()()
	require.Error(s.t, err)
	s.kill()
	return err
}

func (s *story) stop() {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) { s.node.Stop(func() { done(nil) }) })())
	s.kill()
}

func (s *story) kill()     { s.machine.Crash(world.ProcessKill) }
func (s *story) restart()  { s.stop(); s.start() }
func (s *story) cutPower() { s.machine.CutPower(world.LoseUnsynced); s.calm() }

func (s *story) calm() {
	for _, disk := range s.disks {
		disk.Calm()
	}
}

func (s *story) release(disk *world.Disk) error {
	return s.begin(func(done func(error)) { s.node.Release(disk.Name(), done) })()
}

func (s *story) pass(d time.Duration) { s.world.RunFor(d) }

func (s *story) until(holds func() bool) {
	s.t.Helper()
	require.True(s.t, s.world.RunUntil(holds, patience), "it never happened; the log has:\n%s", &s.log)
}

// millis is the calendar time as records have it.
func (s *story) millis() int64 { return s.process.Env.Clock.Wall().UnixMilli() }

// client is one connection. Its helpers use the highest versions that name topics.
type client struct {
	story   *story
	peer    *world.Peer
	replies kafkawire.Replies
	sent    kafkawire.Correlation
	// frames holds each reply that has come, in order.
	frames  [][]byte
	awaited int
	closed  bool
}

func (s *story) connect() *client {
	c := &client{story: s}
	c.peer = s.world.Network().Dial("client", s.node.Address(), world.PeerHandler{
		Data: func(data []byte) {
			c.replies.Add(data)
			for frame := c.replies.Next(); frame != nil; frame = c.replies.Next() {
				c.frames = append(c.frames, frame)
			}
		},
		Closed: func(error) { c.closed = true },
	})
	return c
}

// exchange is a request whose reply is due.
type exchange struct {
	client  *client
	request kmsg.Request
	id      kafkawire.Correlation
	place   int
}

// post sends a request that has no reply.
func (c *client) post(request kmsg.Request) {
	c.sent++
	c.peer.Write(kafkawire.Frame(request, c.sent))
}

func (c *client) send(request kmsg.Request) *exchange {
	c.post(request)
	c.awaited++
	return &exchange{c, request, c.sent, c.awaited - 1}
}

func (e *exchange) arrived() bool { return len(e.client.frames) > e.place }

// waits reports whether there is still no reply after a moment.
func (e *exchange) waits() bool {
	e.client.story.pass(moment)
	return !e.arrived() && !e.client.closed
}

func (e *exchange) frame() []byte {
	s := e.client.story
	s.t.Helper()
	s.until(func() bool { return e.arrived() || e.client.closed })
	require.True(s.t, e.arrived(), "the connection was closed; the log has:\n%s", &s.log)
	return e.client.frames[e.place]
}

func await[R kmsg.Response](e *exchange) R {
	t := e.client.story.t
	t.Helper()
	response := e.request.ResponseKind()
	require.NoError(t, kafkawire.Decode(e.frame(), e.id, response))
	return response.(R)
}

func ask[R kmsg.Response](c *client, request kmsg.Request) R {
	c.story.t.Helper()
	return await[R](c.send(request))
}

// expect checks an error code. Nil stands for success.
func (s *story) expect(want *kerr.Error, code int16) {
	s.t.Helper()
	require.Equal(s.t, want, kerr.TypedErrorForCode(code))
}

func createRequest(topic string, partitions int32, settings ...string) *kmsg.CreateTopicsRequest {
	asked := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: -1}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	return &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{asked}}
}

// create takes settings as "name=value", and returns the topic's id.
func (c *client) create(topic string, partitions int32, settings ...string) [16]byte {
	c.story.t.Helper()
	created := ask[*kmsg.CreateTopicsResponse](c, createRequest(topic, partitions, settings...)).Topics[0]
	c.story.expect(nil, created.ErrorCode)
	return created.TopicID
}

func (c *client) deleteTopic(topic string) {
	c.story.t.Helper()
	c.story.expect(nil, ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{topic}}).Topics[0].ErrorCode)
}

func alterRequest(topic string, settings ...string) *kmsg.IncrementalAlterConfigsRequest {
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
	}
	return &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}

func (c *client) alter(topic string, settings ...string) {
	c.story.t.Helper()
	c.story.expect(nil, ask[*kmsg.IncrementalAlterConfigsResponse](c, alterRequest(topic, settings...)).Resources[0].ErrorCode)
}

// describe does not create the topic.
func (c *client) describe(topic string) kmsg.MetadataResponseTopic {
	c.story.t.Helper()
	return ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 13, Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}).Topics[0]
}

// place is one partition of a topic.
type place struct {
	topic string
	index int32
}

// orders is where most stories happen.
var orders = place{"orders", 0}

// batch stamps the values with the present time.
func (s *story) batch(values ...string) (batch kafkawire.Batch) {
	for _, value := range values {
		batch.Records = append(batch.Records, kafkawire.Record{Millis: s.millis(), Value: []byte(value)})
	}
	return batch
}

func produceRequest(to place, acks int16, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: acks, Topics: []kmsg.ProduceRequestTopic{
		{Topic: to.topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: to.index, Records: records}}}}}
}

func (c *client) offer(to place, acks int16, batch kafkawire.Batch) *exchange {
	return c.send(produceRequest(to, acks, batch.Encode()))
}

// receipt waits for the answer to an offer.
func (e *exchange) receipt() kmsg.ProduceResponseTopicPartition {
	e.client.story.t.Helper()
	return await[*kmsg.ProduceResponse](e).Topics[0].Partitions[0]
}

// acked waits for an offer to succeed, and returns its base offset.
func (e *exchange) acked() int64 {
	e.client.story.t.Helper()
	receipt := e.receipt()
	e.client.story.expect(nil, receipt.ErrorCode)
	return receipt.BaseOffset
}

// produce stores the values as one batch, and returns its base offset.
func (c *client) produce(to place, acks int16, values ...string) int64 {
	c.story.t.Helper()
	return c.offer(to, acks, c.story.batch(values...)).acked()
}

// bulk is a value of which seven fill a segment.
func bulk(n int) string { return fmt.Sprintf("%-32000d", n) }

// fill stores count bulk values, synced and each in a batch of its own.
func (c *client) fill(to place, count int) (values []string) {
	c.story.t.Helper()
	for n := range count {
		values = append(values, bulk(n))
		c.produce(to, acksAll, values[n])
	}
	return values
}

// fetchRequest asks for the places from one offset, with no session and no wait.
func fetchRequest(offset int64, places ...place) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes = 12, 1
	for _, from := range places {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = from.index, offset, units.MiB
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: from.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}})
	}
	return request
}

// fetched waits for the first partition of the answer to a fetch.
func (e *exchange) fetched() kmsg.FetchResponseTopicPartition {
	e.client.story.t.Helper()
	return await[*kmsg.FetchResponse](e).Topics[0].Partitions[0]
}

func (c *client) fetch(from place, offset int64) kmsg.FetchResponseTopicPartition {
	c.story.t.Helper()
	return c.send(fetchRequest(offset, from)).fetched()
}

// fetchPatiently waits for records that have yet to come from the tier.
func (c *client) fetchPatiently(from place, offset int64) kmsg.FetchResponseTopicPartition {
	c.story.t.Helper()
	fetched := c.fetch(from, offset)
	if fetched.ErrorCode != 0 || len(fetched.RecordBatches) > 0 || offset >= fetched.HighWatermark {
		return fetched
	}
	request := fetchRequest(offset, from)
	request.MaxWaitMillis = int32(patience.Milliseconds() / 2)
	return c.send(request).fetched()
}

// records takes apart a fetch that must have succeeded.
func (s *story) records(fetched kmsg.FetchResponseTopicPartition) (records []kafkawire.Record) {
	s.t.Helper()
	s.expect(nil, fetched.ErrorCode)
	batches, err := kafkawire.ReadBatches(fetched.RecordBatches)
	require.NoError(s.t, err)
	for _, batch := range batches {
		records = append(records, batch.Records...)
	}
	return records
}

func (s *story) values(fetched kmsg.FetchResponseTopicPartition) (values []string) {
	s.t.Helper()
	for _, record := range s.records(fetched) {
		values = append(values, string(record.Value))
	}
	return values
}

// readAll gives every value from the start of a partition.
func (c *client) readAll(from place) (values []string) {
	c.story.t.Helper()
	for next := c.lookUp(from, earliest).Offset; ; {
		records := c.story.records(c.fetchPatiently(from, next))
		if len(records) == 0 {
			return values
		}
		for _, record := range records {
			if record.Offset >= next {
				values, next = append(values, string(record.Value)), record.Offset+1
			}
		}
	}
}

// What lookUp can ask for, beside a time.
const latest, earliest, highestTime = -1, -2, -3

func lookUpRequest(in place, millis int64) *kmsg.ListOffsetsRequest {
	return &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{{Topic: in.topic,
		Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Partition: in.index, CurrentLeaderEpoch: -1, Timestamp: millis}}}}}
}

func (c *client) lookUp(in place, millis int64) kmsg.ListOffsetsResponseTopicPartition {
	c.story.t.Helper()
	found := ask[*kmsg.ListOffsetsResponse](c, lookUpRequest(in, millis)).Topics[0].Partitions[0]
	c.story.expect(nil, found.ErrorCode)
	return found
}
