package core_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// claim is the start of a frame that says how long it will be.
func claim(size uint32, key kmsg.Key, version uint16) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint32(nil, size), uint16(key)), version)
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func fullMemory(s *story) { s.config.MemoryBytes = 512 * units.MiB }

func TestBadFrameClosesOnlyItsOwnConnection(t *testing.T) {
	s := newStory(t, fullMemory)
	s.create(orders.topic, 1)
	produce := kafkawire.Frame(produceRequest(orders, 1, s.batch("never").Encode()), 1)[4:]
	manyParts := produceRequest(orders, 1, nil)
	manyParts.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 1000)
	for name, data := range map[string][]byte{
		"HTTP":               []byte("GET / HTTP/1.1\r\n\r\n"),
		"empty frame":        {0, 0, 0, 0},
		"negative length":    claim(1<<31, kmsg.Metadata, 1),
		"huge produce":       claim(101*units.MiB, kmsg.Produce, 9),
		"large metadata":     claim(4*units.MiB+1, kmsg.Metadata, 1),
		"large hello":        claim(64*units.KiB, kmsg.ApiVersions, 3),
		"unsupported key":    kafkawire.Frame(&kmsg.EndTxnRequest{}, 1),
		"old produce":        kafkawire.Frame(&kmsg.ProduceRequest{Version: 2}, 1),
		"new fetch":          kafkawire.Frame(&kmsg.FetchRequest{Version: 18}, 1),
		"negative version":   claim(20, kmsg.ApiVersions, 1<<15),
		"no header":          claim(4, kmsg.Metadata, 1),
		"cut short":          framed(produce[:len(produce)-3]),
		"forged array count": append(claim(14, kmsg.Metadata, 1), 0, 0, 0, 1, 0, 0, 0x7f, 0xff, 0xff, 0xff),
		"forged tag count":   append(claim(15, kmsg.ApiVersions, 3), 0, 0, 0, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x0f),
		"empty partitions":   kafkawire.Frame(manyParts, 1),
	} {
		bad := s.connect()
		bad.peer.Write(data)
		s.pass(moment)
		require.True(t, bad.closed, name)
		require.Empty(t, bad.frames, name)
	}
	require.Zero(t, s.produce(orders, 1, "unharmed"))
	require.Zero(t, s.world.Network().Stats().FrameBytes)
	require.Equal(t, 1, strings.Count(s.log.String(), "closed a connection"), "the log is not flooded")
}

func TestClientsThatStallHarmNobody(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	values := s.fill(orders, 60)
	s.restart()
	s.world.Network().SetDefaultLink(world.Link{WindowBytes: 16 * units.KiB})
	var stalled []*client
	for range 6 {
		deaf, mute := s.connect(), s.connect()
		deaf.peer.PauseReading()
		deaf.send(fetchRequest(0, orders))
		mute.peer.Write(claim(100_000, kmsg.Produce, 9))
		stalled = append(stalled, mute)
		s.pass(moment)
	}
	require.Equal(t, values, s.readAll(orders))
	require.False(t, s.offer(orders, acksAll, s.batch(bulk(0))).waits())
	s.pass(11 * time.Second)
	require.False(t, slices.ContainsFunc(stalled, func(c *client) bool { return !c.closed }))
}

func TestHangingUpMidRequestLeavesNothingBehind(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.fill(orders, 20)
	s.restart()
	for delay := range time.Duration(40) {
		for _, request := range []kmsg.Request{fetchRequest(0, orders), longPoll(fetchRequest(20, orders)), lookUpRequest(orders, 0), createRequest("new", 1)} {
			hasty := s.connect()
			hasty.send(request)
			hasty.send(request)
			s.pass(delay * 25 * time.Microsecond)
			hasty.peer.Reset()
		}
	}
	s.pass(time.Second)
	require.Zero(t, s.world.Network().Stats().FrameBytes)
	require.Len(t, s.records(s.fetch(orders, 0)), 16, "all the memory for replies is back")
}

func TestNamingATopicIDUnderManyNamesBuysOneAnswer(t *testing.T) {
	s := newStory(t)
	id, request := s.create(orders.topic, 100), &kmsg.MetadataRequest{Version: 12}
	for n := range 100 {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{TopicID: id, Topic: new(fmt.Sprint(n))})
	}
	require.Equal(t, 1, len(ask[*kmsg.MetadataResponse](s.client, request).Topics))
}

func TestRepeatingATopicBuysNoFurtherLookUps(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.restart()
	request := lookUpRequest(orders, 0)
	request.Topics = slices.Repeat(request.Topics, 100)
	reads := s.disk.Stats().Reads
	s.expect(kerr.InvalidRequest, ask[*kmsg.ListOffsetsResponse](s.client, request).Topics[0].Partitions[0].ErrorCode)
	require.Equal(t, reads, s.disk.Stats().Reads)
}

func TestRepeatedTrimsDoNotSwellTheMetadata(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.pass(10 * time.Second)
	request := trimRequest(orders, 1)
	request.Topics[0].Partitions = slices.Repeat(request.Topics[0].Partitions, 5000)
	written := s.disk.Stats().BytesWritten
	s.send(request).frame()
	require.Less(t, s.disk.Stats().BytesWritten-written, int64(20*units.KiB))
	require.EqualValues(t, 1, s.lookUp(orders, earliest).Offset)
}

func TestOneRequestCreatesOnlySoManyTopics(t *testing.T) {
	s := newStory(t, fullMemory)
	request := &kmsg.CreateTopicsRequest{Version: 4, ValidateOnly: true}
	for n := range 10_001 {
		request.Topics = append(request.Topics, createRequest(fmt.Sprint(n), 1).Topics...)
	}
	answers := ask[*kmsg.CreateTopicsResponse](s.client, request).Topics
	s.expect(nil, answers[9_999].ErrorCode)
	s.expect(kerr.PolicyViolation, answers[10_000].ErrorCode)
}

func TestLongNamesCountAgainstTheMemoryForSessions(t *testing.T) {
	s := newStory(t)
	reader := &session{client: s.client}
	for n := 0; reader.fetch(fetchRequest(0, place{bulk(n), 0})).ErrorCode == 0; n++ {
		require.Less(t, int64(n*len(bulk(n))), s.config.MemoryBytes/32)
	}
}

func TestWideFetchesCannotWaitOutsideTheBudget(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1000)
	wide := longPoll(fetchRequest(0, partitionsOf(orders.topic, 1000)...))
	first := s.connect().send(wide)
	require.True(t, first.waits())
	second, narrow := s.connect().send(wide), s.connect().send(longPoll(fetchRequest(0, orders)))
	require.True(t, second.waits())
	require.NotZero(t, s.world.Network().Stats().FrameBytes, "it pays with the memory of its request")
	s.pass(time.Second)
	require.Equal(t, []bool{false, true, false}, []bool{first.arrived(), second.arrived(), narrow.arrived()})
	require.Zero(t, s.world.Network().Stats().FrameBytes)
}

func TestRequestsThatWaitForTheDiskStayWithinTheBudget(t *testing.T) {
	s := newStory(t)
	s.disk.HoldSyncs("raft*")
	create := s.send(createRequest(orders.topic, 1))
	require.True(t, create.waits())
	require.NotZero(t, s.world.Network().Stats().FrameBytes)
	s.disk.ReleaseSyncs()
	create.frame()
	require.Zero(t, s.world.Network().Stats().FrameBytes)
}

// FuzzRequests sends two frames to a whole node. Whatever they hold, it goes on and starts again.
func FuzzRequests(f *testing.F) {
	batch := timed(1, 2)
	batch.Producer = &kafkawire.Producer{ID: 7}
	open := at(7, longPoll(fetchRequest(0, orders)))
	open.SessionEpoch = 0
	seeds := []kmsg.Request{produceRequest(orders, 1, batch.Encode()), at(3, produceRequest(orders, 0, timed(3).Encode())), open,
		fetchRequest(0, orders), lookUpRequest(orders, 0), epochRequest(orders, 0), trimRequest(orders, 1), commitRequest(orders, 1, 0),
		createRequest("new", 2, "stores=1", "max.exposed=age=1s"), alterRequest(orders.topic, "retention.bytes=1"), growRequest(orders.topic, 2),
		settingsRequest(orders.topic), &kmsg.DeleteTopicsRequest{TopicNames: []string{orders.topic}}, joinRequest(), syncRequest("a", 1),
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("new")}}}}
	for _, api := range newStory(f).advertised() {
		seeds = append(seeds, at(api.MaxVersion, kmsg.RequestForKey(api.ApiKey)))
	}
	for i, seed := range seeds {
		f.Add(kafkawire.Frame(seed, 1)[4:], kafkawire.Frame(seeds[(i+1)%len(seeds)], 2)[4:])
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		s := newStory(t)
		s.reserved()
		stranger := s.connect()
		stranger.peer.Write(slices.Concat(framed(first), framed(second)))
		s.pass(1500 * time.Millisecond)
		require.NotEmpty(t, s.advertised())
		s.restart()
		require.Empty(t, s.node.Losses())
	})
}
