package group

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// TestMain makes the property tests repeatable. A -rapid flag on the command line still wins.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.steps": "80", "rapid.nofailfile": "true"} {
		assert.NoError(flag.Set(name, value), "rapid has this flag")
	}
	os.Exit(m.Run())
}

// model knows what the clients of one group were told, and so what they must be told next.
type model struct {
	*rig
	clients []*client

	// accepted is the offsets after every commit that was taken, and acknowledged after those
	// that were answered. A restart takes the first back to the second.
	accepted, acknowledged map[meta.Key]meta.Offset
	nextOffset             meta.Offset

	generations map[Generation]*generation
	latest      Generation
	// unanswered counts this process's requests.
	unanswered int
	nextOffer  int
}

// generation is what has been said about one generation.
type generation struct {
	protocol string
	// seats is the members that the leader was told of. A static member's seat is its instance.
	seats []string
	// offer numbers the leader's sync whose assignment was given out.
	offer string
}

func seat(who Identity) string {
	if who.Instance != "" {
		return who.Instance
	}
	return who.ID
}

// track has the model require an answer, and only one.
func track[T any](m *model, check func(T)) func(T) {
	answered := false
	m.unanswered++
	return func(result T) {
		require.False(m.t, answered, "a request is answered once")
		answered = true
		m.unanswered--
		check(result)
	}
}

func (m *model) sendJoin(c *client) {
	request := c.request
	m.Join(request, track(m, func(joined Joined) {
		switch joined.Err {
		case nil:
			m.checkJoined(request, joined)
			c.request.Member.ID, c.generation = joined.MemberID, joined.Generation
		case kerr.MemberIDRequired:
			c.request.Member.ID = joined.MemberID
		case kerr.UnknownMemberID, kerr.FencedInstanceID:
			c.request.Member.ID = ""
		}
	}))
}

func (m *model) checkJoined(request Join, joined Joined) {
	require.GreaterOrEqual(m.t, joined.Generation, m.latest, "generations never go back")
	m.latest = joined.Generation
	if m.generations[m.latest] == nil {
		m.generations[m.latest] = &generation{protocol: joined.Protocol}
	}
	known := m.generations[m.latest]
	require.Equal(m.t, known.protocol, joined.Protocol)
	require.NotNil(m.t, request.metadata(joined.Protocol), "the member knows the protocol")
	require.Equal(m.t, joined.MemberID == joined.Leader, len(joined.Members) > 0)

	var seats []string
	for _, other := range joined.Members {
		seats = append(seats, seat(other.Identity))
	}
	if known.seats == nil {
		known.seats = seats
	} else if seats != nil {
		require.Equal(m.t, known.seats, seats, "a generation has one set of members")
	}
}

// sendSync makes an offer whether or not the client leads. Each assignment names its
// generation, its seat and the offer.
func (m *model) sendSync(c *client) *Synced {
	m.nextOffer++
	caller, assignments, result := c.caller(), map[string][]byte{}, new(Synced)
	for _, other := range m.describe(billing).Members {
		assignments[other.ID] = fmt.Appendf(nil, "%d %s %d", caller.Generation, seat(other.Identity), m.nextOffer)
	}
	m.Sync(Sync{Caller: caller, Assignments: assignments}, track(m, func(synced Synced) {
		if *result = synced; synced.Err != nil {
			return
		}
		var generation Generation
		var owner, offer string
		_, err := fmt.Sscan(string(synced.Assignment), &generation, &owner, &offer)
		require.NoError(m.t, err)
		require.Equal(m.t, caller.Generation, generation)
		require.Equal(m.t, seat(caller.Member), owner)
		if known := m.generations[generation]; known.offer == "" {
			known.offer = offer
		}
		require.Equal(m.t, m.generations[generation].offer, offer, "a generation has one assignment")
	}))
	return result
}

func (m *model) sendCommit(caller Caller, key meta.Key) {
	m.nextOffset++
	offset, refused := m.nextOffset, false
	state := m.describe(billing)
	member := slices.ContainsFunc(state.Members, func(other Member) bool { return other.Identity == caller.Member })
	m.Commit(Commit{Caller: caller, Offsets: []Offset{{Key: key, Offset: offset}}}, track(m, func(err *kerr.Error) {
		if refused = err != nil; !refused {
			m.acknowledged[key] = offset
		}
	}))
	if refused {
		return
	}
	m.accepted[key] = offset
	if caller.Generation != NoGeneration || len(state.Members) > 0 {
		require.True(m.t, member && caller.Generation >= m.latest, "only a current member commits")
	}
}

func (m *model) sendFetch() {
	want := maps.Clone(m.accepted)
	m.Fetch(billing, func(offsets Offsets, err *kerr.Error) {
		require.Nil(m.t, err)
		got := map[meta.Key]meta.Offset{}
		for o := range offsets.All() {
			got[o.Key] = o.Offset
		}
		require.Equal(m.t, want, got, "a fetch sees every commit that was accepted before it")
		require.Equal(m.t, m.acknowledged, got, "a fetch sees only what is synced")
	})
}

func (m *model) crash() {
	m.restart()
	m.disk.held = true
	m.accepted, m.unanswered = maps.Clone(m.acknowledged), 0
}

// checkBooks counts again what the coordinator keeps running totals of.
func (m *model) checkBooks() {
	for _, g := range m.groups() {
		var bytes int64
		for _, member := range g.classic.members.list {
			bytes += member.bytes()
		}
		require.Equal(m.t, bytes, g.classic.members.bytes)
		require.Len(m.t, g.classic.members.where(func(m *member) bool { return m.joined != nil }), g.classic.joining)
		charged := g.charged
		g.account()
		require.Equal(m.t, g.charged, charged)
	}
}

// calm has well-behaved clients reach a stable group from wherever things stand, and then
// everything wind down.
func (m *model) calm() {
	m.disk.release()
	m.clients = m.clients[:len(m.clients)-1] // two with one instance would fence each other for ever
	for _, c := range m.clients {
		c.request.Protocols = offering("range", "sticky")
	}
	for round := 0; !m.settle(); round++ {
		require.Less(m.t, round, 60, "the group becomes stable")
	}
	m.sendFetch()
	m.world.RunFor(newcomerTimeout)
	require.Zero(m.t, m.unanswered)
	m.requireState(Empty, 0)
	require.Nil(m.t, m.delete(billing).wait())
	require.Equal(m.t, memory{limit: m.limits.MemoryBytes}, m.memory)
}

func (m *model) settle() (stable bool) {
	stable = true
	for _, c := range m.clients {
		if c.heartbeat() != nil {
			m.sendJoin(c)
		}
	}
	m.world.RunFor(time.Second)
	var results []*Synced
	for _, c := range m.clients {
		results = append(results, m.sendSync(c))
	}
	m.world.RunFor(time.Second)
	for _, result := range results {
		stable = stable && result.Assignment != nil
	}
	return stable && len(m.describe(billing).Members) == len(m.clients)
}

func newModel(t *rapid.T) *model {
	m := &model{
		rig: newRig(t), generations: map[Generation]*generation{},
		accepted: map[meta.Key]meta.Offset{}, acknowledged: map[meta.Key]meta.Offset{},
	}
	m.disk.held = true
	m.clients = []*client{m.client("ann"), m.client("bob"), m.static("cat"), m.static("dan"), m.static("dan")}
	for _, c := range m.clients {
		c.request.TakesID, c.request.SkipsAssignment = rapid.Bool().Draw(t, "takes id"), rapid.Bool().Draw(t, "skips")
		c.request.RebalanceTimeout = rapid.SampledFrom([]time.Duration{sessionTimeout / 2, 2 * sessionTimeout}).Draw(t, "timeout")
	}
	return m
}

func (m *model) actions() map[string]func(*rapid.T) {
	pick := func(t *rapid.T) *client { return m.clients[rapid.IntRange(0, len(m.clients)-1).Draw(t, "client")] }
	key := func(t *rapid.T) meta.Key { return m.key("orders", meta.Index(rapid.IntRange(0, 3).Draw(t, "index"))) }
	waits := rapid.SampledFrom([]time.Duration{gatherDelay / 2, gatherDelay, time.Second, sessionTimeout / 2, sessionTimeout})
	offers := rapid.SampledFrom([][]string{{"range"}, {"range", "sticky"}, {"sticky", "range"}, {"sticky"}})
	return map[string]func(*rapid.T){
		"":               func(*rapid.T) { m.checkBooks() },
		"join":           func(t *rapid.T) { m.sendJoin(pick(t)) },
		"sync":           func(t *rapid.T) { m.sendSync(pick(t)) },
		"heartbeat":      func(t *rapid.T) { _ = pick(t).heartbeat() },
		"leave":          func(t *rapid.T) { _, _ = m.Leave(billing, []Identity{pick(t).request.Member}) },
		"reconfigure":    func(t *rapid.T) { pick(t).request.Protocols = offering(offers.Draw(t, "protocols")...) },
		"restart client": func(t *rapid.T) { pick(t).request.Member.ID = "" },
		"commit":         func(t *rapid.T) { m.sendCommit(pick(t).caller(), key(t)) },
		"reset":          func(t *rapid.T) { m.sendCommit(outsider(billing), key(t)) },
		"fetch":          func(*rapid.T) { m.sendFetch() },
		"wait":           func(t *rapid.T) { m.world.RunFor(waits.Draw(t, "time")) },
		"sync a record":  func(*rapid.T) { m.disk.syncOne() },
		"snapshot":       func(*rapid.T) { m.compact() },
		"crash":          func(*rapid.T) { m.crash() },
		"behave": func(*rapid.T) {
			m.disk.release()
			m.settle()
			m.disk.held = true
		},
	}
}

func TestClientsAreToldOneStoryWhateverHappens(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		t.Repeat(m.actions())
		m.calm()
	})
}
