package core_test

import (
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

func (s *story) do(operation func(done func(error))) {
	s.t.Helper()
	require.NoError(s.t, s.begin(operation)())
}

func (s *story) setRule(rule cluster.Rule) {
	s.t.Helper()
	s.do(func(done func(error)) { s.node.SetRule(rule, nil, done) })
	s.pass(moment)
}

func (s *story) deleteRule(name string) {
	s.t.Helper()
	s.do(func(done func(error)) { s.node.DeleteRule(name, done) })
}

func (s *story) changeGate(topic string, change cluster.GateChange) {
	s.t.Helper()
	s.do(func(done func(error)) { s.node.ChangeGate(topic, change, done) })
}

// heldBy gives the rule and the reason that the table of readers has for a client id.
func (s *story) heldBy(id string) string {
	for _, reader := range s.node.Readers() {
		if reader.ClientID == id && reader.Held != nil {
			return reader.Held.Rule + ": " + reader.Held.Reason
		}
	}
	return ""
}

// runner is a client with an id of its own, which keeps sending while time passes.
type runner struct {
	story     *story
	peer      *world.Peer
	formatter *kmsg.RequestFormatter
	sent      kafkawire.Correlation
	due       []func(frame []byte)

	// bytes counts the records' bytes that were read or acknowledged.
	bytes, replies int
	// longest is the longest that a reply has taken.
	longest time.Duration
	err     error
}

func (s *story) run(id string) *runner {
	r := &runner{story: s, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(id))}
	var replies kafkawire.Replies
	r.peer = s.world.Network().Dial("client", s.node.Address(), world.PeerHandler{Closed: func(error) {}, Data: func(data []byte) {
		replies.Add(data)
		for frame := replies.Next(); frame != nil; frame = replies.Next() {
			next := r.due[0]
			r.due = r.due[1:]
			next(frame)
		}
	}})
	return r
}

func (r *runner) post(request kmsg.Request) {
	r.sent++
	r.peer.Write(r.formatter.AppendRequest(nil, request, int32(r.sent)))
}

func then[R kmsg.Response](r *runner, request kmsg.Request, next func(R)) {
	r.post(request)
	id, began := r.sent, r.story.world.Now()
	r.due = append(r.due, func(frame []byte) {
		response := request.ResponseKind()
		require.NoError(r.story.t, kafkawire.Decode(frame, id, response))
		r.replies, r.longest = r.replies+1, max(r.longest, r.story.world.Now()-began)
		next(response.(R))
	})
}

// commit makes the runner one of a group's readers, unless it is refused.
func (r *runner) commit(group string) *runner {
	answered := false
	then(r, &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
		{Topic: orders.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}}}}},
		func(*kmsg.OffsetCommitResponse) { answered = true })
	r.story.until(func() bool { return answered })
	r.story.pass(moment)
	return r
}

// reread fetches the same offsets again and again, so there is always as much to read. It stops at
// the first error.
func (r *runner) reread(request *kmsg.FetchRequest) *runner {
	then(r, request, func(response *kmsg.FetchResponse) {
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				if r.bytes += len(partition.RecordBatches); partition.ErrorCode != 0 {
					r.err = kerr.ErrorForCode(partition.ErrorCode)
					return
				}
			}
		}
		r.story.world.After(turnaround, func() { r.reread(request) })
	})
	return r
}

// turnaround is how long a runner takes over a reply.
const turnaround = 20 * time.Millisecond

// patientFetch waits as a stock consumer does.
func patientFetch(offset int64, places ...place) *kmsg.FetchRequest {
	request := fetchRequest(offset, places...)
	request.MaxWaitMillis = 500
	return request
}

// rates gives the bytes a second of each runner over the next span.
func (s *story) rates(span time.Duration, runners ...*runner) (rates []float64) {
	for _, r := range runners {
		r.bytes, r.replies = 0, 0
	}
	s.pass(span)
	for _, r := range runners {
		rates = append(rates, float64(r.bytes)/span.Seconds())
	}
	return rates
}

func (r *runner) rate() float64 { return r.story.rates(10*time.Second, r)[0] }

// newBacklog has ten small batches to read in orders.
func newBacklog(s *story) *story {
	s.create(orders.topic, 1)
	for range 10 {
		s.produce(orders, acksAll, bulk(0)[:2000])
	}
	return s
}
