package admin

import (
	"cmp"

	"github.com/sluice/sluice/core/env"
)

// SourceQuestion is for an archiver, which alone has the way to an archive's source and the login there.
type SourceQuestion struct {
	Brokers string `json:"brokers"`
	Topic   string `json:"topic"`
	// Copied has the archive's end in each partition.
	Copied     []int64 `json:"copied,omitempty"`
	WithGroups bool    `json:"with_groups,omitempty"`
}

// SourceAnswer is how the source is.
type SourceAnswer struct {
	Ends []int64 `json:"ends"`
	// Lacking means that it has a record, or a partition, beyond those that were copied.
	Lacking bool                `json:"lacking,omitempty"`
	Groups  []env.UpstreamGroup `json:"groups,omitempty"`
}

// Answer asks the source.
func (q SourceQuestion) Answer(t *env.Task, sources env.Upstreams) (a SourceAnswer, err error) {
	found, err := env.Await(t, func(done func(env.UpstreamTopic, error)) { sources.Describe(q.Brokers, q.Topic, done) })
	for index, p := range found.Partitions {
		if a.Ends, a.Lacking = append(a.Ends, p.End), a.Lacking || index >= len(q.Copied); !a.Lacking && err == nil {
			a.Lacking, err = q.hasRecords(t, sources, env.UpstreamPosition{Partition: int32(index), Offset: max(q.Copied[index], p.Start)}, p.End)
		}
	}
	if err == nil && q.WithGroups {
		a.Groups, err = env.Await(t, func(done func([]env.UpstreamGroup, error)) { sources.Groups(q.Brokers, q.Topic, done) })
	}
	return a, err
}

// hasRecords has to read, since transaction markers and aborted records take up offsets too.
func (q SourceQuestion) hasRecords(t *env.Task, sources env.Upstreams, from env.UpstreamPosition, end int64) (bool, error) {
	const probeBytes = 64 << 10
	for from.Offset < end {
		found, err := env.Await(t, func(done func([]env.UpstreamRecords, error)) {
			sources.Fetch(q.Brokers, q.Topic, []env.UpstreamPosition{from}, probeBytes, done)
		})
		r := only(found)
		if err = cmp.Or(err, r.Err); err != nil || len(r.Batches) > 0 || r.Next <= from.Offset {
			return true, err
		}
		from.Offset = r.Next
	}
	return false, nil
}
