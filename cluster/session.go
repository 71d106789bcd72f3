package cluster

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// relayMax is how long a broker works on a relayed request. An ack may have to wait for the tier.
const relayMax = 30 * time.Second

// As runs work on the whole cluster with the rights of a principal that the caller vouches for.
func (n *Node) As(who core.Principal, work func(*env.Task, *admin.Session)) {
	n.env.Tasks.Go(func(t *env.Task) { work(t, admin.NewSession(n.env, n.config.Node, deputy{n, who})) })
}

// deputy is a node that acts for a principal.
type deputy struct {
	node *Node
	who  core.Principal
}

func (d deputy) State() *meta.State { return d.node.agent.State() }

func (d deputy) Allows(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	return d.node.May(d.who, operation, core.Resource{Type: kind, Name: name})
}

func (d deputy) Refused(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) {
	d.node.guard.Record(d.who, operation, core.Resource{Type: kind, Name: name}, false)
}

func (d deputy) Relay(t *env.Task, broker meta.NodeID, frame []byte) ([]byte, error) {
	if cause := d.node.guard.Lapse(d.who); cause != nil {
		return nil, fmt.Errorf("%w: the login of %s is over: %w", admin.ErrDenied, d.who.Name, cause)
	}
	reply, err := relayQuestion.ask(t, d.node, broker, relayed{Who: d.who, frame: frame})
	return reply.frame, err
}

func (d deputy) Inquire(t *env.Task, broker meta.NodeID, q inquiry.Question) (inquiry.Answer, error) {
	return inquiryQuestion.ask(t, d.node, broker, q)
}

func (d deputy) AskSource(t *env.Task, archiver meta.NodeID, q admin.SourceQuestion) (admin.SourceAnswer, error) {
	return sourceQuestion.ask(t, d.node, archiver, q)
}

var sourceQuestion = newQuestion("source", time.Minute, func(n *Node, t *env.Task, q admin.SourceQuestion) (admin.SourceAnswer, error) {
	if n.archiver == nil {
		return admin.SourceAnswer{}, fmt.Errorf("node %d is not an archiver", n.config.Node)
	}
	return q.Answer(t, n.upstreams)
})

// relayed is a Kafka request or its reply.
type relayed struct {
	Who   core.Principal `json:"who,omitzero"`
	frame []byte
}

func (r *relayed) cargo() *[]byte { return &r.frame }

var relayQuestion = newQuestion("kafka", relayMax+callMax, func(n *Node, t *env.Task, request relayed) (reply relayed, err error) {
	if n.broker == nil {
		return reply, ErrNotBroker
	}
	// The broker would hang up, which leaves the outcome in doubt. Either node may have yet to hear of a change.
	if cause := n.guard.Lapse(request.Who); cause != nil {
		return reply, fmt.Errorf("%w: node %d does not take the login: %w", admin.ErrNotBegun, n.config.Node, cause)
	}
	switch reply.frame, err = n.broker.Relay(t, request.Who, request.frame, relayMax); {
	case errors.Is(err, core.ErrStopping):
		err = fmt.Errorf("%w: node %d is stopping", admin.ErrNotBegun, n.config.Node)
	case errors.Is(err, core.ErrUnanswered):
		err = fmt.Errorf("%w: node %d", admin.ErrNoAnswer, n.config.Node)
	case errors.Is(err, core.ErrInadmissible):
		err = fmt.Errorf("%w: node %d %w", admin.ErrTooLarge, n.config.Node, err)
	}
	return reply, err
})

var inquiryQuestion = newQuestion("inquiry", callMax/2, func(n *Node, t *env.Task, q inquiry.Question) (inquiry.Answer, error) {
	if n.broker == nil {
		return inquiry.Answer{}, ErrNotBroker
	}
	answer, err := n.broker.Answer(t, q)
	if kerr.IsRetriable(err) {
		err = fmt.Errorf("%w: node %d does not coordinate the group just now", admin.ErrNotBegun, n.config.Node)
	}
	return answer, err
})
