package cluster

import (
	"errors"
	"time"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// callMax is how long an answer is waited for, and callPoll how soon a path's end is noticed.
	callMax  = 10 * time.Second
	callPoll = 250 * time.Millisecond
)

var errNoAnswer = errors.New("the node does not answer")

// calls is the requests to other nodes that have yet to be answered.
type calls struct {
	last    uint64
	waiting map[uint64]*call
	// answeringBytes is the memory of the questions that this node is answering.
	answeringBytes int64
}

type call struct {
	done  func([][]byte, error)
	timer env.Timer
}

// peers is a node as its broker's way to the history nodes.
type peers struct{ *Node }

func (p peers) Call(node meta.NodeID, request []byte, done func([][]byte, error)) {
	p.call(node, &link.Message{Blobs: [][]byte{request}}, done)
}

func (n *Node) call(node meta.NodeID, message *link.Message, done func([][]byte, error)) {
	n.callWithin(callMax, node, message, done)
}

func (n *Node) callWithin(limit time.Duration, node meta.NodeID, message *link.Message, done func([][]byte, error)) {
	n.calls.last++
	id, c, path, clock := n.calls.last, &call{done: done}, n.link.To(node), n.env.Clock
	n.calls.waiting[id], message.Call = c, id
	path.Send(message)
	deadline := clock.Now().Add(limit)
	var poll func()
	poll = func() {
		if path.Send(new(link.Message)); path.Closed() || n.link.To(node) != path || clock.Now() >= deadline && !message.Flush || !n.agent.State().Broker(node).Alive() {
			n.calls.end(id, nil, errNoAnswer)
		} else {
			c.timer = clock.After(callPoll, poll)
		}
	}
	c.timer = clock.After(callPoll, poll)
}

func (c *calls) end(id uint64, answer [][]byte, err error) {
	if waiting := c.waiting[id]; waiting != nil {
		delete(c.waiting, id)
		waiting.timer.Stop()
		waiting.done(answer, err)
	}
}

func (n *Node) answer(message *link.Message) {
	reply := func(answer [][]byte) { message.Path.Send(&link.Message{Answer: message.Call, Blobs: answer}) }
	end := func(err error) {
		if err != nil {
			reply([][]byte{[]byte(err.Error())})
		} else {
			reply(nil)
		}
	}
	switch {
	case message.Question != "":
		n.env.Tasks.Go(func(t *env.Task) { reply(n.answerQuestion(t, message.Question, message.Blobs)) })
	case message.Transfer != nil:
		end(n.master.Transfer(*message.Transfer))
	case message.Flush && !n.ready:
		end(errors.New("it is starting or stopping"))
	case message.Flush:
		n.asBroker(n.broker.FlushTier, end)
	case n.history != nil && len(message.Blobs) == 1:
		n.history.Serve(message.Blobs[0], reply)
	default:
		reply(nil)
	}
}
