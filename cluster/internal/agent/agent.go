// Package agent is a node's side of the masters: its copy of the state, its heartbeats and its lease.
//
// The active master sends it the log, which it applies itself. So it learns the result of its own
// commands from its own copy, whichever master took them.
package agent

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/bucket"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	beatPeriod = 500 * time.Millisecond
	// While it looks for the active master, it asks the next one after each searchPeriod.
	searchPeriod = 150 * time.Millisecond
	// answerMax is how long the active master may be silent before another is looked for.
	answerMax = 900 * time.Millisecond
)

var (
	markSearch  = cover.New("agent: looks for another master")
	markAdopted = cover.New("agent: takes a whole state in place of changes")
)

// Config describes a node to the masters.
type Config struct {
	Link *link.Link
	// Join is who the node is, without a session.
	Join meta.Join
	// Masters are the nodes to ask until the state names them. Alone means that there is only this one.
	Masters []meta.NodeID
	Alone   bool
	Lease   time.Duration
	// Directories gives the load and health for a heartbeat.
	Directories func() []link.Directory
	// Fenced is called when the node must take no more writes, for good.
	Fenced func(error)
}

// Agent is one process's session with the masters.
type Agent struct {
	env    env.Env
	config Config

	state       *meta.State
	applied     uint64
	subscribers []func(meta.TopicID)
	joined      bool
	ready       bool
	changed     bell.Bell
	// err is why no command will be taken any more, and fence why the bucket is not the cluster's.
	err, fence error

	// target is the master that is asked, and leader the same once it has answered as the active one.
	target, leader meta.NodeID
	// hinted is where a master has said that the active one is.
	hinted           string
	path             *link.Path
	asked, answered  env.Instant
	beatAt, leaseEnd env.Instant
	again            bool

	proposals
	secured  uint64
	securing []securing
}

var (
	_ meta.Master = (*Agent)(nil)
	_ meta.Vault  = (*Agent)(nil)
)

type securing struct {
	index uint64
	done  func(error)
}

// New returns an agent that needs Join.
func New(e env.Env, config Config) *Agent {
	config.Join.Proposer = e.Rand.Uint64() | 1
	return &Agent{env: e, config: config, state: meta.NewState(), target: config.Masters[0], answered: e.Clock.Now()}
}

// State is part of meta.Master.
func (a *Agent) State() *meta.State { return a.state }

// Subscribe is part of meta.Master.
func (a *Agent) Subscribe(changed func(meta.TopicID)) { a.subscribers = append(a.subscribers, changed) }

// Leader is the active master, or zero while none answers.
func (a *Agent) Leader() meta.NodeID { return a.leader }

// Err is why the node can change nothing any more, or nil.
func (a *Agent) Err() error { return a.err }

// AddressOf gives where a master has said that the active one is, if that is the node.
func (a *Agent) AddressOf(node meta.NodeID) string {
	if node == a.target {
		return a.hinted
	}
	return ""
}

// Lapsed is how long ago the lease ended. It is negative while that holds.
func (a *Agent) Lapsed() time.Duration {
	if !a.state.Clustered() {
		return -1
	}
	return a.env.Clock.Now().Sub(a.leaseEnd)
}

// Join returns once the masters have taken this process for the node, however long that takes.
func (a *Agent) Join(t *env.Task) error {
	if a.beat(); !a.config.Alone {
		a.env.Clock.After(searchPeriod, a.tick)
	}
	return a.Await(t, "the masters", func() bool { return a.joined })
}

// Await waits until the state shows something, and says now and then what it waits for.
func (a *Agent) Await(t *env.Task, what string, holds func() bool) error {
	const warnPeriod = 5 * time.Second
	for warnAt := a.env.Clock.Now().Add(warnPeriod); a.err == nil && !holds(); {
		if a.changed.WaitUpTo(t, a.env.Clock, warnPeriod); a.env.Clock.Now() >= warnAt {
			warnAt = a.env.Clock.Now().Add(6 * warnPeriod)
			a.env.Log.Warn("waiting for "+what, "active_master", a.leader)
		}
	}
	return a.err
}

// Ready tells the masters that the node has recovered its disks.
func (a *Agent) Ready() { a.ready = true }

// Stop fails the commands that wait.
func (a *Agent) Stop() { a.fail(fmt.Errorf("%w: the node is stopping", meta.ErrUnavailable)) }

// Secure is part of meta.Vault.
func (a *Agent) Secure(done func(error)) {
	if a.fence != nil || a.secured >= a.applied {
		a.env.Clock.After(0, func() { done(a.fence) })
		return
	}
	if a.err != nil {
		a.env.Clock.After(0, func() { done(unavailable(a.err)) })
		return
	}
	a.securing = append(a.securing, securing{a.applied, done})
	a.flushSoon()
}

func (a *Agent) tick() {
	if a.err != nil {
		return
	}
	now := a.env.Clock.Now()
	silent := a.path.Closed() || a.asked > a.answered && now.Sub(a.asked) > answerMax
	switch {
	case silent || a.leader == 0 && a.asked <= a.answered:
		markSearch.Hit()
		a.turnTo(a.nextMaster(), "")
	case now >= a.beatAt || a.isStalled(now):
		a.beat()
	}
	a.expire(now)
	a.env.Clock.After(searchPeriod, a.tick)
}

func (a *Agent) nextMaster() meta.NodeID {
	masters := slices.Clone(a.config.Masters)
	for _, node := range a.state.Brokers {
		if node.Voter {
			masters = append(masters, node.ID)
		}
	}
	slices.Sort(masters)
	at, _ := slices.BinarySearch(masters, a.target+1)
	return masters[at%len(masters)]
}

func (a *Agent) turnTo(node meta.NodeID, address string) {
	a.target, a.leader, a.hinted, a.path, a.asked = node, 0, address, nil, a.answered
	a.beat()
}

// beat also carries the commands that the master has yet to be sent.
func (a *Agent) beat() {
	now := a.env.Clock.Now()
	if path := a.config.Link.To(a.target); path != a.path {
		a.path, a.sent, a.again = path, 0, a.again || a.leader != 0
	}
	beat := &link.Beat{Join: a.config.Join, Sent: now, Applied: a.applied, Again: a.again, Ready: a.ready}
	if a.ready && !a.config.Alone {
		beat.Directories = a.config.Directories()
	}
	if len(a.securing) > 0 {
		beat.Secure = a.securing[len(a.securing)-1].index
	}
	if a.again, a.beatAt = false, now.Add(beatPeriod-searchPeriod/2); a.asked <= a.answered {
		a.asked = max(now, a.answered+1)
	}
	a.path.Send(&link.Message{Beat: beat, Blobs: a.unsent(now)})
}

// Handle takes a master's message.
func (a *Agent) Handle(message *link.Message) {
	u := message.Update
	switch {
	case a.err != nil:
	case u.Refused != "":
		a.expel(fmt.Errorf("node %d cannot join: %s", a.config.Join.Node, u.Refused))
	case u.Failed != "" && message.Path.IsSelf():
		a.fail(fmt.Errorf("%w: %s", meta.ErrUnavailable, u.Failed))
	case u.Failed != "" || message.From != a.target && u.Leader != message.From:
	case u.Leader == message.From:
		a.follow(message)
	case u.Leader != 0 && a.env.Clock.Now() >= a.answered.Add(searchPeriod/2):
		a.answered = max(a.asked, a.env.Clock.Now())
		a.turnTo(u.Leader, u.Peer)
	default:
		a.answered, a.leader = max(a.asked, a.env.Clock.Now()), 0
	}
}

func (a *Agent) follow(message *link.Message) {
	u := message.Update
	if u.Index < a.applied {
		return
	}
	if message.From != a.target {
		a.target, a.hinted, a.path = message.From, "", a.config.Link.To(message.From)
	}
	if a.answered = max(a.asked, a.env.Clock.Now()); a.leader != message.From {
		a.leader, a.sent = message.From, 0
	}
	if err := a.catchUp(u, message.Blobs); err != nil {
		a.expel(err)
	}
	if a.err != nil {
		return
	}
	if a.applied < u.Index {
		a.again = true
		a.flushSoon()
		return
	}
	if u.Leased != 0 {
		a.leaseEnd = max(a.leaseEnd, u.Leased.Add(a.config.Lease))
	}
	a.noteSession()
	a.noteSecured(u)
	if a.sent < len(a.queue) {
		a.flushSoon()
	}
	a.changed.Ring(a.env.Clock)
}

func (a *Agent) catchUp(u *link.Update, blobs [][]byte) error {
	if u.Snapshot && u.Index > a.applied && len(blobs) == 1 {
		later, err := meta.DecodeState(blobs[0])
		if err != nil {
			return err
		}
		if a.applied > 0 {
			markAdopted.Hit()
		}
		a.applied = u.Index
		changed := a.state.Adopt(later)
		if a.noteSession(); a.err == nil {
			a.tell(changed)
			a.forgetTaken()
		}
	}
	for i := 0; !u.Snapshot && i < len(blobs) && a.err == nil; i++ {
		if u.From+uint64(i) != a.applied {
			continue
		}
		if a.applied++; len(blobs[i]) == 0 {
			continue
		}
		command, err := meta.DecodeCommand(blobs[i])
		if err != nil {
			return err
		}
		result, err := a.state.Apply(command)
		a.tell(result.Changed)
		if command.Proposer == a.config.Join.Proposer && command.Number != 0 && !errors.Is(err, meta.ErrOutOfTurn) {
			a.settle(result, err)
		}
	}
	return nil
}

func (a *Agent) tell(changed []meta.TopicID) {
	for _, id := range changed {
		for _, subscriber := range a.subscribers {
			subscriber(id)
		}
	}
}

// noteSession asks for the session after the last one known, so that the request of a process
// that has since died can never take the place of a live one.
func (a *Agent) noteSession() {
	join, boot := &a.config.Join, int64(1)
	node := a.state.Broker(join.Node)
	if node != nil {
		boot = node.Boot + 1
	}
	switch mine := node != nil && node.Proposer == join.Proposer; {
	case mine && node.Presence == meta.Removed:
		a.expel(fmt.Errorf("node %d has been removed from the cluster", join.Node))
	case mine && !a.joined:
		a.joined = true
		a.flushSoon()
	case !mine && a.joined:
		a.expel(fmt.Errorf("another process has joined as node %d: two must not share an id or a data directory", join.Node))
	case !mine && join.Boot != boot:
		join.Boot = boot
		a.flushSoon()
	}
}

func (a *Agent) noteSecured(u *link.Update) {
	if a.secured = max(a.secured, u.Secured); u.Fenced != "" && a.fence == nil {
		a.fence = fenced(u.Fenced)
		if !a.joined {
			a.fail(a.fence)
		}
		a.config.Fenced(a.fence)
	}
	for len(a.securing) > 0 && (a.fence != nil || a.securing[0].index <= a.secured) {
		next := a.securing[0]
		a.securing = a.securing[1:]
		next.done(a.fence)
	}
}

// fenced is the master's words for why the bucket is unfit.
type fenced string

func (f fenced) Error() string { return string(f) }
func (fenced) Unwrap() error   { return bucket.ErrUnfit }

// expel ends the node's part in the cluster.
func (a *Agent) expel(cause error) {
	if a.joined && a.err == nil {
		a.env.Log.Error("this node is no longer part of its cluster, and takes no more writes", "cause", cause)
		a.config.Fenced(cause)
	}
	a.fail(cause)
}
