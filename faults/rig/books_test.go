package rig

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/flush"
)

const testRecordBytes = 100

// story is books in which one partition has acknowledged a record each millisecond.
type story struct {
	*books
	findings
}

func acknowledged(count int64) *story {
	s := &story{newBooks(), findings{records: map[place]number{}}}
	for offset := range count {
		s.produce(offset)
	}
	return s
}

func (s *story) produce(offset int64) {
	n := s.next()
	at := time.UnixMilli(int64(n))
	s.acknowledge(place{0, offset}, receipt{n, at, at})
	s.records[place{0, offset}] = n
}

func (s *story) lose(first, last int64) {
	for offset := first; offset <= last; offset++ {
		delete(s.records, place{0, offset})
	}
}

func (s *story) report(partition int32, first, last, recordsMax int64) {
	s.ledger = append(s.ledger, core.Loss{Topic: topic, Partition: partition, FirstOffset: first, LastOffset: last, RecordsMax: recordsMax})
}

func (s *story) count(limit flush.Cap) Cut {
	return s.settle(s.close(), s.findings, limit, testRecordBytes)
}

func TestALossWithinTheCapAndInTheLedgerKeepsThePromises(t *testing.T) {
	s := acknowledged(10)
	s.lose(7, 9)
	s.report(0, 7, 500, 3)
	cut := s.count(flush.Cap{Records: 3, Bytes: 3 * testRecordBytes, Age: 2 * time.Millisecond})
	require.Equal(t, Cut{Acknowledged: 10, Lost: 3}, cut)
	require.True(t, cut.Kept())
}

func TestEachLimitOfTheCapIsChecked(t *testing.T) {
	for _, text := range []string{"records=2", "bytes=299", "age=1ms"} {
		limit, err := flush.NoCap().With(text)
		require.NoError(t, err)
		s := acknowledged(10)
		s.lose(7, 9)
		s.report(0, 7, 500, 100)
		cut := s.count(limit)
		require.True(t, cut.OverCap, text)
		require.False(t, cut.Kept())
	}
}

func TestALossIsUnreportedOutsideAnEntryOrBeyondItsCount(t *testing.T) {
	s := acknowledged(10)
	s.lose(4, 9)
	s.report(1, 0, 500, 100) // another partition
	s.report(0, 5, 500, 3)
	cut := s.count(flush.NoCap())
	require.Equal(t, Cut{Acknowledged: 10, Lost: 6, Unreported: 3}, cut)
	require.False(t, cut.Kept())
}

func TestAnEntryOverAReadableRecordBreaksAPromise(t *testing.T) {
	s := acknowledged(10)
	s.report(0, 8, 500, 100)
	cut := s.count(flush.NoCap())
	require.Equal(t, Cut{Acknowledged: 10, Misreported: 2}, cut)
	require.False(t, cut.Kept())
}

func TestAnOffsetGivenAgainDoesNotHideTheLostRecord(t *testing.T) {
	s := acknowledged(10)
	closed := s.close()
	s.produce(9)
	require.Equal(t, Cut{Acknowledged: 10, Lost: 1, Unreported: 1, Reused: 1}, s.settle(closed, s.findings, flush.NoCap(), testRecordBytes))
	require.Equal(t, Cut{Acknowledged: 1}, s.count(flush.NoCap()))
}

func TestASurvivorIsStillOwedAtTheNextCutAndALossCountsOnce(t *testing.T) {
	s := acknowledged(10)
	s.lose(8, 9)
	require.EqualValues(t, 2, s.count(flush.NoCap()).Lost)
	s.lose(0, 0)
	require.Equal(t, Cut{Lost: 1, Unreported: 1}, s.count(flush.NoCap()))
}

func TestAChangedRecordIsLostAndGarbled(t *testing.T) {
	value := number(5).value(testRecordBytes)
	require.Equal(t, number(5), numberOf(value, testRecordBytes))
	value[testRecordBytes-1] ^= 1

	s := acknowledged(10)
	s.records[place{0, 4}] = numberOf(value, testRecordBytes)
	require.Equal(t, Cut{Acknowledged: 10, Lost: 1, Unreported: 1, Garbled: 1}, s.count(flush.NoCap()))
}
