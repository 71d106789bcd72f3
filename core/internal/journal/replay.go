package journal

import (
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/wire"
)

const formatVersion = 1

var (
	markSecondCopy = cover.New("journal: damage is made good by the other copy")
	markSalvaged   = cover.New("journal: the last round is taken from beyond a torn tail")
)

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
		// What follows a hole may itself be the second copy.
		surelyFirst := trailing == 0
		harmless, trailing, j.owed = env.BlockBytes, 0, nil
		switch last := len(rounds) - 1; {
		case last >= 0 && rounds[last].number == r.number && rounds[last].snapshot == r.snapshot:
			continue
		case r.snapshot:
			rounds, restored = nil, true
		}
		rounds, j.owed = append(rounds, r), [][]byte{item.Data}
		if surelyFirst {
			harmless = frameBytes(item.Size)
		}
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

// salvage takes the next round from beyond the end of the log. With no witness yet, damage to
// its first copy passes for a torn tail, though the round may have been reported as synced.
func (j *Journal) salvage(cut []frame.Item) error {
	for _, item := range cut {
		r, err := decodeRound(item.Data)
		if err != nil {
			return err
		}
		if !r.snapshot && r.number == j.round+1 {
			markSalvaged.Hit()
			j.owed = append(j.owed, item.Data, item.Data)
			return j.apply(r)
		}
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
