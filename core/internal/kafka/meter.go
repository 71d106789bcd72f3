package kafka

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// searchedPartsMax bounds the search for an error in a response that lists thousands of partitions.
const searchedPartsMax = 64

// meter counts what a Server answers. Clients choose no key of it but the topics, which are bounded.
type meter struct {
	measure.Traffic
	kinds  [kmsg.MaxKey + 1]measure.Kind
	topics map[meta.TopicID]*topicTraffic
	// listed has the same topics, in the order in which they came.
	listed []*topicTraffic
}

type topicTraffic struct {
	id      meta.TopicID
	in, out measure.Volume
}

// startClock also weighs the call's batches, while it still has them.
func (c *call) startClock() {
	if c.began = c.server.env.Clock.Now(); c.produce == nil {
		return
	}
	for i := range c.produce.parts {
		if part := &c.produce.parts[i]; part.err == nil {
			part.volume = measure.Volume{Records: int64(part.Batch.Count()), Bytes: int64(len(part.Batch.Batch))}
		}
	}
}

// count takes a call's answer, which may be nil, before that leaves the loop.
func (s *Server) count(c *call, answer env.Reply) {
	m, code := &s.meter, int16(0)
	if c.produce != nil {
		m.Produce.Observe(s.env.Clock.Now().Sub(c.began))
		code = m.countProduce(c.produce)
	}
	switch reply := answer.(type) {
	case *fetchReply:
		before := m.Out.Bytes
		if code = m.countFetch(s.master.State(), reply); m.Out.Bytes > before {
			m.Fetch.Observe(s.env.Clock.Now().Sub(c.began))
		}
	case *plainReply:
		left := searchedPartsMax
		code = firstError(reflect.Indirect(reflect.ValueOf(reply.response)), &left)
	}
	kind := &m.kinds[c.api.key]
	// A client that is newer than the broker finds the versions out by being refused once.
	if kind.Count++; code == 0 || c.api.key == kmsg.ApiVersions {
		return
	}
	at := slices.IndexFunc(kind.Errors, func(e measure.Error) bool { return e.Code == code })
	if at < 0 {
		at, kind.Errors = len(kind.Errors), append(kind.Errors, measure.Error{Code: code})
	}
	kind.Errors[at].Count++
	m.Errors++
}

func (m *meter) countProduce(request *produce) (code int16) {
	for i := range request.parts {
		part := &request.parts[i]
		if part.err != nil {
			code = cmp.Or(code, errorCode(part.err))
			continue
		}
		m.In.Add(part.volume)
		if topic := m.topic(part.key.Topic); topic != nil {
			topic.in.Add(part.volume)
		}
	}
	return code
}

func (m *meter) countFetch(state *meta.State, reply *fetchReply) (code int16) {
	for _, t := range reply.topics {
		var sent measure.Volume
		for _, p := range t.partitions {
			code = cmp.Or(code, p.code)
			sent.Add(measure.Volume{Records: recordsIn(p.records.Parts), Bytes: int64(p.records.Bytes)})
		}
		if m.Out.Add(sent); sent.Bytes == 0 {
			continue
		}
		if known := cmp.Or(state.Topic(t.key.id), state.TopicNamed(t.key.name)); known != nil {
			if topic := m.topic(known.ID); topic != nil {
				topic.out.Add(sent)
			}
		}
	}
	return code
}

func recordsIn(parts [][]byte) (records int64) {
	for _, part := range parts {
		for first, rest, ok := batch.Cut(part); ok; first, rest, ok = batch.Cut(rest) {
			records += int64(first.Count())
		}
	}
	return records
}

// topic gives nil if there is no room for another.
func (m *meter) topic(id meta.TopicID) *topicTraffic {
	topic := m.topics[id]
	if topic == nil && len(m.listed) < measure.TopicsMax {
		if m.topics == nil {
			m.topics = map[meta.TopicID]*topicTraffic{}
		}
		topic = &topicTraffic{id: id}
		m.topics[id], m.listed = topic, append(m.listed, topic)
	}
	return topic
}

// firstError relies on every response naming its codes ErrorCode, and so needs no line for a new one.
func firstError(part reflect.Value, left *int) int16 {
	*left--
	if code := part.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
		return int16(code.Int())
	}
	for i := range part.NumField() {
		list := part.Field(i)
		if list.Kind() != reflect.Slice || list.Type().Elem().Kind() != reflect.Struct {
			continue
		}
		for at := 0; at < list.Len() && *left > 0; at++ {
			if code := firstError(list.Index(at), left); code != 0 {
				return code
			}
		}
	}
	return 0
}

// Traffic gives the totals, and how many clients are connected.
func (s *Server) Traffic() (traffic measure.Traffic, connections int) {
	return s.meter.Traffic, len(s.ordered)
}

// Requests copies the counts. It forgets the topics that have been deleted, which makes room for others.
func (s *Server) Requests() measure.Requests {
	m := &s.meter
	requests := measure.Requests{Traffic: m.Traffic, Connections: len(s.ordered), Opened: int64(s.opened)}
	for _, api := range apis {
		kind := m.kinds[api.key]
		requests.Kinds = append(requests.Kinds, measure.Kind{Name: api.key.Name(), Count: kind.Count, Errors: slices.Clone(kind.Errors)})
	}
	m.listed = slices.DeleteFunc(m.listed, func(t *topicTraffic) bool {
		known := s.master.State().Topic(t.id)
		if known == nil {
			delete(m.topics, t.id)
		} else {
			requests.Topics = append(requests.Topics, measure.Topic{Name: known.Name, In: t.in, Out: t.out})
		}
		return known == nil
	})
	return requests
}
