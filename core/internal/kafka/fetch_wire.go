package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

const (
	fetchVersionStart        = 5
	fetchVersionStorageError = 6
	fetchVersionSessions     = 7
	fetchVersionReplicas     = 11
	fetchVersionTopicIDs     = 13
)

// fetchReply is encoded by hand, so that batches go to the socket from where they lie.
type fetchReply struct {
	header  header
	version int16
	session int32
	topics  []fetchReplyTopic
}

type fetchReplyTopic struct {
	key        topicKey
	partitions []fetchReplyPartition
}

type fetchReplyPartition struct {
	index int32
	code  int16
	// aborted is the length of the list of aborted transactions: zero, or -1 for null.
	aborted    int16
	end, start meta.Offset
	records    source.Records
}

func (f *fetch) answer() *fetchReply {
	reply := &fetchReply{header: f.call.header(), version: f.call.version, session: f.session.id}
	entries := f.round
	if f.full {
		entries = f.session.entries
	}
	// The partitions are counted first, so that those of all topics fit in one slice.
	told, topics := make([]*sessionEntry, 0, len(entries)), 0
	for _, entry := range entries {
		if f.full || entry.hasNews() {
			if told, entry.topic.count = append(told, entry), entry.topic.count+1; entry.topic.count == 1 {
				topics++
			}
		}
	}
	partitions := make([]fetchReplyPartition, len(told))
	reply.topics = make([]fetchReplyTopic, 0, topics)
	for _, entry := range told {
		named := entry.topic
		if named.count > 0 {
			reply.topics = append(reply.topics, fetchReplyTopic{named.key, partitions[:0:named.count]})
			partitions, named.count, named.place = partitions[named.count:], 0, len(reply.topics)-1
		}
		topic := &reply.topics[named.place]
		topic.partitions = append(topic.partitions, entry.tell(f.call.version, f.committed))
	}
	return reply
}

func (entry *sessionEntry) tell(version int16, committed bool) fetchReplyPartition {
	code := errorCode(entry.err)
	if code == kerr.KafkaStorageError.Code && version < fetchVersionStorageError {
		code = kerr.NotLeaderForPartition.Code
	}
	entry.toldEnd, entry.toldStart = -1, -1
	if code == 0 {
		entry.toldEnd, entry.toldStart = entry.end(), entry.source.Placement().Start
	}
	told := fetchReplyPartition{index: entry.index, code: code, aborted: -1, end: entry.toldEnd, start: entry.toldStart, records: entry.records}
	if committed || code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code || code == kerr.TopicAuthorizationFailed.Code {
		told.aborted = 0
	}
	return told
}

// Encode is part of env.Reply.
func (r *fetchReply) Encode(frames [][]byte) [][]byte {
	// The fields' buffer never grows, because the frame is cut from it as it fills.
	capacity := 32
	for _, topic := range r.topics {
		capacity += 32 + len(topic.key.name) + 48*len(topic.partitions)
	}
	out := fieldWriter{r.header.begin(capacity), r.header.tagged}
	cut, recordBytes := 0, 0

	out.int32(0) // throttle time
	if r.version >= fetchVersionSessions {
		out.int16(0)
		out.int32(r.session)
	}
	out.count(len(r.topics))
	for _, topic := range r.topics {
		if r.version >= fetchVersionTopicIDs {
			out.frame = append(out.frame, topic.key.id[:]...)
		} else {
			out.text(topic.key.name)
		}
		out.count(len(topic.partitions))
		for _, p := range topic.partitions {
			if p.encodeFields(&out, r.version); p.records.Bytes > 0 {
				frames = append(append(frames, out.frame[cut:]), p.records.Parts...)
				cut, recordBytes = len(out.frame), recordBytes+p.records.Bytes
			}
			out.tags()
		}
		out.tags()
	}
	out.tags()
	setLength(out.frame, len(out.frame)+recordBytes)
	return append(frames, out.frame[cut:])
}

func (p fetchReplyPartition) encodeFields(out *fieldWriter, version int16) {
	out.int32(p.index)
	out.int16(p.code)
	out.int64(int64(p.end))
	out.int64(int64(p.end)) // last stable offset
	if version >= fetchVersionStart {
		out.int64(int64(p.start))
	}
	out.count(int(p.aborted))
	if version >= fetchVersionReplicas {
		out.int32(-1) // preferred replica
	}
	out.count(p.records.Bytes) // Never null, which librdkafka cannot parse.
}
