package client

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// sippers is the group that the warden limits and bars.
const sippers = "sippers"

// sipper is a consumer that only commits to its group, and holds each reply against the rules.
type sipper struct {
	*consumer
	group  string
	meters map[metered]*check.Meter
	// limited, refused and served are about the last fetch.
	limited, refused, served bool
}

type metered struct {
	node *cluster.Node
	rule string
}

// orders is what a broker shows an operator of the sipper at one moment.
type orders struct {
	metered
	rate int64
	bars []cluster.Bar
}

func newSipper(a *actor, group string) *sipper {
	s := &sipper{consumer: newConsumer(a), group: group, meters: map[metered]*check.Meter{}}
	s.watch = s.beforeFetch
	return s
}

func (s *sipper) run() {
	for !s.stopping {
		s.commit()
		for range s.r.Size(1, 20) {
			s.assign(s.partitions())
			s.poll()
			for _, at := range s.cursors {
				if s.limited && at.offset >= at.end {
					at.offset = -1 // It must always want more than it may have.
				}
			}
			if !s.limited || s.r.Chance(0.2) {
				s.rest(s.r.Duration(30*time.Millisecond, time.Second))
			}
		}
	}
}

// commit only makes the sipper known, which even one that is refused does.
func (s *sipper) commit() {
	if partitions := s.partitions(); len(partitions) > 0 {
		p := mix.OneOf(s.r, partitions...)
		response, _, ok := ask[*kmsg.OffsetCommitResponse](s.actor, &kmsg.OffsetCommitRequest{Version: s.version(2, 9), Group: s.group, Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{{Topic: p.Topic.Name, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.Index}}}}})
		if ok && response.Topics[0].Partitions[0].ErrorCode != 0 {
			s.forgetRoutes()
		}
	}
}

func (s *sipper) orders() (o orders) {
	node := s.nodeOn(s.broker())
	if node == nil {
		return o
	}
	controls := node.Controls()
	if !slices.ContainsFunc(controls.Members, func(m cluster.Membership) bool { return m.Group == s.group && m.Host == s.name }) {
		return o
	}
	o.node, o.bars = node, slices.DeleteFunc(controls.Bars, func(bar cluster.Bar) bool { return bar.Group != s.group })
	rules := node.Rules()
	if at := slices.IndexFunc(rules, func(rule cluster.Rule) bool { return rule.Group == s.group }); at >= 0 {
		o.rule, o.rate = rules[at].Name, *rules[at].ReadRate
	}
	return o
}

// beforeFetch relies on the warden, who sets no bar or rule twice: one that holds before and after
// held throughout.
func (s *sipper) beforeFetch() func(*kmsg.FetchResponse, call) {
	before := s.orders()
	s.limited, s.refused, s.served = false, false, false
	return func(response *kmsg.FetchResponse, sent call) {
		after, bytes, batchBytes := s.orders(), 0, 0
		for i := range response.Topics {
			topic := &response.Topics[i]
			barred := before.node == after.node && slices.ContainsFunc(before.bars, func(bar cluster.Bar) bool {
				return (bar.Topic == "" || bar.Topic == topic.Topic) && slices.Contains(after.bars, bar)
			})
			for at := range topic.Partitions {
				answer := &topic.Partitions[at]
				bytes, batchBytes = bytes+len(answer.RecordBatches), max(batchBytes, largestBatch(answer.RecordBatches))
				if s.served = s.served || answer.ErrorCode == 0; barred && len(answer.RecordBatches) > 0 {
					s.history.Violate(check.Barred, "%s was sent records of %s, from which %s is barred", s.name, topic.Topic, s.group)
				}
				if answer.ErrorCode == kerr.TopicAuthorizationFailed.Code {
					s.refused, answer.ErrorCode = true, kerr.NotLeaderForPartition.Code // It goes on as after any passing error.
				}
			}
		}
		if s.limited = before.rule != "" && before.metered == after.metered; s.limited {
			if s.meters[before.metered] == nil {
				s.meters[before.metered] = s.history.NewMeter(s.name, before.rate)
			}
			s.meters[before.metered].Read(sent.sentAt, bytes, batchBytes)
		}
	}
}

func largestBatch(batches []byte) (largest int) {
	const lengthAt, lengthEnd = 8, 12
	for len(batches) >= lengthEnd {
		size := min(len(batches), lengthEnd+int(binary.BigEndian.Uint32(batches[lengthAt:])))
		largest, batches = max(largest, size), batches[size:]
	}
	return largest
}
