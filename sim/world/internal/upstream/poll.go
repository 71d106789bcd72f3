package upstream

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// poll is a fetch that has reached the source.
type poll struct {
	at       *Cluster
	topic    string
	from     []env.UpstreamPosition
	bytesMax int
	answer   func([]env.UpstreamRecords, error)
	// waiting stops when the fetch is answered.
	waiting *sched.Scope
}

// wake makes the waiting fetches look again, once the current event has made all its changes.
func (c *Cluster) wake(name string) {
	t := c.topic(name)
	for _, p := range t.polls {
		c.sched.After(p.waiting, 0, p.look)
	}
	t.polls = nil
}

func (p *poll) look() {
	t := p.at.topics[p.topic]
	hasNews := func(position env.UpstreamPosition) bool {
		found := t.partition(position.Partition)
		return found != nil && !found.offline && position.Offset != found.end
	}
	if t == nil || slices.ContainsFunc(p.from, hasNews) {
		p.finish()
		return
	}
	t.polls = append(slices.DeleteFunc(t.polls, func(other *poll) bool { return !other.waiting.Alive() }), p)
}

func (p *poll) finish() {
	p.waiting.Stop()
	t := p.at.topics[p.topic]
	if t == nil {
		p.answer(nil, env.ErrNotFound)
		return
	}
	results, takenBytes := make([]env.UpstreamRecords, len(p.from)), 0
	for i, position := range p.from {
		result, found := &results[i], t.partition(position.Partition)
		result.Partition, result.Next = position.Partition, position.Offset
		switch {
		case found == nil:
			result.Err = env.ErrNotFound
		case found.offline || p.at.strikes():
			result.Err = ErrUnavailable
		case position.Offset < found.start || position.Offset > found.end:
			result.Start, result.End, result.Err = found.start, found.end, env.ErrOutOfRange
		default:
			takenBytes = p.read(found, result, takenBytes)
		}
	}
	p.answer(results, nil)
}

// read fills in a result, and returns takenBytes with its batches added.
func (p *poll) read(found *partition, result *env.UpstreamRecords, takenBytes int) int {
	result.Start, result.End = found.start, found.end
	for records := range found.from(result.Next) {
		batch := encode(records)
		if takenBytes > 0 && takenBytes+len(batch) > p.bytesMax {
			return takenBytes
		}
		p.at.sched.MixBytes(batch)
		takenBytes += len(batch)
		result.Batches, result.Next = append(result.Batches, batch), records[len(records)-1].Offset+1
	}
	result.Next = found.end
	return takenBytes
}
