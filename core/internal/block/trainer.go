package block

import (
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// A sample is smaller than the most only where memory is short.
	sampleBytesMin = 4 * units.KiB
	sampleBytesMax = 64 * units.KiB
	// provingSamples is how much data a candidate gets to pay for itself in, in samples' worth.
	provingSamples = 8
	// keepingBytes is what a dictionary costs beyond its own bytes: a name, and catalog entries.
	keepingBytes = 256
)

// Trainer finds dictionaries for topics. Topics take turns at a trial: a candidate is made from
// a sample, and then tried on the blocks that follow, against whatever the topic has now. Turns
// keep coming round, which is how drift is noticed. A Trainer is for one thread at a time.
type Trainer struct {
	sampleBytes int
	turns       turns
	encoder     Encoder
	block       []byte
}

// trial holds a sample, and then the candidate that was made from it.
type trial struct {
	sample    []byte
	candidate *Dictionary
	// savedBytes is what the candidate would have saved over the dictionary whose id is rival.
	rival                  uint32
	triedBytes, savedBytes int
}

// NewTrainer keeps samples and candidates within memoryBytes, though always one topic's. Besides
// that it has the workspaces of one Encoder, from when they are first needed.
func NewTrainer(memoryBytes int64) *Trainer {
	sampleBytes := min(max(memoryBytes/16, sampleBytesMin), sampleBytesMax)
	// An eighth more allows for bookkeeping, and for a candidate that is stored at full size.
	return &Trainer{sampleBytes: int(sampleBytes), turns: turns{placesMax: int(max(1, memoryBytes/(sampleBytes+sampleBytes/8)))}}
}

// Observe is told of each block after Append: the batches that it took, its length and Info, and
// the dictionary that it was offered. It returns a better dictionary once that would have saved
// more than it costs to store, on blocks that it was not trained on. Otherwise it returns nil.
func (t *Trainer) Observe(topic meta.TopicID, batches []batch.Batch, blockBytes int, info Info, current *Dictionary) (better *Dictionary) {
	if info.columnsBytes == 0 || info.columnsBytes > smallBytesMax {
		return nil
	}
	trial := t.turns.ask(topic)
	if trial == nil {
		return nil
	}
	batches = batches[:info.Batches]
	var over bool
	if trial.candidate == nil {
		over = t.learn(trial, batches)
	} else {
		better, over = t.prove(trial, batches, blockBytes, current)
	}
	if over {
		t.turns.end(topic)
	}
	return better
}

func (t *Trainer) learn(trial *trial, batches []batch.Batch) (over bool) {
	if trial.sample == nil {
		trial.sample = make([]byte, 0, t.sampleBytes)
	}
	columns := &t.encoder.columns
	defer columns.reset()
	t.encoder.gather(batches)
	columns.finish()
	// Where not all fits, each column gives its share.
	wanted := columns.data[keysColumn:]
	room, size := t.sampleBytes-len(trial.sample), 0
	for _, column := range wanted {
		size += len(column)
	}
	for _, column := range wanted {
		if size > room {
			column = column[:int64(len(column))*int64(room)/int64(size)]
		}
		trial.sample = append(trial.sample, column...)
	}
	if size < room {
		return false
	}
	content := distil(trial.sample)
	if len(content) == 0 {
		return true
	}
	trial.sample, trial.candidate = nil, newDictionary(content, &t.encoder.zstd)
	return false
}

func (t *Trainer) prove(trial *trial, batches []batch.Batch, blockBytes int, current *Dictionary) (better *Dictionary, over bool) {
	var rival uint32
	if current != nil {
		rival = current.id
	}
	if rival != trial.rival {
		trial.rival, trial.triedBytes, trial.savedBytes = rival, 0, 0
	}
	var info Info
	if t.block, info = t.encoder.Append(t.block[:0], batches, trial.candidate); info.Batches == len(batches) {
		trial.savedBytes += blockBytes - len(t.block)
	}
	trial.triedBytes += max(info.columnsBytes, len(t.block))

	cost := len(trial.candidate.stored) + keepingBytes
	if trial.savedBytes >= cost {
		return trial.candidate, true
	}
	// A candidate at less than half the pace that it needs makes way early.
	samples := trial.triedBytes / t.sampleBytes
	return nil, samples >= provingSamples || samples > 0 && 2*trial.savedBytes*provingSamples < cost*samples
}
