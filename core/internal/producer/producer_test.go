package producer_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// partition appends as a real one does, and keeps only the offsets.
type partition struct {
	producer.Set
	t           *testing.T
	end, resume meta.Offset
	now         meta.Timestamp
}

// pair is a batch of two records.
func pair(id int64, epoch int16, sequence int32) batch.Batch {
	return kafkawire.Batch{Producer: &kafkawire.Producer{ID: id, Epoch: epoch, Sequence: sequence}, Records: make([]kafkawire.Record, 2)}.Encode()
}

func (p *partition) check(b batch.Batch) (*producer.Stored, error) {
	return p.Check(b, producer.History{Virgin: p.end == 0, Resume: p.resume})
}

func (p *partition) appends(b batch.Batch) {
	p.t.Helper()
	original, err := p.check(b)
	require.NoError(p.t, err)
	require.Nil(p.t, original)
	b.Place(p.end, 0)
	p.Record(b, p.now)
	p.end = b.End()
}

func (p *partition) recognises(b batch.Batch, base meta.Offset) {
	p.t.Helper()
	original, err := p.check(b)
	require.NoError(p.t, err)
	require.NotNil(p.t, original)
	require.Equal(p.t, base, original.Base)
}

func (p *partition) refuses(b batch.Batch, want error) {
	p.t.Helper()
	_, err := p.check(b)
	require.ErrorIs(p.t, err, want)
}

func (p *partition) skipGap() { p.end += 1000; p.resume = p.end }

func TestLastFiveBatchesAreRecognised(t *testing.T) {
	p := partition{t: t}
	for i := range int32(6) {
		p.appends(pair(1, 0, 2*i))
	}
	p.recognises(pair(1, 0, 2), 2)
	p.recognises(pair(1, 0, 10), 10)
	for _, sequence := range []int32{0, 11, 13} {
		p.refuses(pair(1, 0, sequence), producer.ErrOutOfOrder)
	}
}

func TestARefusedRetryOfAStoredBatchHoldsNothingBack(t *testing.T) {
	p := partition{t: t}
	p.appends(pair(1, 0, 0))
	p.Refuse(pair(1, 0, 0))
	p.recognises(pair(1, 0, 0), 0)
	p.appends(pair(1, 0, 2))
}

func TestProducerWithoutAnIDIsNotTracked(t *testing.T) {
	p := partition{t: t}
	p.Refuse(pair(-1, -1, -1))
	p.appends(pair(-1, -1, -1))
	p.appends(pair(-1, -1, -1))
	require.Zero(t, p.Len())
}

func TestNewEpochStartsAtZeroAndFencesTheOld(t *testing.T) {
	p := partition{t: t}
	p.appends(pair(1, 0, 0))
	p.refuses(pair(1, 1, 2), producer.ErrOutOfOrder)
	p.appends(pair(1, 1, 0))
	p.recognises(pair(1, 1, 0), 2)
	p.refuses(pair(1, 0, 0), producer.ErrStaleEpoch)
}

func TestUnknownProducerStartsAnywhereOnceThePartitionIsUsedAndWraps(t *testing.T) {
	p := partition{t: t}
	p.refuses(pair(1, 0, math.MaxInt32), producer.ErrOutOfOrder)
	p.appends(pair(2, 0, 0))
	p.appends(pair(1, 0, math.MaxInt32))
	p.appends(pair(1, 0, 1))
}

func TestSequenceJumpsForwardOncePerGap(t *testing.T) {
	p := partition{t: t}
	p.appends(pair(1, 0, 0))
	p.skipGap()
	p.recognises(pair(1, 0, 0), 0)
	p.refuses(pair(1, 0, 1), producer.ErrOutOfOrder)
	p.appends(pair(1, 0, 50))
	p.refuses(pair(1, 0, 60), producer.ErrOutOfOrder)
	p.skipGap()
	p.appends(pair(1, 0, 60))
}

func TestLaterBatchWaitsForARefusedOne(t *testing.T) {
	p := partition{t: t}
	p.appends(pair(1, 0, 0))
	p.skipGap()
	p.Refuse(pair(1, 0, 10))
	p.Refuse(pair(1, 0, 12))
	p.refuses(pair(1, 0, 12), producer.ErrOvertaking)
	p.appends(pair(2, 0, 12))
	p.appends(pair(1, 0, 10))
	p.appends(pair(1, 0, 12))

	p.Refuse(pair(1, 0, 14))
	p.appends(pair(1, 1, 0))
}

func TestIdlestProducersAreForgottenFirst(t *testing.T) {
	p := partition{t: t}
	for _, id := range []int64{2, 3, 1} {
		p.appends(pair(id, 0, 0))
		p.now++
	}
	p.appends(pair(2, 0, 2))
	p.ForgetOldest()
	p.recognises(pair(1, 0, 0), 4)
	require.Equal(t, 2, p.Len())

	p.Expire(p.now + meta.Timestamp(producer.Expiry.Milliseconds()))
	p.recognises(pair(2, 0, 2), 6)
	require.Equal(t, 1, p.Len())
}

func TestSetSurvivesEncodingAndACutIsNoticed(t *testing.T) {
	p := partition{t: t, now: 1_700_000_000_000}
	p.appends(pair(9, 3, 0))
	p.appends(pair(4, 0, 7))
	p.appends(pair(9, 3, 2))
	var w wire.Writer
	p.Encode(&w)

	r := wire.NewReader(w.Record())
	require.Equal(t, p.Set, producer.Decode(r))
	require.NoError(t, r.Close())
	for length := range w.Record() {
		r := wire.NewReader(w.Record()[:length])
		producer.Decode(r)
		require.ErrorIs(t, r.Close(), wire.ErrMalformed)
	}
}

func TestAConnectionForgetsARefusedBatchThatWentToAnotherBroker(t *testing.T) {
	var refusals producer.Refusals
	turn := func(sequence int32) producer.Turn { return producer.TurnOf(pair(1, 0, sequence)) }
	refusals.Add(turn(0))
	require.ErrorIs(t, refusals.CheckStream(turn(8)), producer.ErrOvertaking)
	require.ErrorIs(t, refusals.CheckStream(turn(10)), producer.ErrOvertaking)

	require.NoError(t, refusals.CheckStream(turn(8)))
	require.NoError(t, refusals.CheckStream(turn(10)))
}
