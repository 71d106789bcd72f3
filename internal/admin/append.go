package admin

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// throttleMax bounds how long batches that are stored wait for a write rate. They wait here and not
// on their broker, where they would keep other requests from admin ports out.
const throttleMax = 10 * time.Second

// Target is what a producer must know of a topic.
type Target struct {
	Name          string
	Partitions    int
	BatchBytesMax int
	// A timestamp may lie BeforeMillis before the broker's clock, and AfterMillis after it.
	BeforeMillis, AfterMillis int64
	// Open is a partition for records without a key, drawn from those that take writes.
	Open int32

	id meta.TopicID
}

// Target creates the topic if the brokers do that on first use.
func (s *Session) Target(t *env.Task, name string) (Target, error) {
	topic, err := s.topic(kmsg.ACLOperationWrite, name)
	if errors.Is(err, ErrUnknownTopic) {
		if err = s.createOnUse(t, name); err == nil {
			topic, err = s.topic(kmsg.ACLOperationWrite, name)
		}
	}
	if err != nil {
		return Target{}, err
	}
	if kind := kindOf(topic); kind != "topic" {
		return Target{}, refuse(ErrImpossible, "%s is a read-only %s: write to the topic that it follows", aTopic(name), kind)
	}
	count := len(topic.Partitions)
	open := int(s.env.Rand.Uint64() % uint64(count))
	for left := count; left > 0 && !s.takesWrites(topic.Partitions[open]); left-- {
		open = (open + 1) % count
	}
	target := Target{Name: name, Partitions: count, BatchBytesMax: core.BatchBytesMax(topic), Open: int32(open), id: topic.ID}
	target.BeforeMillis, target.AfterMillis = core.TimestampWindow(topic)
	return target, nil
}

func (s *Session) takesWrites(p *meta.Partition) bool {
	return s.isServed(p) && !s.state().Store(p.Store).Failing && s.state().Broker(p.Node).Mode != meta.ReadOnly
}

func (s *Session) createOnUse(t *env.Task, name string) error {
	return change(t, s, &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}},
		func(r *kmsg.MetadataResponse) error {
			err := outcome(aTopic(name), only(r.Topics).ErrorCode, nil)
			switch {
			case errors.Is(err, ErrUnknownTopic):
				return refuse(ErrUnknownTopic, "there is no %s, and none is created on first use: create it", aTopic(name))
			case errors.Is(err, ErrInvalid):
				return refuse(ErrInvalid, "%.300q cannot be a topic's name: use at most 249 letters, digits, dots, dashes and underscores", name)
			case err == nil && only(r.Topics).IsInternal:
				return refuse(ErrImpossible, "%s is the brokers' own", aTopic(name))
			}
			return err
		},
		func() bool { return s.state().TopicNamed(name) != nil })
}

// Batch is an encoded one on its way to a partition.
type Batch struct {
	Partition int32
	Bytes     []byte

	// Base is the offset of its first record, unless Err is set. Only with ErrNoAnswer may it be stored all the same.
	Base int64
	Err  error
	// Broker is the last that it was meant for.
	Broker meta.NodeID
}

// Append stores batches for different partitions, and sends none twice unless it was surely refused.
func (s *Session) Append(t *env.Task, to Target, acks int16, batches []*Batch) {
	_ = s.persist(t, func() error {
		keys := make([]meta.Key, len(batches))
		for i, b := range batches {
			keys[i] = meta.Key{Topic: to.id, Index: meta.Index(b.Partition)}
		}
		_ = s.byOwner(t, keys, func(t *env.Task, broker meta.NodeID, owned []int) error {
			s.produce(t, broker, to, acks, pick(batches, owned))
			return nil
		})
		var again []*Batch
		for _, b := range batches {
			if errors.Is(b.Err, ErrNotBegun) {
				again = append(again, b)
			}
		}
		if batches = again; len(again) > 0 {
			return ErrNotBegun
		}
		return nil
	})
}

func (s *Session) produce(t *env.Task, broker meta.NodeID, to Target, acks int16, batches []*Batch) {
	asked := kmsg.ProduceRequestTopic{Topic: to.Name}
	for _, b := range batches {
		asked.Partitions = append(asked.Partitions, kmsg.ProduceRequestTopicPartition{Partition: b.Partition, Records: b.Bytes})
	}
	var answers []kmsg.ProduceResponseTopicPartition
	err := refuse(ErrUnknownTopic, "%s has been deleted", aTopic(to.Name))
	if s.state().Topic(to.id) != nil {
		var response *kmsg.ProduceResponse
		if response, err = request[*kmsg.ProduceResponse](t, s, broker, &kmsg.ProduceRequest{Version: 12, Acks: acks, Topics: []kmsg.ProduceRequestTopic{asked}}); err == nil {
			answers = only(response.Topics).Partitions
			if response.ThrottleMillis > 0 {
				t.Sleep(s.env.Clock, min(time.Duration(response.ThrottleMillis)*time.Millisecond, throttleMax))
			}
		}
	}
	for i, b := range batches {
		switch b.Broker = broker; {
		case err != nil:
			b.Err = err
		case len(answers) != len(batches):
			b.Err = ErrNoAnswer
		default:
			b.Base, b.Err = answers[i].BaseOffset, partitionOutcome(to.Name, b.Partition, answers[i].ErrorCode, answers[i].ErrorMessage)
		}
	}
}
