package kafka

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

var errAcks = refuse(kerr.InvalidRequiredAcks, "acks must be 0, 1 or all")

// produce is a Produce request whose batches have been checked, and then its reply.
type produce struct {
	call   *call
	acks   int16
	topics []produceTopic
	// parts has the partitions of all the topics, in order.
	parts []producePart
	// untaken parts still point into the frame, and unsettled ones have no outcome yet.
	untaken, unsettled int
	failed             bool

	timeout time.Duration
	// paid is zero, or when the producer's rate has paid for the request. The reply waits for that
	// until due at the latest, and throttle is the rest.
	paid, due env.Instant
	throttle  time.Duration
	held      env.Timer
}

type produceTopic struct {
	name  string
	parts int
}

// producePart is the batch for one partition.
type producePart struct {
	partition.Append
	request   *produce
	index     int32
	key       meta.Key
	turn      producer.Turn
	placement *meta.Partition
	volume    measure.Volume

	err     error
	receipt partition.Receipt
	start   meta.Offset
}

// produce lets each partition succeed or fail on its own, and answers once for all of them. The
// request's timeout is for replication, so it has no use here: an ack waits for the disk.
func (s *Server) produce(c *call) {
	request := c.produce
	request.call = c
	c.identify()
	request.untaken, request.unsettled = len(request.parts)+1, len(request.parts)+1
	parts := request.parts
	for _, named := range request.topics {
		topic, topicErr := s.topicNamed(c, kmsg.ACLOperationWrite, named.name)
		if topicErr == nil && (request.acks < -1 || request.acks > 1) {
			topicErr = errAcks
		}
		for i := range named.parts {
			s.appendPart(topic, topicErr, &parts[i])
		}
		parts = parts[named.parts:]
	}
	request.charge()
	request.taken()
	request.settled()
}

func (s *Server) appendPart(topic *meta.Topic, topicErr error, part *producePart) {
	p, err := s.partitionOf(topic, topicErr, part.index)
	if topicErr == nil && part.err == nil {
		part.key, part.turn = meta.Key{Topic: topic.ID, Index: meta.Index(part.index)}, producer.TurnOf(part.Batch.Batch)
		err = cmp.Or(part.request.call.connection.checkTurn(part), err)
	}
	if p != nil {
		part.placement = p.Placement()
	}
	if err = cmp.Or(err, part.err); err == nil {
		err = barred(part.request.call.connection.tap.Write(topic, len(part.Batch.Batch)))
	}
	if err != nil {
		part.Taken()
		part.Settled(partition.Receipt{}, err)
		return
	}
	part.Acks, part.Sender = part.request.acks, part
	p.Append(&part.Append)
}

// Taken is part of partition.Sender.
func (p *producePart) Taken() {
	p.Batch.Batch = nil
	p.request.taken()
}

// Settled is part of partition.Sender.
func (p *producePart) Settled(receipt partition.Receipt, err error) {
	p.receipt, p.err, p.start = receipt, err, -1
	if p.placement != nil {
		p.start = p.placement.Start
	}
	if err != nil && p.key != (meta.Key{}) && (errors.Is(err, source.ErrClosed) || errors.Is(err, store.ErrFenced) || partition.IsPassing(err)) {
		p.request.call.connection.refuseTurn(p)
	}
	p.request.failed = p.request.failed || err != nil
	p.request.settled()
}

func (r *produce) taken() {
	if r.untaken--; r.untaken == 0 {
		r.call.discharge()
	}
}

func (r *produce) settled() {
	if r.unsettled--; r.unsettled > 0 {
		return
	}
	if r.acks != 0 {
		r.answer()
		return
	}
	// Without a reply, a closed connection is the only way to make the client ask for metadata.
	if r.failed {
		r.call.connection.conn.Close()
	}
	r.call.finish(nil, nil)
}
