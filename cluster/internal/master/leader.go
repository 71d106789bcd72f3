package master

import (
	"errors"
	"slices"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/cluster/internal/vault"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markWholeState = cover.New("master: a node is too far behind for changes")

// leader is the work of the active master, for one term.
type leader struct {
	*Master
	term    uint64
	since   env.Instant
	stopped bool

	// followers is each process that has sent a heartbeat, whether or not it has been let in.
	followers []*follower
	byProcess map[uint64]*follower
	// urgent means that every node should hear of a change now. Others go with the heartbeats.
	urgent bool
	// encoded is the state at encodedAt, kept for a moment in case many nodes need it.
	encoded   []byte
	encodedAt uint64

	vault *vault.Vault
	// checked means that the first look at the bucket is over, with tierErr as its outcome.
	checked           bool
	tierErr, fence    error
	securing, secured uint64

	watch
	leases
}

type follower struct {
	path  *link.Path
	beat  link.Beat
	first env.Instant
	heard env.Instant
	// sent is how far it has been sent the log, and leased its last heartbeat that earned a lease.
	sent   uint64
	leased env.Instant
	// due means that it waits for an answer.
	due    bool
	joinAt env.Instant
}

func newLeader(m *Master, term uint64) *leader {
	return &leader{Master: m, term: term, since: m.env.Clock.Now(), byProcess: map[uint64]*follower{}, watch: newWatch(),
		leases: leases{doubts: map[meta.NodeID]int{}}}
}

func (l *leader) start() {
	if !l.IsAlone() {
		l.env.Log.Info("this master is now the active one", "term", l.term)
		l.poll()
	}
	if l.tier == nil {
		l.checked = true
		return
	}
	config := *l.tier
	config.Fenced = func(cause error) {
		l.fence, l.urgent = cause, true
		l.publish()
	}
	l.vault = vault.New(l.env, l, config)
	l.env.Tasks.Go(func(t *env.Task) {
		l.tierErr = l.vault.Start(t)
		l.checked = true
		l.changed.Ring(l.env.Clock)
	})
}

func (l *leader) stop() {
	if l.stopped = true; l.vault != nil {
		l.vault.Stop()
	}
	for _, f := range l.followers {
		f.path.Send(&link.Message{Update: new(link.Update)})
	}
}

// Applied is part of vault.Log.
func (l *leader) Applied() uint64 { return l.Master.applied }

// Propose is for the masters' own commands, which are repeated until the state shows them.
func (l *leader) Propose(command meta.Command) { l.proposeOwn(command) }

func (l *leader) proposeOwn(command meta.Command) (taken bool) {
	command.Time = meta.TimestampOf(l.env.Clock.Wall())
	return l.propose(command.Encode())
}

// propose reports whether the command is in the log. If it is not, its proposer tries again.
func (l *leader) propose(command []byte) (taken bool) {
	if l.stopped {
		return false
	}
	l.schedule()
	return l.raft.Propose(command) == nil
}

func (l *leader) applied(data []byte, command meta.Command, result meta.Result, err error) {
	if l.vault != nil && !errors.Is(err, meta.ErrOutOfTurn) {
		l.vault.Applied(data)
	}
	if f := l.byProcess[command.Proposer]; f != nil {
		f.due = true
	}
	if o := command.Observed; o != nil && o.Presence == meta.Offline && l.doubts[o.Node] > 0 {
		l.doubts[o.Node]--
	}
	l.urgent = l.urgent || command.Attach || command.FlowReport != nil || len(result.Changed) > 0
}

func (l *leader) heard(message *link.Message) {
	beat, now := message.Beat, l.env.Clock.Now()
	f := l.byProcess[beat.Join.Proposer]
	if f == nil {
		f = &follower{first: now}
		l.byProcess[beat.Join.Proposer], l.followers = f, append(l.followers, f)
	}
	if f.path != message.Path || beat.Again {
		f.path, f.sent = message.Path, beat.Applied
	}
	f.beat, f.heard, f.due = *beat, now, len(message.Blobs) == 0
	if node := l.state.Broker(beat.Join.Node); node != nil && node.Proposer == beat.Join.Proposer {
		l.serve(f, node, message.Blobs)
	} else if refusal := l.admit(f, node); refusal != nil {
		f.path.Send(&link.Message{Update: &link.Update{Refused: refusal.Error()}})
		return
	}
	l.update(f)
}

// admit proposes that a process join, or says why it never can.
func (l *leader) admit(f *follower, known *meta.Broker) error {
	join, now := f.beat.Join, l.env.Clock.Now()
	if join.Boot == 0 || !f.path.IsSelf() && !l.state.Catalog.Remote {
		return nil
	}
	switch err := l.state.CheckJoin(join); {
	case errors.Is(err, meta.ErrStale):
	case err != nil && known.Home != join.Home && known.Alive() && l.lastHeard(known) <= f.first.Add(beatGrace):
		// The other may be this very node, from before it lost its disk. Its silence will tell.
	case err != nil:
		return err
	case now >= f.joinAt:
		f.joinAt = now.Add(repeatPause)
		l.Propose(meta.Command{Join: &join, Proposer: join.Proposer})
	}
	return nil
}

func (l *leader) serve(f *follower, node *meta.Broker, commands [][]byte) {
	for _, command := range commands {
		l.propose(command)
	}
	if l.revive(f, node); l.mayLease(node) {
		f.leased = f.beat.Sent
	}
	if f.beat.Secure <= max(l.securing, l.secured) || l.vault == nil {
		return
	}
	index := l.Applied()
	l.securing = index
	l.vault.Secure(func(err error) {
		if err != nil {
			return
		}
		before := l.secured
		l.secured = index
		for _, f := range l.followers {
			f.due = f.due || f.beat.Secure > before
		}
		l.publish()
	})
}

// publish answers the nodes that wait.
func (l *leader) publish() {
	for _, f := range l.followers {
		if f.due = f.due || l.urgent; f.due || f.path.IsSelf() && f.sent < l.Applied() {
			f.due = true
			l.update(f)
		}
	}
	l.urgent = false
}

func (l *leader) update(f *follower) {
	if !f.due || l.stopped || f.path.Closed() {
		return
	}
	update := &link.Update{Leader: l.node, From: f.sent, Index: l.Applied(), Leased: f.leased, Secured: l.secured}
	if l.fence != nil {
		update.Fenced = l.fence.Error()
	}
	if f.sent > l.Applied() {
		return // A later leader has told it more than this one knows.
	}
	blobs, known := l.recent.after(f.sent)
	if !known {
		if f.sent > 0 {
			markWholeState.Hit()
		}
		update.Snapshot, update.Index, blobs = true, l.wholeState(), [][]byte{l.encoded}
	}
	f.path.Send(&link.Message{Update: update, Blobs: blobs})
	f.sent, f.due = update.Index, update.Index < l.Applied()
	if !l.ticking {
		l.encoded = nil
	}
	l.update(f)
}

// wholeState encodes the state, unless a recent copy and the changes since will do.
func (l *leader) wholeState() (index uint64) {
	if _, known := l.recent.after(l.encodedAt); l.encoded == nil || !known {
		l.encoded, l.encodedAt = l.state.Encode(), l.Applied()
	}
	return l.encodedAt
}

func (l *leader) forgetSilent(now env.Instant) {
	l.encoded = nil
	l.followers = slices.DeleteFunc(l.followers, func(f *follower) bool {
		silent := now.Sub(f.heard) > 2*deadAfter
		if silent {
			delete(l.byProcess, f.beat.Join.Proposer)
		}
		return silent
	})
}
