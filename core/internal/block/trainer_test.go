package block

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

func topicID(number int) (id meta.TopicID) {
	order.PutUint64(id[8:], uint64(number))
	return id
}

// uploader uses a Trainer as the tier does.
type uploader struct {
	trainer *Trainer
	encoder Encoder
	current map[int]*Dictionary
	trained int
}

func newUploader(memoryBytes int64) *uploader {
	return &uploader{trainer: NewTrainer(memoryBytes), current: map[int]*Dictionary{}}
}

func (u *uploader) upload(topic int, batches []batch.Batch) (size int) {
	for len(batches) > 0 {
		block, info := u.encoder.Append(nil, batches, u.current[topic])
		if better := u.trainer.Observe(topicID(topic), batches[:info.Batches], len(block), info, u.current[topic]); better != nil {
			u.current[topic] = better
			u.trained++
		}
		size, batches = size+len(block), batches[info.Batches:]
	}
	return size
}

// send uploads blocks of ten records to one topic, and gives the size of the last.
func (u *uploader) send(s *source, blocks int) (size int) {
	for range blocks {
		size = u.upload(0, s.batches(1, 10, uncompressed))
	}
	return size
}

func TestADictionaryComesAsSoonAsItHasPaidOnDataItDidNotSee(t *testing.T) {
	u, s := newUploader(units.MiB), newSource(logOf(1))
	var unseen []batch.Batch
	for i := 0; u.trained == 0; i++ {
		require.Less(t, i, 200)
		batches := s.batches(1, 10, uncompressed)
		if held := u.trainer.turns.byTopic[topicID(0)]; held != nil && held.trial.candidate != nil {
			unseen = append(unseen, batches...)
		}
		u.upload(0, batches)
	}
	saved := func(batches []batch.Batch) int {
		return encodedBytes(batches, 1, nil) - encodedBytes(batches, 1, u.current[0])
	}
	cost := len(u.current[0].Stored()) + keepingBytes
	require.GreaterOrEqual(t, saved(unseen), cost)
	require.Less(t, saved(unseen[:len(unseen)-1]), cost)

	again := newUploader(units.MiB)
	again.send(newSource(logOf(1)), int(s.offset)/10)
	require.Equal(t, u.current[0], again.current[0], "the same records give the same dictionary")
}

func TestADictionaryIsReplacedWhenTheDataDriftsAndOnlyThen(t *testing.T) {
	u, s := newUploader(units.MiB), newSource(logOf(1))
	first, steady := u.send(s, 1), u.send(s, 700)
	require.Less(t, steady, first/2)
	require.Equal(t, 1, u.trained)

	s.value = logOf(2)
	require.Greater(t, u.send(s, 1), 2*steady)
	require.Less(t, u.send(s, 300), first/2)
	require.Equal(t, 2, u.trained)
}

func TestNoDictionaryComesWhereNoneWouldPay(t *testing.T) {
	noisy := newUploader(units.MiB)
	noisy.send(newSource(noise(100)), 300)
	require.Zero(t, noisy.trained)

	// Each message recurs within the sample, and never after it.
	fickle, s := newUploader(units.MiB), newSource(nil)
	for program := range uint64(100) {
		s.value = logOf(program)
		fickle.upload(0, s.batches(1, 100, uncompressed))
	}
	require.Zero(t, fickle.trained)

	busy := newUploader(units.MiB)
	busy.upload(0, newSource(logOf(1)).batches(1, 1000, uncompressed))
	require.Empty(t, busy.trainer.turns.places, "large blocks are not even sampled")
}

func TestManyTopicsGetDictionariesWithinTheMemory(t *testing.T) {
	const topics, memoryBytes = 40, 32 * units.KiB
	u, s := newUploader(memoryBytes), newSource(logOf(1))
	for round := 0; len(u.current) < topics; round++ {
		require.Less(t, round, 100)
		for topic := range topics {
			u.upload(topic, s.batches(1, 10, uncompressed))
			held := 0
			for _, place := range u.trainer.turns.places {
				if held += cap(place.trial.sample); place.trial.candidate != nil {
					held += place.trial.candidate.MemoryBytes()
				}
			}
			require.LessOrEqual(t, held, memoryBytes)
		}
	}
}

func TestTenThousandSlowTopicsEachGetATurnBesideBusyOnes(t *testing.T) {
	const slow, busy, places, turnLength = 10_000, 300, 250, 2
	all := turns{placesMax: places}
	finished := make([]bool, slow+busy)
	ask := func(topic int) {
		if trial := all.ask(topicID(topic)); trial != nil {
			if trial.triedBytes++; trial.triedBytes == turnLength {
				all.end(topicID(topic))
				finished[topic] = true
			}
		}
	}
	for pass := 0; slices.Contains(finished, false); pass++ {
		require.Less(t, pass, 4*turnLength*slow/places, "a few rounds are enough")
		for topic := range slow {
			if ask(topic); topic%4 == 0 {
				ask(slow + topic/4%busy)
			}
		}
		require.LessOrEqual(t, len(all.byTopic), places)
	}
}

func TestATopicThatFallsSilentLosesItsPlace(t *testing.T) {
	all := turns{placesMax: 1}
	require.NotNil(t, all.ask(topicID(0)))
	waited := 0
	for ; all.ask(topicID(1)) == nil; waited++ {
		require.Less(t, waited, 3*silenceMax)
	}
	require.Greater(t, waited, silenceMax)
}
