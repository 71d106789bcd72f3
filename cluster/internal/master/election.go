package master

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	tickPeriod = 100 * time.Millisecond
	// A leader that has not heard from a majority for quorumTicks steps down.
	quorumTicks = 10
	// A follower forgets a silent leader after forgetAfter, and stands itself up to campaignSpread later.
	forgetAfter    = 800 * time.Millisecond
	campaignSpread = 600 * time.Millisecond
	snapshotPause  = 2 * time.Second
)

var errNotLeader = errors.New("this master is not the active one")

var markCampaign = cover.New("master: stands for election among others")

// election is the part of a Master that keeps time for raft. Raft draws its own election timeout
// from a source that cannot be seeded, so only a leader is ever ticked.
type election struct {
	ticking             bool
	heardAt, campaignAt env.Instant
	backPaths           paths
}

// paths has the way back to each node, for a new member that does not know the addresses yet.
type paths map[meta.NodeID]*link.Path

func (p *paths) note(node meta.NodeID, path *link.Path) {
	if *p == nil {
		*p = paths{}
	}
	(*p)[node] = path
}

func (m *Master) startTimer() {
	switch {
	case m.ticking:
	case m.IsAlone() && m.link.Address() == "":
		if m.raft.BasicStatus().RaftState != raft.StateLeader {
			_ = m.raft.Campaign() // A lone voter cannot lose.
		}
	default:
		m.ticking = true
		if m.resetTimer(); m.IsAlone() {
			m.campaignAt = 0
		}
		m.env.Clock.After(0, m.tick)
	}
}

func (m *Master) resetTimer() {
	m.heardAt = m.env.Clock.Now()
	m.campaignAt = m.heardAt.Add(forgetAfter + tickPeriod + time.Duration(m.env.Rand.Uint64()%uint64(campaignSpread)))
}

func (m *Master) noteContact(in *raftpb.Message) {
	status := m.raft.BasicStatus()
	fromLeader := status.Lead == in.GetFrom() && status.GetTerm() == in.GetTerm()
	if fromLeader || in.GetType() == raftpb.MsgVote && status.GetVote() == in.GetFrom() {
		m.resetTimer()
	}
	if m.leader != nil {
		m.leader.peers[meta.Home(in.GetFrom())] = m.env.Clock.Now()
	}
}

func (m *Master) tick() {
	if m.err != nil {
		return
	}
	now, status := m.env.Clock.Now(), m.raft.BasicStatus()
	switch {
	case status.RaftState == raft.StateLeader:
		if m.raft.Tick(); m.leader != nil {
			m.leader.tick()
		}
		m.resetTimer()
	case now >= m.campaignAt && slices.Contains(m.members.GetVoters(), uint64(m.home)):
		if !m.IsAlone() {
			markCampaign.Hit()
		}
		_ = m.raft.Campaign() // If it cannot yet, the timer comes round again.
		m.resetTimer()
	case now.Sub(m.heardAt) >= forgetAfter && status.Lead != raft.None:
		_ = m.raft.ForgetLeader() // It only stops this node from refusing others' votes.
	}
	m.schedule()
	m.env.Clock.After(tickPeriod, m.tick)
}

// Transfer begins to hand the lead to a node, or with zero to whichever is furthest along.
func (m *Master) Transfer(to meta.NodeID) error {
	if m.leader == nil {
		return errNotLeader
	}
	var best meta.Home
	var furthest uint64
	for _, voter := range m.members.GetVoters() {
		home, match := meta.Home(voter), m.raft.Status().Progress[voter].Match
		if home != m.home && m.leader.answers(home) && m.state.Broker(home.Node()).WantsVote() && (to == home.Node() || to == 0 && match >= furthest) {
			best, furthest = home, match
		}
	}
	switch {
	case to == m.node:
		return nil
	case best == 0 && to == 0:
		return fmt.Errorf("%w: no other master is running", meta.ErrNotNow)
	case best == 0:
		return fmt.Errorf("%w: node %d is not a running master", meta.ErrNotNow, to)
	}
	m.raft.TransferLeader(uint64(best))
	m.schedule()
	return nil
}

// Resign hands the lead over before a stop, so that the others need not wait out a silence.
func (m *Master) Resign(t *env.Task) {
	deadline := m.env.Clock.Now().Add(forgetAfter)
	if m.Transfer(0) != nil {
		return
	}
	for m.leader != nil && m.env.Clock.Now() < deadline {
		m.changed.WaitUpTo(t, m.env.Clock, tickPeriod)
	}
}
