// Package admin acts on the topics, records and groups of a whole cluster, from any node and for one
// principal. It is what the admin port serves, and its types are that port's JSON.
//
// Every change, and every read of records, is a Kafka request that a broker's own handler serves, so
// that rights, rules and checks are the same as for a client. Like the core it is deterministic.
package admin

import (
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// What is refused for a passing reason, such as a move, is tried again for up to retryMax.
const retryMax, retryPause = 5 * time.Second, 50 * time.Millisecond

// Deputy is a node that acts for a principal.
type Deputy interface {
	State() *meta.State
	Allows(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool
	// Refused logs that the principal has asked for what it may not do.
	Refused(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string)
	// Relay has a broker serve a Kafka request. Neither frame has its length.
	Relay(t *env.Task, broker meta.NodeID, frame []byte) ([]byte, error)
	Inquire(t *env.Task, broker meta.NodeID, q inquiry.Question) (inquiry.Answer, error)
	AskSource(t *env.Task, archiver meta.NodeID, q SourceQuestion) (SourceAnswer, error)
}

// Session is one principal's way to the cluster. What it gives shares no memory with the node.
type Session struct {
	env    env.Env
	self   meta.NodeID
	deputy Deputy
}

// NewSession is for the node self.
func NewSession(e env.Env, self meta.NodeID, deputy Deputy) *Session {
	return &Session{e, self, deputy}
}

func (s *Session) state() *meta.State { return s.deputy.State() }

func (s *Session) mayTopic(operation kmsg.ACLOperation, name string) bool {
	return s.deputy.Allows(operation, kmsg.ACLResourceTypeTopic, name)
}

func (s *Session) mayGroup(operation kmsg.ACLOperation, name string) bool {
	return s.deputy.Allows(operation, kmsg.ACLResourceTypeGroup, name)
}

// topic checks the right first, so that a refusal does not tell whether the topic exists.
func (s *Session) topic(operation kmsg.ACLOperation, name string) (*meta.Topic, error) {
	if !s.mayTopic(operation, name) {
		return nil, s.deny(operation, kmsg.ACLResourceTypeTopic, name)
	}
	if topic := s.state().TopicNamed(name); topic != nil {
		return topic, nil
	}
	return nil, unknownTopic(name)
}

// nearest is this node if it is a broker, since its copy of the metadata then shows a change at once.
func (s *Session) nearest() meta.NodeID {
	brokers := s.brokers()
	if len(brokers) == 0 {
		return 0
	}
	return brokers[max(0, slices.Index(brokers, s.self))]
}

func (s *Session) brokers() (ids []meta.NodeID) {
	for _, broker := range s.state().Serving(meta.BrokerRole) {
		ids = append(ids, broker.ID)
	}
	return ids
}

// owner is zero for a partition that is gone.
func (s *Session) owner(key meta.Key) meta.NodeID {
	if placement := s.state().Partition(key); placement != nil {
		return placement.Node
	}
	return 0
}

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID(inquiry.OperatorID))

// request takes one of a flexible version.
func request[R kmsg.Response](t *env.Task, s *Session, broker meta.NodeID, asked kmsg.Request) (response R, err error) {
	if broker == 0 {
		return response, refuse(ErrNotBegun, "no broker is running that could do it")
	}
	var frame []byte
	t.Work(s.env.Workers, func() { frame = formatter.AppendRequest(nil, asked, 0)[4:] })
	if frame, err = s.deputy.Relay(t, broker, frame); err != nil {
		return response, err
	}
	response = asked.ResponseKind().(R)
	t.Work(s.env.Workers, func() {
		r := kbin.Reader{Src: frame}
		r.Int32()
		kmsg.SkipTags(&r)
		err = response.ReadFrom(r.Src)
	})
	return response, err
}

// persist repeats try for a while, as long as it has surely done nothing.
func (s *Session) persist(t *env.Task, try func() error) error {
	for deadline := s.env.Clock.Now().Add(retryMax); ; t.Sleep(s.env.Clock, retryPause) {
		if err := try(); !errors.Is(err, ErrNotBegun) || s.env.Clock.Now() >= deadline {
			return err
		}
	}
}
