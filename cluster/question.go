package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// A node spends one part in questionShare of its memory on questions that it has yet to answer,
	// and counts questionBytes for each beside its own size.
	questionShare = 64
	questionBytes = 16 * units.KiB
	// A question waits for at most roomMax for a path that has room, and looks each roomPoll.
	roomMax, roomPoll = time.Second, 10 * time.Millisecond
)

// question is something that one node can ask another, or itself. In and Out cross the link as JSON,
// and must share no memory with the node. The asker has checked the caller's rights.
type question[In, Out any] struct {
	name     string
	patience time.Duration
	answer   func(*Node, *env.Task, In) (Out, error)
}

// questions has each one's answer by its name.
var questions = map[string]func(*Node, *env.Task, [][]byte) ([][]byte, error){}

func newQuestion[In, Out any](name string, patience time.Duration, answer func(*Node, *env.Task, In) (Out, error)) question[In, Out] {
	q := question[In, Out]{name, patience, answer}
	questions[name] = func(n *Node, t *env.Task, blobs [][]byte) (reply [][]byte, err error) {
		var in In
		var out Out
		if t.Work(n.env.Workers, func() { err = unpack(blobs, &in) }); err != nil {
			return nil, err
		}
		if out, err = q.answerHere(t, n, in); err == nil {
			t.Work(n.env.Workers, func() { reply = pack(&out) })
		}
		return reply, err
	}
	return q
}

// ask gives admin.ErrNotBegun if it is sure that the node has done nothing.
func (q question[In, Out]) ask(t *env.Task, n *Node, node meta.NodeID, in In) (out Out, err error) {
	if node == n.config.Node {
		return q.answerHere(t, n, in)
	}
	var blobs [][]byte
	t.Work(n.env.Workers, func() { blobs = pack(&in) })
	for deadline := n.env.Clock.Now().Add(roomMax); ; t.Sleep(n.env.Clock, roomPoll) {
		if known := n.agent.State().Broker(node); !known.Alive() || n.env.Clock.Now() >= deadline {
			return out, fmt.Errorf("%w: node %d cannot be reached", admin.ErrNotBegun, node)
		}
		if !n.link.To(node).Crowded() {
			break
		}
	}
	reply, err := env.Await(t, func(done func([][]byte, error)) {
		n.callWithin(q.patience, node, &link.Message{Question: q.name, Blobs: blobs}, done)
	})
	switch {
	case err != nil || len(reply) < 2:
		return out, fmt.Errorf("%w: node %d", admin.ErrNoAnswer, node)
	case len(reply[0]) > 0:
		return out, distantError{string(reply[0]), string(reply[1])}
	}
	t.Work(n.env.Workers, func() { err = unpack(reply[1:], &out) })
	return out, err
}

func (q question[In, Out]) answerHere(t *env.Task, n *Node, in In) (out Out, err error) {
	cost := int64(questionBytes)
	if c, ok := any(&in).(carrier); ok {
		cost += 2 * int64(len(*c.cargo()))
	}
	switch held := n.calls.answeringBytes; {
	case !n.ready:
		return out, fmt.Errorf("%w: node %d is starting or stopping", admin.ErrNotBegun, n.config.Node)
	case held > 0 && held+cost > n.config.MemoryBytes/questionShare:
		return out, fmt.Errorf("%w: node %d is busy with other requests from admin ports", admin.ErrNotBegun, n.config.Node)
	}
	n.calls.answeringBytes += cost
	defer func() { n.calls.answeringBytes -= cost }()
	return q.answer(n, t, in)
}

// answerQuestion gives an empty blob and the answer, or the kind of an error and its message.
func (n *Node) answerQuestion(t *env.Task, name string, blobs [][]byte) (reply [][]byte) {
	err := fmt.Errorf("node %d does not know the question %.50q: upgrade it", n.config.Node, name)
	if answer := questions[name]; answer != nil {
		if reply, err = answer(n, t, blobs); err == nil {
			return append([][]byte{nil}, reply...)
		}
	}
	kind := "failed"
	if at := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }); at >= 0 {
		kind = kinds[at].Error()
	}
	return [][]byte{[]byte(kind), []byte(err.Error())}
}

// kinds lists the errors that errors.Is still knows on the other side of the link.
var kinds = []error{admin.ErrNotBegun, admin.ErrNoAnswer, admin.ErrTooLarge, ErrNotBroker, ErrNotNow, ErrUnavailable, ErrInvalid, core.ErrUnknownDirectory}

type distantError struct{ kind, message string }

func (e distantError) Error() string       { return e.message }
func (e distantError) Is(other error) bool { return other.Error() == e.kind }

// carrier is a message with bytes that would be costly to put in JSON.
type carrier interface{ cargo() *[]byte }

func pack[T any](message *T) [][]byte {
	head, err := json.Marshal(message)
	assert.NoError(err, "a question and its answer are plain data")
	if c, ok := any(message).(carrier); ok {
		return [][]byte{head, *c.cargo()}
	}
	return [][]byte{head, nil}
}

func unpack[T any](blobs [][]byte, message *T) error {
	if len(blobs) != 2 {
		return errors.New("a message from another node is malformed")
	}
	if c, ok := any(message).(carrier); ok {
		*c.cargo() = blobs[1]
	}
	return json.Unmarshal(blobs[0], message)
}
