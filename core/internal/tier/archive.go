package tier

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

const (
	// fetchersMax is how many topics are fetched side by side.
	fetchersMax = 8
	// describePeriod is how soon new partitions at a source are noticed.
	describePeriod = 30 * time.Second
	idlePause      = 250 * time.Millisecond
)

var (
	markArchived = cover.New("archiver: records are copied into the tier")
	markMissed   = cover.New("archiver: the source has deleted what was not yet copied")
)

var errCreatedAnew = errors.New("it has been deleted and created anew there: archive that under another name")

// archiver copies topics of other clusters straight into the tier. It keeps nothing: each object
// goes on from the catalog's end, which refuses any other, so a crash can neither skip nor repeat.
type archiver struct {
	*Tier
	upstreams env.Upstreams
	sources   map[meta.TopicID]*archived
	builder   *object.Builder
	batches   batch.Reader
	extents   map[meta.Key]*meta.Extent
	// next is the offset to ask for, where that is beyond the catalog's end.
	next map[meta.Key]meta.Offset
}

// archived is what is known of one topic's source.
type archived struct {
	describedAt env.Instant
	retryAt     env.Instant
	problem     string
	turn        int
}

type fetched struct {
	key     meta.Key
	records env.UpstreamRecords
}

// Archive copies the partitions that the master gives this node, from now on.
func (tier *Tier) Archive(upstreams env.Upstreams) {
	a := &archiver{Tier: tier, upstreams: upstreams, sources: map[meta.TopicID]*archived{}, next: map[meta.Key]meta.Offset{}}
	tier.env.Tasks.Go(a.run)
}

func (a *archiver) run(t *env.Task) {
	for clock := a.env.Clock; a.err == nil; {
		a.builder, a.extents = object.NewBuilder(nil), map[meta.Key]*meta.Extent{}
		// An object is sent when it is full, when the interval is over, or when the sources have no more.
		for due := clock.Now().Add(a.Interval); a.err == nil && clock.Now() < due && a.builder.Bytes() < a.objectBytes*3/4; {
			began := clock.Now()
			if a.pull(t) {
				continue
			}
			if a.builder.Plain() >= a.objectBytes/8 {
				break
			}
			t.Sleep(clock, idlePause-clock.Now().Sub(began))
		}
		if err := a.commit(t); err != nil {
			a.env.Log.Debug("an archived object was not committed, and will be made again", "cause", err)
			clear(a.next)
		}
		state := a.Master.State()
		maps.DeleteFunc(a.sources, func(id meta.TopicID, _ *archived) bool { return state.Topic(id) == nil })
		maps.DeleteFunc(a.next, func(key meta.Key, _ meta.Offset) bool { return state.Topic(key.Topic) == nil })
	}
}

func (a *archiver) topics() []*meta.Topic {
	return slices.DeleteFunc(slices.Clone(a.Master.State().Topics), func(topic *meta.Topic) bool { return !topic.Archived() })
}

// pull takes one fetch from each topic, as far as the object has room. It reports whether any had records.
func (a *archiver) pull(t *env.Task) (more bool) {
	topics := a.topics()
	if len(topics) > fetchersMax {
		first := int(a.env.Rand.Uint64() % uint64(len(topics)))
		topics = slices.Concat(topics[first:], topics[:first])
	}
	for some := range slices.Chunk(topics, fetchersMax) {
		var results []fetched
		share := int(a.objectBytes / 4 / int64(len(some)))
		wait.Each(t, a.env.Tasks, some, func(t *env.Task, _ int, topic *meta.Topic) {
			found := a.fetch(t, topic, share)
			results = append(results, found...)
		})
		for _, result := range results {
			more = a.add(t, result) || more
		}
		if a.builder.Bytes() >= a.objectBytes*3/4 {
			break
		}
	}
	return more
}

func (a *archiver) fetch(t *env.Task, topic *meta.Topic, bytesMax int) (results []fetched) {
	known := a.sources[topic.ID]
	if known == nil {
		known = new(archived)
		a.sources[topic.ID] = known
	}
	var from []env.UpstreamPosition
	for at, placement := range topic.Partitions {
		if key := (meta.Key{Topic: topic.ID, Index: meta.Index(at)}); a.Master.State().ArchiverOf(key) == a.Node {
			from = append(from, env.UpstreamPosition{Partition: int32(at), Offset: int64(placement.FirstKept(max(a.next[key], placement.Tier.End)))})
		}
	}
	if len(from) == 0 || a.env.Clock.Now() < known.retryAt {
		return nil
	}
	source, name := sourceOf(topic)
	known.turn = (known.turn + 1) % len(from)
	from = slices.Concat(from[known.turn:], from[:known.turn])
	var found []env.UpstreamRecords
	var err error
	if known.describedAt == 0 || a.env.Clock.Now().Sub(known.describedAt) >= describePeriod {
		err = a.describe(t, topic, known)
	}
	if err == nil {
		found, err = env.Await(t, func(done func([]env.UpstreamRecords, error)) { a.upstreams.Fetch(source, name, from, bytesMax, done) })
	}
	for i, records := range found {
		key := meta.Key{Topic: topic.ID, Index: meta.Index(records.Partition)}
		switch asked := from[i].Offset; {
		case records.Err == nil:
			results = append(results, fetched{key, records})
		case errors.Is(records.Err, env.ErrOutOfRange) && records.Start > asked:
			err = errors.Join(err, a.skip(t, key, meta.Offset(asked), meta.Offset(records.Start)))
		case errors.Is(records.Err, env.ErrOutOfRange):
			err = fmt.Errorf("partition %d ends at offset %d there, and %d have been archived: it has been truncated or created anew", key.Index, records.End, asked)
		default:
			err = records.Err
		}
	}
	a.note(topic, known, err)
	return results
}

func sourceOf(topic *meta.Topic) (source, name string) {
	return strings.TrimSpace(topic.Config[meta.ArchiveSourceSetting]), cmp.Or(strings.TrimSpace(topic.Config[meta.ArchiveTopicSetting]), topic.Name)
}

// describe refuses a topic that has been created anew, and follows one that has grown.
func (a *archiver) describe(t *env.Task, topic *meta.Topic, known *archived) error {
	source, name := sourceOf(topic)
	found, err := env.Await(t, func(done func(env.UpstreamTopic, error)) { a.upstreams.Describe(source, name, done) })
	switch {
	case err != nil:
		return err
	case topic.Source != meta.TopicID{} && found.ID != topic.Source:
		known.describedAt = 0
		return errCreatedAnew
	case found.ID != topic.Source:
		if err := a.propose(t, meta.Command{Configure: &meta.Configure{Topic: topic.ID, Source: found.ID}}); err != nil {
			return err
		}
	}
	if len(found.Partitions) > len(topic.Partitions) {
		return a.propose(t, meta.Command{AddPartitions: &meta.AddPartitions{Topic: topic.ID, Total: len(found.Partitions)}})
	}
	known.describedAt = a.env.Clock.Now()
	return nil
}

// confirm asks whether the object's records are still those of the same topics, since a fetch goes
// by name. A source that does not answer holds nothing up.
func (a *archiver) confirm(t *env.Task) (err error) {
	fetchedFrom := map[meta.TopicID]bool{}
	for _, key := range slices.SortedFunc(maps.Keys(a.extents), meta.Key.Compare) {
		fetchedFrom[key.Topic] = true
	}
	topics := slices.DeleteFunc(a.topics(), func(topic *meta.Topic) bool { return !fetchedFrom[topic.ID] })
	for some := range slices.Chunk(topics, fetchersMax) {
		wait.Each(t, a.env.Tasks, some, func(t *env.Task, _ int, topic *meta.Topic) {
			if errors.Is(a.describe(t, topic, a.sources[topic.ID]), errCreatedAnew) {
				err = errCreatedAnew
			}
		})
	}
	return err
}

func (a *archiver) note(topic *meta.Topic, known *archived, err error) {
	if err == nil {
		known.problem = ""
		return
	}
	if known.retryAt = a.env.Clock.Now().Add(time.Second); known.problem != err.Error() {
		known.problem = err.Error()
		a.env.Log.Warn("a topic cannot be archived just now", "topic", topic.Name, "cause", err)
	}
}

// skip goes on at the source's start. What lies before that is lost, unless nothing was copied yet.
func (a *archiver) skip(t *env.Task, key meta.Key, from, start meta.Offset) error {
	placement := a.Master.State().Partition(key)
	switch {
	case placement == nil || a.extents[key] != nil:
		return nil
	case placement.Tier.End == 0:
		return a.propose(t, meta.Command{Trim: []meta.Mark{{Key: key, Offset: start}}})
	}
	markMissed.Hit()
	// The gap takes in any hole before it, in which a reader would otherwise wait for ever.
	now, gap := a.wall(), meta.Range{First: placement.Tier.End, Last: start - 1}
	return a.propose(t, meta.Command{Report: []meta.Loss{{Key: key, Offsets: gap, Cause: meta.Missed,
		RecordsMax: int64(start - from), From: min(max(placement.Tier.Time, 0), now), To: now}}})
}

func (a *archiver) add(t *env.Task, f fetched) (more bool) {
	placement := a.Master.State().Partition(f.key)
	if placement == nil {
		return false
	}
	extent, now := a.extents[f.key], a.wall()
	if extent == nil {
		extent = &meta.Extent{Key: f.key, Epoch: placement.Current().Epoch, From: placement.Tier.End, To: placement.Tier.Totals}
	}
	run := &object.Run{Key: f.key, From: extent.To}
	for _, data := range f.records.Batches {
		// Another archiver may have had the partition meanwhile.
		if b := batch.Batch(data); b.Base() >= run.From.End {
			b.Place(b.Base(), extent.Epoch)
			step := object.Step{Bytes: run.From.Bytes + int64(run.Bytes+len(b)), Time: b.MaxTime()}
			if step.Time == batch.NoTimestamp {
				step.Time = now
			}
			run.Add(b, step)
		} else if b.End() > run.From.End {
			delete(a.next, f.key)
			return false
		}
	}
	if a.next[f.key] = meta.Offset(f.records.Next); len(run.Batches) > 0 {
		t.Work(a.env.Workers, func() {
			for i, b := range run.Batches {
				run.Steps[i].Summary = a.batches.Summarise(b)
			}
		})
		a.encode(t, a.builder, run)
		extent.To, extent.Arrived, a.extents[f.key] = run.To(), now, extent
	}
	return len(run.Batches) > 0
}

func (a *archiver) commit(t *env.Task) error {
	if a.builder.Blocks() == 0 {
		return nil
	}
	if err := a.confirm(t); err != nil {
		return err
	}
	made := a.finish(t, a.builder)
	upload := a.uploadOf(made)
	upload.Archived = true
	for _, row := range made.Index.Rows {
		if extent := a.extents[row.Key]; extent != nil {
			upload.Extents = append(upload.Extents, *extent)
			delete(a.extents, row.Key)
		}
	}
	if err := a.put(t, meta.ObjectName{Chain: upload.Chain, ID: made.Entry.ID}, made.Data); err != nil {
		return err
	}
	markArchived.Hit()
	return a.propose(t, meta.Command{Upload: &upload})
}
