// Package kafka speaks the Kafka protocol. Each request has a file of its own, and api.go lists
// them with their versions.
//
// Frames are admitted and decoded by pure functions that the network driver runs away from the
// loop. Handlers run on the loop, and replies are encoded away from it again.
package kafka

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/flow"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/view"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

// farewellMax is how long a stopping server waits for its last replies to leave.
const farewellMax = 2 * time.Second

// Config is what the protocol needs to know of its broker.
type Config struct {
	Node              meta.NodeID
	Budget            memory.Budget
	AutoCreateTopics  bool
	DefaultPartitions int
	Policies          flush.Catalog
	// Lapsed is how long ago the broker's lease ended. It is negative while that holds.
	Lapsed     func() time.Duration
	Authoriser auth.Authoriser
	// Guard judges logins, and keeps the users and ACLs. Without one, nobody logs in.
	Guard *auth.Guard
}

// Server answers the requests of one listener.
type Server struct {
	env        env.Env
	config     Config
	master     meta.Master
	partitions *partition.Set
	views      *view.Set
	groups     *group.Coordinator
	flow       *flow.Control

	offsetsSource emptySource
	meter         meter

	connections map[env.Conn]*connection
	// ordered has the same connections, for when they must all be visited.
	ordered []*connection
	// opened counts the connections ever made.
	opened source.Reader
	// sessionBytes is the memory of all fetch sessions.
	sessionBytes int64
	producerIDs  producerIDs
	complaints   complaints
	strangers    env.Strangers
	// accessRevision is that of the users when the connections' logins were last checked.
	accessRevision uint64
	stopping       bool
	emptied        func()
}

// NewServer returns a server that can be given to a listener. It needs Start before that starts.
func NewServer(e env.Env, config Config) *Server {
	s := &Server{env: e, config: config, connections: map[env.Conn]*connection{}}
	if config.Guard == nil {
		s.config.Guard = auth.NewGuard(e, auth.Config{})
	}
	if s.config.Guard.IsOn() {
		var bytes int64
		s.strangers, bytes = strangersWithin(config.Budget.Requests)
		s.config.Budget.Requests -= bytes
	}
	return s
}

// Limits are the bounds that the listener must enforce.
func (s *Server) Limits() env.Limits {
	return env.Limits{
		Connections:    int(max(64, s.config.Budget.Requests/(10*units.KiB))),
		MemoryBytes:    int(s.config.Budget.Requests),
		AllowanceBytes: 16 * units.KiB,
		Unreleased:     16,
		Idle:           10 * time.Minute,
		Stall:          10 * time.Second,
		Strangers:      s.strangers,
	}
}

// Start gives the server what it serves.
func (s *Server) Start(master meta.Master, partitions *partition.Set, views *view.Set, groups *group.Coordinator) {
	s.master, s.partitions, s.views, s.groups = master, partitions, views, groups
	groups.UseRights(s.mayMatch)
	s.startFlow()
	master.Subscribe(s.accessChanged)
}

func (s *Server) open(conn env.Conn, who auth.Principal) *connection {
	s.opened++
	c := &connection{server: s, conn: conn, tap: s.flow.Open(), reader: s.opened, slot: len(s.ordered), principal: who}
	s.connections[conn], s.ordered = c, append(s.ordered, c)
	if s.stopping {
		conn.Close()
	}
	return c
}

// Closed is part of env.Service.
func (s *Server) Closed(conn env.Conn, cause error) {
	c := s.connections[conn]
	last := s.ordered[len(s.ordered)-1]
	s.ordered[c.slot], last.slot = last, c.slot
	s.ordered = slices.Delete(s.ordered, len(s.ordered)-1, len(s.ordered))
	delete(s.connections, conn)
	c.ended(cause)
	if len(s.ordered) == 0 && s.emptied != nil {
		s.emptied()
	}
}

// Quiesce makes the server begin no more requests. Those under way are still answered.
func (s *Server) Quiesce() {
	s.stopping = true
	s.stopFlow()
}

// Close ends every connection, and waits a moment for the replies that are on their way.
func (s *Server) Close(t *env.Task) {
	for _, c := range s.ordered {
		c.conn.Close()
	}
	if len(s.ordered) == 0 {
		return
	}
	t.Wait(func(wake func()) {
		timer := s.env.Clock.After(farewellMax, func() { s.emptied() })
		s.emptied = func() {
			s.emptied = nil
			timer.Stop()
			wake()
		}
	})
}

func (s *Server) offer() setting.Offer {
	return setting.Offer{Policies: s.config.Policies, RemoteTier: s.master.State().Catalog.Remote}
}

func (s *Server) propose(t *env.Task, command meta.Command) (meta.Result, error) {
	return meta.Propose(t, s.master, command)
}
