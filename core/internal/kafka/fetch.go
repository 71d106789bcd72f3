package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// memoryPause is how long a fetch that was refused memory waits before it asks again.
	memoryPause = 5 * time.Millisecond
	// behindGrace is added to a wait that may end empty below the high watermark. If such a reply
	// comes before the wait is well over, kafka-go drops the connection.
	behindGrace = 5 * time.Millisecond
	// uncountedWaitMax is how long a fetch may wait if the memory for sessions has no room for
	// it. It keeps the memory of its request meanwhile, which producers need.
	uncountedWaitMax = 500 * time.Millisecond
)

var markStarved = cover.New("fetch: waits for memory")

// fetch is a Fetch request that is being answered. It reads in rounds, each over the partitions
// that have changed, until it has enough or its time is up.
type fetch struct {
	call    *call
	session *session
	// full means that the reply lists every partition, and not just those with news.
	full bool
	// committed means that the client reads only committed records, and expects a list of aborted transactions.
	committed          bool
	minBytes, maxBytes int
	// wait counts from began, since kafka-go hangs up on a late reply and a first round may take long.
	wait  time.Duration
	began env.Instant

	round   []*sessionEntry
	reply   *source.Reply
	reading int
	// expected is what the last round found and what has arrived since it began.
	expected int
	// roused means that something other than new records has happened since the round began.
	roused bool

	// overstay is until when a flow rule may keep the fetch, beyond the wait that it asked for.
	overstay env.Instant

	deadline, again env.Timer
	// held ends the wait for a flow rule.
	held               env.Timer
	expired, abandoned bool
}

// fetch reads the same at each isolation level: without transactions every record is committed.
// Version 7 brought sessions, and 13 topic ids.
func (s *Server) fetch(c *call, request *kmsg.FetchRequest) {
	session, full, err := c.connection.sessionFor(request)
	if err != nil {
		c.reply(&kmsg.FetchResponse{ErrorCode: errorCode(err)})
		return
	}
	f := &fetch{call: c, session: session, full: full, committed: request.IsolationLevel != 0,
		minBytes: int(request.MinBytes), maxBytes: int(request.MaxBytes),
		wait: time.Duration(request.MaxWaitMillis) * time.Millisecond, expired: request.MaxWaitMillis <= 0}
	if session.counted == session.bytes {
		c.discharge()
		f.overstay = overstayFor(request, s.env.Clock.Now())
	} else {
		f.wait = min(f.wait, uncountedWaitMax)
	}
	c.connection.waiting, f.began = f, s.env.Clock.Now()
	c.identify()
	session.refresh(f.began)
	f.read()
}

func (f *fetch) read() {
	s := f.call.server
	f.stopTimer(&f.again)
	f.stopTimer(&f.held)
	f.call.startClock()
	f.call.connection.tap.Begin()
	f.round, f.reply = f.session.takeChanged(), s.partitions.NewReply(f.maxBytes)
	f.reply.Reader = f.call.connection.reader
	f.reading, f.expected, f.roused = len(f.round)+1, 0, false

	var named *sessionTopic
	var topic *meta.Topic
	var topicErr error
	var lane *flow.Lane
	for _, entry := range f.round {
		if entry.topic != named {
			named = entry.topic
			topic, topicErr = f.resolve(named.key)
			lane = f.enter(named, topic)
		}
		entry.records = source.Records{}
		if entry.source, entry.err = s.sourceOf(topic, topicErr, entry.index, entry.epoch); entry.err != nil {
			f.reading--
			continue
		}
		entry.watcher.Watch(entry.source.Watchers())
		if reply := f.admit(entry, lane); reply != nil {
			entry.source.Read(entry.offset, entry.limit, reply, entry.readDone)
		} else {
			f.reading--
		}
	}
	f.readDone()
}

func (f *fetch) resolve(key topicKey) (*meta.Topic, error) {
	if f.call.version >= fetchVersionTopicIDs {
		return f.call.server.topicWithID(f.call, kmsg.ACLOperationRead, key.id)
	}
	return f.call.server.topicNamed(f.call, kmsg.ACLOperationRead, key.name)
}

func (f *fetch) readDone() {
	if f.reading--; f.reading > 0 {
		return
	}
	bytes, more, urgent := 0, false, len(f.session.entries) == 0
	for _, entry := range f.round {
		bytes, more, urgent = bytes+entry.records.Bytes, more || entry.records.More, urgent || entry.err != nil
	}
	// A reader that is behind does not wait for its minimum. What it gave up meanwhile could be
	// evicted by the very block that it waits for.
	urgent = urgent || more && bytes > 0
	hold := f.hold()
	switch {
	case f.abandoned:
		f.end(nil)
	case urgent || (f.expired || bytes >= f.minBytes) && (bytes > 0 || hold == 0):
		f.account()
		f.end(f.answer())
	default:
		f.park(bytes, hold)
	}
}

// park gives up what was read, which is too little, and waits for more, or for a hold to pass. It
// keeps no memory of replies meanwhile.
func (f *fetch) park(bytes int, hold time.Duration) {
	behind := func(entry *sessionEntry) bool { return entry.records.More || entry.records.Filtered }
	if f.deadline == nil && (hold > 0 || slices.ContainsFunc(f.round, behind)) {
		f.wait += behindGrace
	}
	if hold > 0 {
		f.held = f.call.server.env.Clock.After(hold, func() { f.changed(0) })
	}
	f.session.requeue(f.round)
	f.reply.Release()
	if f.reply.Starved() {
		markStarved.Hit()
		f.again = f.call.server.env.Clock.After(memoryPause, f.read)
	}
	f.round, f.reply = nil, nil
	if f.deadline == nil {
		f.deadline = f.call.server.env.Clock.After(max(0, f.wait-f.call.server.env.Clock.Now().Sub(f.began)), func() {
			f.expired = true
			f.changed(0)
		})
	}
	f.expected += bytes
	f.consider()
}

// changed hears what the session's partitions tell their watchers.
func (f *fetch) changed(bytes int) {
	f.expected, f.roused = f.expected+bytes, f.roused || bytes == 0
	f.consider()
}

// consider waits until the loop has handled the events in hand, so that one reply has them all.
func (f *fetch) consider() {
	if f.reading == 0 && f.again == nil && (f.roused || f.expected >= max(f.minBytes, 1)) {
		f.again = f.call.server.env.Clock.After(0, f.read)
	}
}

func (f *fetch) abandon() {
	if f.abandoned = true; f.reading == 0 {
		f.end(nil)
	}
}

func (f *fetch) end(answer env.Reply) {
	f.stopTimer(&f.again)
	f.stopTimer(&f.deadline)
	f.stopTimer(&f.held)
	f.call.connection.waiting = nil
	if f.session.id == noSession {
		f.session.close()
	} else {
		f.session.requeue(f.round)
	}
	if answer != nil {
		f.call.finish(answer, f.reply.Release)
		return
	}
	if f.reply != nil {
		f.reply.Release()
	}
	f.call.finish(nil, nil)
}

func (f *fetch) stopTimer(timer *env.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}
