package journal

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/wire"
)

const formatVersion = 1

var markSecondCopy = cover.New("journal: damage is made good by the other copy")

// round is the payload of an entry. A snapshot has the number of the last round that it holds.
type round struct {
	number   int64
	snapshot bool
	records  [][]byte
}

func (r round) encode() []byte {
	var w wire.Writer
	wire.Put(&w, formatVersion)
	wire.Put(&w, r.number)
	w.Bool(r.snapshot)
	wire.Put(&w, len(r.records))
	for _, record := range r.records {
		w.Bytes(record)
	}
	return w.Record()
}

func decodeRound(payload []byte) (round, error) {
	in := wire.NewReader(payload)
	if wire.Get[int](in) > formatVersion {
		return round{}, frame.ErrNewer
	}
	r := round{number: wire.Get[int64](in), snapshot: in.Bool()}
	for range in.Count() {
		r.records = append(r.records, in.Bytes())
	}
	if r.snapshot && len(r.records) != 1 {
		in.Fail()
	}
	return r, in.Close()
}

// replay begins at the last snapshot. Rounds are numbered, so one that is missing shows.
func (j *Journal) replay(items []frame.Item) error {
	var rounds []round
	var restored, holes bool
	// harmless is the most that a hole at the end can span without hiding a whole round: the
	// second copy of the last one, if that has not been seen, or else a witness.
	harmless, trailing := env.BlockBytes, 0
	for _, item := range items {
		if item.IsHole() {
			holes, trailing = true, trailing+env.RoundUp(item.Size)
			continue
		}
		r, err := decodeRound(item.Data)
		if err != nil {
			return err
		}
		harmless, trailing = env.BlockBytes, 0
		switch last := len(rounds) - 1; {
		case last >= 0 && rounds[last].number == r.number && rounds[last].snapshot == r.snapshot:
			continue
		case r.snapshot:
			rounds, restored = nil, true
		}
		rounds = append(rounds, r)
		harmless = env.RoundUp(frame.HeaderBytes + frame.EntryBytes(item.Size))
	}
	j.damaged = len(items) > 0 && !restored || trailing > harmless
	for _, r := range rounds {
		j.damaged = j.damaged || !r.snapshot && r.number != j.round+1
		if err := j.apply(r); err != nil {
			return err
		}
	}
	if holes && !j.damaged {
		markSecondCopy.Hit()
	}
	return nil
}

func (j *Journal) apply(r round) error {
	j.round = r.number
	if r.snapshot {
		return j.machine.Restore(r.records[0])
	}
	for _, record := range r.records {
		if err := j.machine.Replay(record); err != nil {
			return err
		}
	}
	return nil
}
