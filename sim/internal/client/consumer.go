package client

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const (
	latestOffset   = -1
	earliestOffset = -2
	// sluggishWindowBytes is less than most replies, so the broker keeps the rest until it is read.
	sluggishWindowBytes = 2 * units.KiB
)

// consumer reads some partitions, with or without a fetch session.
type consumer struct {
	*actor
	fetchVersion       int16
	minBytes, maxBytes int
	wait               time.Duration
	sessions           bool
	// last marks the reading at the end of the run, against which losses are counted.
	last bool
	// watch, if set, is called before each fetch, and gives what sees its reply first.
	watch func() func(*kmsg.FetchResponse, call)

	cursors   []*cursor
	forgotten []*cursor
	// The session lasts as long as sessionConn does.
	sessionConn  *connection
	session, age int32
}

// cursor is a consumer's place in one partition.
type cursor struct {
	*check.Partition
	// offset is negative until it is known. The broker last heard told.
	offset, told check.Offset
	// end is the high watermark, once a fetch has given one.
	end check.Offset
	// elsewhere means that another broker leads it than the one that is being asked.
	elsewhere bool
}

func newConsumer(a *actor) *consumer {
	c := &consumer{actor: a, fetchVersion: a.version(4, 12), minBytes: mix.OneOf(a.r, 1, 1, 1, 20*units.KiB),
		maxBytes: a.r.Size(2*units.KiB, units.MiB), wait: a.r.Duration(300*time.Millisecond, 3*time.Second)}
	c.sessions = c.fetchVersion >= 7 && a.r.Chance(0.7)
	if a.mix.Workload.Sluggish > 0 {
		narrow := a.mix.Link
		narrow.WindowBytes = sluggishWindowBytes
		for _, broker := range a.brokers {
			a.world.Network().SetLink(broker, a.name, narrow)
		}
	}
	return c
}

func (c *consumer) run() {
	for !c.stopping {
		c.assign(c.partitions())
		c.poll()
		switch {
		case c.mix.Workload.Steady:
		case c.r.Chance(0.02):
			c.rest(c.r.Duration(10*time.Millisecond, 20*time.Second)) // It falls behind the tail cache.
		case (c.r.Chance(0.01) || c.mix.Workload.Rewinds && c.r.Chance(0.04)) && len(c.cursors) > 0:
			mix.OneOf(c.r, c.cursors...).offset = -1
		}
	}
}

func (c *consumer) assign(partitions []*check.Partition) {
	c.cursors = slices.DeleteFunc(c.cursors, func(at *cursor) bool {
		dropped := !slices.Contains(partitions, at.Partition)
		if dropped {
			c.forgotten = append(c.forgotten, at)
		}
		return dropped
	})
	for _, p := range partitions {
		if c.cursorOf(p) == nil {
			c.forgotten = slices.DeleteFunc(c.forgotten, func(at *cursor) bool { return at.Partition == p })
			c.cursors = append(c.cursors, &cursor{Partition: p, offset: -1, told: -1, end: -1})
		}
	}
}

func (c *consumer) cursorOf(p *check.Partition) *cursor {
	if at := slices.IndexFunc(c.cursors, func(at *cursor) bool { return at.Partition == p }); at >= 0 {
		return c.cursors[at]
	}
	return nil
}

// poll makes one fetch.
func (c *consumer) poll() {
	for _, at := range c.cursors {
		if at.offset < 0 {
			at.offset, _ = c.listOffset(at.Partition, earliestOffset)
		}
	}
	if !slices.ContainsFunc(c.cursors, func(at *cursor) bool { return at.offset >= 0 }) || !c.turnToSome() || !c.connect() {
		c.backOff()
		return
	}
	c.dawdle()
	see := func(*kmsg.FetchResponse, call) {}
	if c.watch != nil {
		see = c.watch()
	}
	response, sent, ok := ask[*kmsg.FetchResponse](c.actor, c.request())
	if !ok || !c.expect(check.Intact, "a fetch", response.ErrorCode, kerr.FetchSessionIDNotFound) {
		c.sessionConn = nil
		return
	}
	if c.session, c.age = response.SessionID, c.age+1; c.session != 0 {
		c.sessionConn = sent.conn
	}
	see(response, sent)
	healthy := true
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			at := c.cursorOf(c.partition(topic.Topic, answer.Partition))
			if at == nil {
				c.history.Violate(check.Intact, "%s was sent %s/%d, which it did not ask for", c.name, topic.Topic, answer.Partition)
				continue
			}
			healthy = c.take(at, answer, sent) && healthy
		}
	}
	if !healthy {
		c.backOff()
	}
}

// turnToSome picks the leader of one of the partitions. The others' cursors wait for their turn.
func (c *consumer) turnToSome() bool {
	if !c.clustered() {
		return true
	}
	leaders := make([]string, len(c.cursors))
	for i, at := range c.cursors {
		leaders[i] = c.latestLeader(at.Partition)
	}
	chosen := mix.OneOf(c.r, leaders...)
	for i, at := range c.cursors {
		if elsewhere := leaders[i] != chosen; elsewhere != at.elsewhere {
			at.elsewhere, c.sessionConn = elsewhere, nil
		}
	}
	return c.turnTo(chosen)
}

// dawdle sometimes leaves the next reply unread, while producers churn the broker's buffers.
func (c *consumer) dawdle() {
	if peer := c.conn.peer; !c.stopping && c.r.Chance(c.mix.Workload.Sluggish) {
		peer.PauseReading()
		c.world.After(c.r.Duration(500*time.Millisecond, 9*time.Second), peer.ResumeReading)
	}
}

func (c *consumer) request() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxBytes = c.fetchVersion, int32(c.minBytes), int32(c.maxBytes)
	request.MaxWaitMillis = int32(c.wait.Milliseconds())
	full := c.sessionConn != c.conn || slices.ContainsFunc(c.cursors, func(at *cursor) bool { return at.offset < 0 })
	if full {
		c.session, c.age, c.forgotten = 0, 0, nil
	}
	if c.sessions {
		request.SessionID, request.SessionEpoch = c.session, c.age
	}
	for _, at := range c.forgotten {
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{Topic: at.Topic.Name, Partitions: []int32{at.Index}})
	}
	c.forgotten = nil
	first := c.r.IntN(len(c.cursors)) // Without a session, fairness is up to the client.
	for _, at := range slices.Concat(c.cursors[first:], c.cursors[:first]) {
		if at.offset >= 0 && !at.elsewhere && (full || at.offset != at.told) {
			wanted := kmsg.NewFetchRequestTopicPartition()
			wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = at.Index, at.offset, int32(c.maxBytes/2)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: at.Topic.Name, Partitions: []kmsg.FetchRequestTopicPartition{wanted}})
		}
		at.told = at.offset
	}
	return request
}

func (c *consumer) take(at *cursor, answer kmsg.FetchResponseTopicPartition, sent call) (healthy bool) {
	if answer.ErrorCode == kerr.OffsetOutOfRange.Code {
		c.history.OutOfRange(at.Partition, at.offset)
		at.offset = -1
		return true
	}
	if c.gone(at.Partition, answer.ErrorCode) || !c.expect(check.Intact, "a fetch", answer.ErrorCode, kerr.NotLeaderForPartition, kerr.KafkaStorageError) {
		return false
	}
	batches, err := kafkawire.ReadBatches(answer.RecordBatches)
	if err != nil {
		c.history.Violate(check.Intact, "%s read %s from %d: %v", c.name, at.Partition, at.offset, err)
	}
	next := c.history.Fetched(at.Partition, at.offset, batches, sent.life, c.last)
	if len(batches) > 0 {
		if c.world.Tracing() {
			c.world.Tracef(c.name, "read: %s from %d to %d, end %d", at.Partition, at.offset, next-1, answer.HighWatermark)
		}
		c.noteDelivery()
	}
	if at.offset, at.end = next, answer.HighWatermark; at.end < at.offset && len(batches) == 0 {
		c.history.Violate(check.Intact, "%s is at %d of %s, and was told that it ends at %d", c.name, at.offset, at.Partition, at.end)
	}
	return err == nil
}

// listOffset gives -1 and false if it fails.
func (a *actor) listOffset(p *check.Partition, millis int64) (check.Offset, bool) {
	response, sent, ok := ask[*kmsg.ListOffsetsResponse](a, offsetAt(a.version(1, 7), p.Topic.Name, p.Index, millis))
	if !ok {
		return -1, false
	}
	answer := response.Topics[0].Partitions[0]
	if a.gone(p, answer.ErrorCode) || !a.expect(check.Intact, "an offset", answer.ErrorCode, kerr.NotLeaderForPartition, kerr.KafkaStorageError, kerr.OffsetOutOfRange) {
		return -1, false
	}
	if millis == earliestOffset {
		a.history.Start(p, answer.Offset, sent.sentAt)
	}
	return answer.Offset, true
}
