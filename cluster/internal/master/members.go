package master

import (
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

// caughtUp is how many entries a new master may lack when it is given its vote.
const caughtUp = 64

var markReplaced = cover.New("master: a member is removed")

// adjustMembers takes one step towards the masters that the state names. A new one first follows
// without a vote, and no step is taken that would leave the running ones without a majority.
func (l *leader) adjustMembers() {
	voters, learners := l.members.GetVoters(), l.members.GetLearners()
	var homes []meta.Home
	running := 0
	for _, id := range voters {
		if homes = append(homes, meta.Home(id)); l.answers(meta.Home(id)) {
			running++
		}
	}
	if slices.ContainsFunc(l.state.Brokers, func(node *meta.Broker) bool { return node.Voter != slices.Contains(homes, node.Home) }) {
		l.Propose(meta.Command{Voters: homes})
	}
	for _, id := range slices.Concat(learners, voters) {
		home := meta.Home(id)
		node, left := l.state.Broker(home.Node()), running
		if l.answers(home) {
			left--
		}
		switch {
		case node == nil || node.Home == home && node.WantsVote():
		case home == l.home:
			_ = l.Transfer(0) // The next leader removes this one, once there can be another.
		case slices.Contains(learners, id) || 2*left > len(voters)-1:
			markReplaced.Hit()
			l.changeMember(raftpb.ConfChangeRemoveNode, id)
			return
		}
	}
	for _, node := range l.state.Brokers {
		switch id := uint64(node.Home); {
		case !node.WantsVote() || !node.Alive() || slices.Contains(voters, id):
		case !slices.Contains(learners, id):
			l.changeMember(raftpb.ConfChangeAddLearnerNode, id)
			return
		case l.answers(node.Home) && l.raft.Status().Progress[id].Match+caughtUp >= l.Applied() && l.raft.Status().Progress[id].Match > 0:
			l.changeMember(raftpb.ConfChangeAddNode, id)
			return
		}
	}
}

func (l *leader) answers(home meta.Home) bool {
	at, heard := l.peers[home]
	return home == l.home || heard && l.env.Clock.Now().Sub(at) < forgetAfter
}

func (l *leader) changeMember(kind raftpb.ConfChangeType, id uint64) {
	l.env.Log.Info("changing the masters", "node", meta.Home(id).Node(), "change", kind.String())
	_ = l.raft.ProposeConfChange(&raftpb.ConfChange{Type: &kind, NodeId: &id}) // The next look tries again.
	l.watchAt = l.env.Clock.Now().Add(2 * tickPeriod)
}
