package core_test

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

// Where a batch's header has the fields that stories change.
const atEpoch, atMagic, atAttributes, atLastDelta, atMaxTime, atSequence = 12, 16, 22, 23, 35, 53

// numbered is a batch of producer 7.
func (s *story) numbered(epoch int16, sequence int32, values ...string) kafkawire.Batch {
	batch := s.batch(values...)
	batch.Producer = &kafkawire.Producer{ID: 7, Epoch: epoch, Sequence: sequence}
	return batch
}

func (e *exchange) refused(want *kerr.Error) {
	s := e.client.story
	s.t.Helper()
	s.expect(want, e.receipt().ErrorCode)
	require.EqualValues(s.t, -1, e.receipt().BaseOffset)
}

func TestEveryCodecIsStoredAsItCame(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for _, codec := range []kgo.CompressionCodecType{kgo.CodecNone, kgo.CodecGzip, kgo.CodecSnappy, kgo.CodecLz4, kgo.CodecZstd} {
		batch := s.batch(bulk(1), "short")
		batch.Codec = codec
		base := s.offer(orders, 1, batch).acked()
		require.Equal(t, batch.Encode()[atMagic:], s.fetch(orders, base).RecordBatches[atMagic:])
	}
}

func TestZstdNeedsVersionSeven(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	batch := s.batch("record")
	batch.Codec = kgo.CodecZstd
	request := produceRequest(orders, 1, batch.Encode())
	request.Version = 6
	s.send(request).refused(kerr.UnsupportedCompressionType)
}

func TestBadBatchIsRefusedWithKafkasErrorAndTheLogStart(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "max.message.bytes=1000", "message.timestamp.before.max.ms=60000")
	s.produce(orders, 1, "trimmed")
	s.trim(orders, 1)
	good := s.numbered(0, 0, "a", "b").Encode()
	with := func(at int, value byte) []byte {
		changed := slices.Clone(good)
		changed[at] = value
		return changed
	}
	at := func(millis int64) []byte {
		return kafkawire.Batch{Records: []kafkawire.Record{{Millis: millis}}}.Encode()
	}
	for name, c := range map[string]struct {
		records []byte
		want    *kerr.Error
	}{
		"null":              {nil, kerr.InvalidRecord},
		"two batches":       {slices.Concat(good, good), kerr.InvalidRecord},
		"cut short":         {good[:len(good)-1], kerr.InvalidRecord},
		"wrong CRC":         {with(len(good)-2, 'x'), kerr.CorruptMessage},
		"old format":        {with(atMagic, 1), kerr.InvalidRecord},
		"wrong count":       {kafkawire.Seal(with(atLastDelta+3, 5)), kerr.InvalidRecord},
		"control":           {kafkawire.Seal(with(atAttributes, 0x20)), kerr.InvalidRecord},
		"transactional":     {kafkawire.Seal(with(atAttributes, 0x10)), kerr.InvalidTxnState},
		"not gzip":          {kafkawire.Seal(with(atAttributes, 1)), kerr.InvalidRecord},
		"negative sequence": {kafkawire.Seal(with(atSequence, 0xff)), kerr.InvalidRecord},
		"too large":         {s.batch(bulk(0)).Encode(), kerr.MessageTooLarge},
		"too old":           {at(s.millis() - 61_000), kerr.InvalidTimestamp},
		"too new":           {at(s.millis() + 3_700_000), kerr.InvalidTimestamp},
	} {
		t.Log(name)
		offer := s.send(produceRequest(orders, 1, c.records))
		offer.refused(c.want)
		require.EqualValues(t, 1, offer.receipt().LogStartOffset)
		require.NotEmpty(t, *offer.receipt().ErrorMessage)
	}
	s.offer(orders, 2, s.batch("acks")).refused(kerr.InvalidRequiredAcks)
	require.Empty(t, s.readAll(orders))
}

func TestHeaderFieldsThatSaramaLeavesUnsetAreMended(t *testing.T) {
	s := newStory(t)
	s.loseTwo()
	batch := s.batch("record")
	records := batch.Encode()
	binary.BigEndian.PutUint32(records[atEpoch:], 0)
	binary.BigEndian.PutUint64(records[atMaxTime:], math.MaxUint64)
	offer := s.send(produceRequest(orders, 1, kafkawire.Seal(records)))
	require.EqualValues(t, -1, offer.receipt().LogAppendTime)

	stored := s.fetch(orders, offer.acked()).RecordBatches
	require.Equal(t, batch.Encode()[atMagic:], stored[atMagic:])
	require.EqualValues(t, 1, binary.BigEndian.Uint32(stored[atEpoch:]))
}

func TestLogAppendTimeStampsTheBatch(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1, "message.timestamp.type=LogAppendTime")
	stamp := s.offer(orders, 1, timed(5)).receipt().LogAppendTime
	require.InDelta(t, s.millis(), stamp, 100)
	require.Equal(t, stamp, s.records(s.fetch(orders, 0))[0].Millis)
	require.Equal(t, stamp, s.lookUp(orders, 6).Timestamp)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.create("quick", 1, "durability=memory")
	s.produce(place{"quick", 0}, 1, "first")
	s.disk.HoldSyncs(dataFiles)
	slow := s.offer(orders, acksAll, s.batch("slow"))
	var quick []*exchange
	for range 300 {
		quick = append(quick, s.offer(place{"quick", 0}, 1, s.batch("quick")))
	}
	end := s.send(fetchRequest(301, place{"quick", 0}))
	require.True(t, slow.waits())

	s.disk.ReleaseSyncs()
	require.EqualValues(t, 1, slow.acked())
	for i, offer := range quick {
		require.EqualValues(t, 1+i, offer.acked())
	}
	require.EqualValues(t, 301, end.fetched().HighWatermark)
}

func TestAcksZeroGetsNoReplyAndAnErrorClosesTheConnection(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.post(produceRequest(orders, 0, s.batch("quiet").Encode()))
	require.Equal(t, []string{"quiet"}, s.readAll(orders))
	s.post(produceRequest(place{"unknown", 0}, 0, s.batch("astray").Encode()))
	s.until(func() bool { return s.closed })
	require.Len(t, s.frames, s.awaited)
}

func TestAcksZeroIsStoredThoughTheProducerHangsUpAtOnce(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	hasty := s.connect()
	for range 200 {
		hasty.post(produceRequest(orders, 0, s.batch("parting").Encode()))
	}
	hasty.peer.Close()
	s.pass(moment)
	require.Len(t, s.readAll(orders), 200)
}

func TestLastFiveBatchesAreRecognisedAcrossRollsAndRestarts(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	for sequence := range int32(6) {
		s.offer(orders, acksAll, s.numbered(0, sequence, "once")).acked()
	}
	s.fill(orders, 10)
	s.cutPower()
	s.start()
	for sequence := int32(1); sequence < 6; sequence++ {
		require.EqualValues(t, sequence, s.offer(orders, acksAll, s.numbered(0, sequence, "once")).acked())
	}
	s.offer(orders, acksAll, s.numbered(0, 0, "once")).refused(kerr.OutOfOrderSequenceNumber)
	require.Len(t, s.readAll(orders), 16)
}

func TestRetryWaitsForTheLevelThatItAsksFor(t *testing.T) {
	s := newStory(t)
	s.reserved()
	s.disk.HoldSyncs(dataFiles)
	s.offer(orders, 1, s.numbered(0, 0, "once")).acked()
	retry := s.offer(orders, acksAll, s.numbered(0, 0, "once"))
	require.True(t, retry.waits())
	s.disk.ReleaseSyncs()
	require.EqualValues(t, 1, retry.acked())
}

func TestSequencesAndEpochsFollowKafkasRules(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	offer := func(epoch int16, sequence int32) *exchange {
		return s.offer(orders, 1, s.numbered(epoch, sequence, "a", "b"))
	}
	offer(0, 5).refused(kerr.OutOfOrderSequenceNumber) // nothing was ever written here
	s.produce(orders, 1, "first")
	offer(0, math.MaxInt32).acked() // an unknown producer begins anywhere
	offer(0, 1).acked()             // and wraps
	offer(0, 9).refused(kerr.OutOfOrderSequenceNumber)
	offer(1, 3).refused(kerr.OutOfOrderSequenceNumber)
	offer(1, 0).acked()
	offer(0, 3).refused(kerr.InvalidProducerEpoch)
}

func TestIdleProducerGoesOnAfterItIsForgotten(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.offer(orders, 1, s.numbered(0, 0, "early")).acked()
	s.machine.StepWall(2 * day)
	s.pass(sweepMax + moment)
	s.offer(orders, 1, s.numbered(0, 40, "late")).acked()
}

func TestProducerJumpsOnceOverALoss(t *testing.T) {
	s := newStory(t)
	s.create(orders.topic, 1)
	s.offer(orders, 1, s.numbered(0, 0, "kept")).acked()
	s.disk.HoldSyncs(dataFiles)
	s.offer(orders, 1, s.numbered(0, 1, "lost")).acked()
	s.cutPower()
	s.start()
	require.Zero(t, s.offer(orders, 1, s.numbered(0, 0, "kept")).acked())
	s.offer(orders, 1, s.numbered(0, 2, "next")).acked()
	s.offer(orders, 1, s.numbered(0, 4, "astray")).refused(kerr.OutOfOrderSequenceNumber)
	require.Equal(t, []string{"kept", "next"}, s.readAll(orders))
}

func TestProducerIDIsNeverGivenTwice(t *testing.T) {
	s := newStory(t)
	var ids []int64
	for range 3 {
		for range 2 {
			given := ask[*kmsg.InitProducerIDResponse](s.client, &kmsg.InitProducerIDRequest{Version: 5})
			s.expect(nil, given.ErrorCode)
			require.NotContains(t, ids, given.ProducerID)
			ids = append(ids, given.ProducerID)
		}
		s.cutPower()
		s.start()
	}
}

func TestTransactionsAreRefused(t *testing.T) {
	s := newStory(t)
	found := ask[*kmsg.FindCoordinatorResponse](s.client, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: "id"})
	s.expect(kerr.UnsupportedVersion, found.ErrorCode)
	require.Contains(t, *found.ErrorMessage, "transactions")
	s.expect(kerr.UnsupportedVersion, ask[*kmsg.InitProducerIDResponse](s.client, &kmsg.InitProducerIDRequest{TransactionalID: new("id")}).ErrorCode)
}
