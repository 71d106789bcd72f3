package kafka

import (
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

const (
	noSession = 0
	// A request with one of these epochs lists all its partitions, with or without a new session.
	epochOpen = 0
	epochNone = -1
	// sessionEntryBytes is about what one partition or topic of a session costs.
	sessionEntryBytes = 320
)

var (
	errNoSession    = refuse(kerr.FetchSessionIDNotFound, "there is no such fetch session")
	errSessionEpoch = refuse(kerr.InvalidFetchSessionEpoch, "the fetch session is at another epoch")
	errSessionKeys  = refuse(kerr.FetchSessionTopicIDError, "a fetch session names its topics or gives their ids, and cannot change")
)

// session is the partitions that one consumer fetches. It watches them, so a fetch costs in
// proportion to those that have changed. A session ends with its connection, as clients expect
// that it may. A fetch that asks for none gets one that lasts for that fetch alone.
type session struct {
	connection *connection
	id, epoch  int32
	byID       bool
	topics     map[topicKey]*sessionTopic
	// named has the same topics, for when they must all be visited.
	named   []*sessionTopic
	entries []*sessionEntry
	// changed is the entries that may have something to report, in the order to serve them.
	changed []*sessionEntry
	// bytes is what the session costs, and counted how much of that the server has been told of.
	bytes, counted int64
	refreshed      env.Instant
}

// topicKey has the name or the id, whichever the request's version uses.
type topicKey struct {
	name string
	id   meta.TopicID
}

type sessionTopic struct {
	key     topicKey
	entries map[int32]*sessionEntry
	// While a reply is made, count is how many partitions it will have there, and place is where.
	count, place int

	// record and reader are nil unless the topic could be read when that was last tried.
	record *meta.Topic
	reader *flow.Reader
	// busy means that it has records for the reply that is being made, or more to come.
	busy bool
}

type sessionEntry struct {
	topic  *sessionTopic
	index  int32
	epoch  int32
	offset meta.Offset
	limit  int

	watcher           source.Watcher
	readDone          func(source.Records, error)
	queued, forgotten bool

	// The outcome of the last read.
	source  source.Source
	records source.Records
	err     error
	// toldEnd and toldStart are what the client last heard.
	toldEnd, toldStart meta.Offset
}

func (c *connection) sessionFor(request *kmsg.FetchRequest) (s *session, full bool, err error) {
	full = request.SessionEpoch == epochOpen || request.SessionEpoch == epochNone
	byID := request.Version >= fetchVersionTopicIDs
	switch s = c.session; {
	case full:
		if request.SessionEpoch == epochOpen || s != nil && s.id == request.SessionID {
			c.closeSession()
		}
		s = &session{connection: c, byID: byID, topics: map[topicKey]*sessionTopic{}}
	case s == nil || s.id != request.SessionID:
		return nil, false, errNoSession
	case s.epoch != request.SessionEpoch:
		return nil, false, errSessionEpoch
	case s.byID != byID:
		return nil, false, errSessionKeys
	}
	s.update(request)
	switch fits := s.fits(); {
	case request.SessionEpoch == epochNone || full && !fits:
		return s, true, nil
	case !fits:
		c.closeSession()
		return nil, false, errNoSession
	}
	if full {
		s.id, c.session = int32(c.server.env.Rand.Uint64()%math.MaxInt32)+1, s
	}
	s.epoch = s.epoch%math.MaxInt32 + 1
	return s, full, nil
}

// fits counts the session against the memory for sessions, if there is room.
func (s *session) fits() bool {
	server := s.connection.server
	total := server.sessionBytes - s.counted + s.bytes
	if total > server.config.Budget.Sessions {
		return false
	}
	server.sessionBytes, s.counted = total, s.bytes
	return true
}

func (s *session) update(request *kmsg.FetchRequest) {
	for _, asked := range request.Topics {
		if len(asked.Partitions) == 0 {
			continue
		}
		topic := s.topic(topicKey{asked.Topic, asked.TopicID})
		for _, wanted := range asked.Partitions {
			entry := s.entry(topic, wanted.Partition)
			entry.epoch, entry.offset, entry.limit = wanted.CurrentLeaderEpoch, meta.Offset(wanted.FetchOffset), int(wanted.PartitionMaxBytes)
			s.queue(entry)
		}
	}
	for _, dropped := range request.ForgottenTopics {
		s.forget(topicKey{dropped.Topic, dropped.TopicID}, dropped.Partitions)
	}
	if len(request.ForgottenTopics) > 0 {
		forgotten := func(entry *sessionEntry) bool { return entry.forgotten }
		s.entries, s.changed = slices.DeleteFunc(s.entries, forgotten), slices.DeleteFunc(s.changed, forgotten)
		s.named = slices.DeleteFunc(s.named, func(topic *sessionTopic) bool { return len(topic.entries) == 0 })
	}
}

func (s *session) topic(key topicKey) *sessionTopic {
	topic := s.topics[key]
	if topic == nil {
		topic = &sessionTopic{key: key, entries: map[int32]*sessionEntry{}}
		s.topics[key], s.named = topic, append(s.named, topic)
		s.bytes += key.bytes()
	}
	return topic
}

func (key topicKey) bytes() int64 { return sessionEntryBytes + int64(len(key.name)) }

func (s *session) entry(topic *sessionTopic, index int32) *sessionEntry {
	if entry := topic.entries[index]; entry != nil {
		return entry
	}
	entry, c := &sessionEntry{topic: topic, index: index, toldEnd: -1}, s.connection
	entry.watcher.Changed = func(bytes int) {
		if s.queue(entry); c.waiting != nil && c.waiting.session == s {
			c.waiting.changed(bytes)
		}
	}
	entry.readDone = func(records source.Records, err error) {
		entry.records, entry.err = records, err
		c.waiting.readDone()
	}
	topic.entries[index], s.entries = entry, append(s.entries, entry)
	s.bytes += sessionEntryBytes
	return entry
}

func (s *session) forget(key topicKey, indexes []int32) {
	topic := s.topics[key]
	if topic == nil {
		return
	}
	for _, index := range indexes {
		if entry := topic.entries[index]; entry != nil {
			entry.forgotten = true
			entry.watcher.Unwatch()
			delete(topic.entries, index)
			s.bytes -= sessionEntryBytes
		}
	}
	if len(topic.entries) == 0 {
		delete(s.topics, key)
		s.bytes -= key.bytes()
	}
}

func (s *session) queue(entry *sessionEntry) {
	if !entry.queued {
		entry.queued, s.changed = true, append(s.changed, entry)
	}
}

func (s *session) takeChanged() []*sessionEntry {
	taken := s.changed
	s.changed = nil
	for _, entry := range taken {
		entry.queued = false
	}
	return taken
}

// requeue keeps the entries that still have something to report. Those that got no room go
// before those that were served, so that none starves.
func (s *session) requeue(round []*sessionEntry) {
	arrived := s.takeChanged()
	s.changed = slices.Grow(s.changed, len(arrived)+len(round))
	for _, entry := range round {
		if entry.records.Bytes == 0 && (entry.records.More || entry.hasNews()) {
			s.queue(entry)
		}
	}
	for _, entry := range arrived {
		if entry.records.Bytes == 0 {
			s.queue(entry)
		}
	}
	for _, entry := range round {
		if entry.records.Bytes > 0 {
			s.queue(entry)
		}
		entry.records = source.Records{}
	}
}

// end is the high watermark. A consumer that has read records that were then lost is ahead of
// the log, and must not be told so, or it would take its own offset for out of range.
func (entry *sessionEntry) end() meta.Offset { return max(entry.source.Watermark(), entry.offset) }

func (entry *sessionEntry) hasNews() bool {
	return entry.err != nil || entry.records.Bytes > 0 || entry.end() != entry.toldEnd || entry.source.Placement().Start != entry.toldStart
}

func (s *session) close() {
	for _, entry := range s.entries {
		entry.watcher.Unwatch()
	}
	s.connection.server.sessionBytes -= s.counted
	s.counted = 0
}

func (c *connection) closeSession() {
	if c.session != nil {
		c.session.close()
		c.session = nil
	}
}
