package world_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// caller is a process on a machine of its own that has dialled the server.
type caller struct {
	*server
	outcomes int
	conn     env.Conn
	err      error
}

func (s *server) call(name string) *caller {
	r := &rig{World: s.World, t: s.t, machine: s.AddMachine(name)}
	r.process = r.machine.Start()
	c := &caller{server: &server{rig: r}}
	limits := env.Limits{MemoryBytes: 64 * units.MiB, Unreleased: 100, Stall: 5 * time.Second}
	r.process.Env.Network.Dial("broker:9092", c.server, limits, func(conn env.Conn, err error) {
		c.outcomes, c.conn, c.err = c.outcomes+1, conn, err
	})
	return c
}

func (s *server) join(name string) *caller {
	c := s.call(name)
	s.RunFor(time.Second)
	require.NotNil(s.t, c.conn)
	return c
}

func say(conn env.Conn, text string) { conn.Send(reply(text), func() {}) }

func TestADialGivesUpAtItsStallLimit(t *testing.T) {
	for name, silence := range map[string]func(*server){
		"the way there is cut": func(s *server) { s.Network().Partition("node", "broker") },
		"the way back is cut":  func(s *server) { s.Network().Partition("broker", "node") },
		"the host is down":     func(s *server) { s.machine.Crash(world.PowerLoss) },
	} {
		s := newServer(t, 1)
		silence(s)
		c := s.call("node")
		s.Network().ResetConnections("node")
		s.RunUntil(func() bool { return c.outcomes > 0 }, time.Hour)
		require.ErrorIs(t, c.err, world.ErrTimedOut, name)
		require.Equal(t, 5*time.Second, s.Now())
		s.Network().Calm()
		s.RunFor(time.Hour)
		require.Equal(t, 1, c.outcomes)
		require.Empty(t, s.conns)
	}
}

func TestADiallerThatCrashesAtAnyMomentHearsNoMore(t *testing.T) {
	for _, kind := range []world.CrashKind{world.ProcessKill, world.PowerLoss} {
		for events := range uint64(6) {
			s := newServer(t, 1)
			c, before := s.call("node"), 0
			s.AfterEvents(events, func() { c.machine.Crash(kind); before = c.outcomes })
			s.RunFor(time.Hour)
			require.Equal(t, before, c.outcomes)
			require.Empty(t, c.causes)
			require.Len(t, s.causes, len(s.conns), "the server lets go of what it accepted")
		}
	}
}

func TestADiallerFindsAHalfOpenConnectionBySending(t *testing.T) {
	s := newServer(t, 1)
	c := s.join("node")
	s.restart(world.PowerLoss)
	s.RunFor(time.Minute)
	require.Empty(t, c.causes)
	say(c.conn, "ping")
	s.RunFor(time.Second)
	require.Len(t, c.causes, 1)
}

func TestAPartitionBetweenMachinesHoldsOneDirection(t *testing.T) {
	s := newServer(t, 1)
	c := s.join("node")
	s.Network().Partition("node", "broker")
	say(c.conn, "ping")
	say(s.conns[0], "pong")
	s.RunFor(time.Second)
	require.Empty(t, s.frames)
	require.Len(t, c.frames, 1)
	s.Network().Calm()
	s.RunFor(time.Second)
	require.Len(t, s.frames, 1)
}

func TestAResetBetweenMachinesEndsBothAndCountsOnce(t *testing.T) {
	s := newServer(t, 1)
	c := s.join("node")
	s.Network().ResetConnections("node")
	s.RunFor(time.Second)
	require.Len(t, s.causes, 1)
	require.Len(t, c.causes, 1)
	require.EqualValues(t, 1, s.Network().Stats().Resets)
}

func TestManyMachinesUnderFaultsReplayExactly(t *testing.T) {
	run := func(seed uint64) uint64 {
		s := newServer(t, seed)
		s.echo = true
		s.Network().SetDefaultLink(world.Link{Delay: world.Delay{Tail: time.Millisecond}, ShortReads: 0.3, Resets: 0.05})
		var callers []*caller
		for i := range 50 {
			callers = append(callers, s.join(fmt.Sprint("node", i)))
			say(callers[i].conn, "ping")
		}
		s.RunFor(time.Second)
		for _, c := range callers {
			require.Positive(t, len(c.frames)+len(c.causes), "an echo or an end")
		}
		return s.Hash()
	}
	first := run(1)
	require.Equal(t, first, run(1))
	require.NotEqual(t, first, run(2))
}
