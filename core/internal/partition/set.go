package partition

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/index"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/meta"
)

// Config is what the stores of a broker have in common.
type Config struct {
	Node meta.NodeID
	// Lapsed is how long ago the broker's lease ended. It is negative while that holds.
	Lapsed       func() time.Duration
	Budget       memory.Budget
	SegmentBytes int64
	BufferBytes  int64
	Policies     flush.Catalog
	Policy       string
	Cap          flush.Cap
	// Fenced is called when a directory has begun to fail.
	Fenced func()
}

// Set is the partitions of one broker. It opens and closes them as the master decides.
type Set struct {
	env    env.Env
	master meta.Master
	config Config
	// tier is nil for a broker that keeps everything in its logs.
	tier *Tier
	// fence is why no partition takes writes any more.
	fence                                 error
	started, closed, evicting, evacuating bool
	// mode and tuned, the flush policy and the cap, are what the master has for this broker.
	mode  meta.Mode
	tuned [2]string
	// tierWaits counts the batches whose acks wait for the tier.
	tierWaits int

	directories []*directory
	logs        []*log
	topics      []*topic
	byID        map[meta.TopicID]*topic

	tail                    *store.Cache
	indexes                 *index.Cache
	replies, copies         *memory.Pool
	producers, producersMax int
}

// topic is a topic that has had partitions open on this broker.
type topic struct {
	record   *meta.Topic
	settings *setting.Topic
	patience time.Duration
	archived bool
	// partitions has nil for each that is not open here.
	partitions []*Partition
	swept      env.Instant
}

// NewSet returns a set with no directories yet.
func NewSet(e env.Env, master meta.Master, config Config, tier *Tier) *Set {
	return &Set{env: e, master: master, config: config, tier: tier, byID: map[meta.TopicID]*topic{},
		copies: memory.NewPool(config.Budget.Copies),
		tail:   store.NewCache(config.Budget.Tail), indexes: index.NewCache(config.Budget.Index),
		replies: memory.NewPool(config.Budget.Replies), producersMax: int(config.Budget.Producers / producer.StateBytes)}
}

// Start follows the master and applies retention from now on.
func (s *Set) Start() {
	s.started = true
	s.master.Subscribe(s.changed)
	s.env.Tasks.Go(s.sweep)
}

// CatchUp opens what the master has placed here while the directories were being recovered.
func (s *Set) CatchUp(t *env.Task) {
	for _, record := range slices.Clone(s.master.State().Topics) {
		s.changed(record.ID)
	}
	s.changed(meta.Shared)
	for _, d := range s.directories {
		d.exclusively(t, func() {})
	}
}

// Withholds reports whether any partition waits for the tier before it can be served.
func (s *Set) Withholds() bool {
	return slices.ContainsFunc(s.All(), func(p *Partition) bool { return s.Get(p.Key) == nil })
}

// Get returns nil unless the partition is open here. One that promises the level tier is not,
// until all that was recovered of it has reached that.
func (s *Set) Get(key meta.Key) *Partition {
	if p := s.opened(key); p != nil && (p.upload.withheld == 0 || !p.topic.settings.NeedsTier() || p.IsSecured(p.upload.withheld)) {
		return p
	}
	return nil
}

func (s *Set) opened(key meta.Key) *Partition {
	t := s.byID[key.Topic]
	if t == nil || key.Index < 0 || int(key.Index) >= len(t.partitions) {
		return nil
	}
	if p := t.partitions[key.Index]; p != nil && p.log.serving {
		return p
	}
	return nil
}

// All lists the open partitions, topic by topic.
func (s *Set) All() (partitions []*Partition) {
	for _, t := range s.topics {
		for _, p := range t.partitions {
			if p != nil && p.log.serving {
				partitions = append(partitions, p)
			}
		}
	}
	return partitions
}

// In lists the open partitions of a directory, topic by topic.
func (s *Set) In(disk env.Disk) []*Partition {
	return slices.DeleteFunc(s.All(), func(p *Partition) bool { return p.log.directory.disk != disk })
}

// NewReply returns room for the reads of one fetch. Whatever limit it asks for, it gets at most
// a quarter of the memory that other replies have left, so a few slow readers cannot take it all.
func (s *Set) NewReply(limit int) *source.Reply {
	room := int(s.replies.Limit() / 4)
	for room > env.BlockBytes && !s.replies.Fits(4*room) {
		room /= 2
	}
	return source.NewReply(s.replies, min(limit, room))
}

// MemoryBytes is what the buffers and caches hold now.
func (s *Set) MemoryBytes() int64 {
	return s.tail.Held() + s.indexes.Held() + s.replies.Held() + s.copies.Held() + int64(s.producers)*producer.StateBytes
}

// Fence refuses all further writes, because another cluster has taken over the bucket.
func (s *Set) Fence(cause error) {
	s.fence = fmt.Errorf("%w: %w", store.ErrFenced, cause)
	for _, l := range s.logs {
		l.schedule()
	}
}

// Close finishes the appends that have their offsets, and leaves every store synced.
func (s *Set) Close(t *env.Task) {
	s.closed = true
	for _, d := range s.directories {
		d.exclusively(t, func() { d.unmount(t) })
	}
}

func (s *Set) topicOf(record *meta.Topic) *topic {
	t := s.byID[record.ID]
	if t == nil {
		t = &topic{record: record, swept: s.env.Clock.Now()}
		s.byID[record.ID], s.topics = t, append(s.topics, t)
		s.readSettings(t)
	}
	t.partitions = append(t.partitions, make([]*Partition, len(record.Partitions)-len(t.partitions))...)
	return t
}

func (s *Set) readSettings(t *topic) {
	t.patience, t.archived = t.record.Patience(), t.record.Archived()
	var err error
	if t.settings, err = setting.Parse(t.record.Config); err != nil {
		s.env.Log.Warn("a topic setting is not understood, so its default applies", "topic", t.record.Name, "cause", err)
	}
}

// openPlaced opens each partition of a topic whose store is open.
func (s *Set) openPlaced(record *meta.Topic) {
	t := s.topicOf(record)
	for at, placement := range record.Partitions {
		if t.partitions[at] != nil {
			continue
		}
		if l := s.logOf(placement.Store); l != nil {
			l.open(record, meta.Index(at))
		}
	}
}

func (s *Set) logOf(id meta.StoreID) *log {
	if at := slices.IndexFunc(s.logs, func(l *log) bool { return l.store.ID() == id }); at >= 0 {
		return s.logs[at]
	}
	return nil
}

func (s *Set) forget(id meta.TopicID) {
	for _, l := range s.logs {
		l.drop(id)
	}
	delete(s.byID, id)
	s.topics = slices.DeleteFunc(s.topics, func(t *topic) bool { return t.record.ID == id })
}

func (s *Set) propose(t *env.Task, command meta.Command) error {
	_, err := meta.Propose(t, s.master, command)
	return err
}

func (s *Set) wall() meta.Timestamp { return meta.TimestampOf(s.env.Clock.Wall()) }
