package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

func (s *Server) startFlow() {
	s.flow = flow.New(s.env, s.master, s.groups, flow.Config{Node: s.config.Node, MemoryBytes: s.config.Budget.Flow,
		Lapsed: s.config.Lapsed, RulesChanged: s.forgiveAll})
}

// stopFlow lets the replies go that are being delayed, or their records would be sent again.
func (s *Server) stopFlow() {
	if s.flow != nil {
		s.flow.Stop()
		s.forgiveAll()
	}
}

func (s *Server) forgiveAll() {
	for _, c := range s.ordered {
		c.forgive()
	}
}

// Readers gives the table of recent readers.
func (s *Server) Readers() []flow.Reader {
	if s.flow == nil {
		return nil
	}
	return s.flow.Readers()
}

func (c *call) identify() {
	c.connection.tap.Identify(meta.Client{Principal: c.principal.Name, ID: c.clientID, Host: c.principal.Host})
}

// admitted reports whether the controls let the caller at a group's offsets in a topic. They let an
// operator, who may have barred the group so as to reset it. To pose as one gains a client no record.
func (c *call) admitted(group, topic string) bool {
	return c.clientID == inquiry.OperatorID || c.server.groups.Admits(group, topic)
}

// barred gives a control's refusal the one code that every client takes, in a fetch as in a
// produce, for a lack of permission. It returns nil for nil.
func barred(cause error) error {
	if cause == nil {
		return nil
	}
	return refuse(kerr.TopicAuthorizationFailed, "%v", cause)
}
