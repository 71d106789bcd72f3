package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster/internal/link"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/internal/wait"
)

// Why a change to the cluster is refused.
var (
	ErrUnknownNode = meta.ErrUnknownNode
	// ErrNotNow means that a node is not in a state that allows it.
	ErrNotNow = meta.ErrNotNow
	// ErrLastCopy means that it would lose something, and was not forced.
	ErrLastCopy = meta.ErrLastCopy
	// ErrUnavailable means that no master has answered. The change may yet be made.
	ErrUnavailable = meta.ErrUnavailable
	ErrInvalid     = errors.New("invalid")
)

// A transfer or a death that is under way shows within these.
const transferMax, deathMax = 3 * time.Second, 8 * time.Second

// Any node takes the calls below, and passes them on to the active master.

func (n *Node) change(done func(error), work func(*env.Task) error) {
	n.env.Tasks.Go(func(t *env.Task) { done(work(t)) })
}

func (n *Node) propose(t *env.Task, command meta.Command) error {
	_, err := meta.Propose(t, n.agent, command)
	return err
}

func (n *Node) awaitState(t *env.Task, limit time.Duration, holds func() bool) bool {
	const poll = 20 * time.Millisecond
	return wait.Until(t, n.env.Clock, n.env.Clock.Now().Add(limit), poll, holds)
}

// SetState makes a broker "online", "read-only", "write-only" or "draining". One that drains gives
// its partitions and groups to the others, until it is set to something else.
func (n *Node) SetState(node core.NodeID, state string, done func(error)) {
	n.change(done, func(t *env.Task) error {
		mode, known := map[string]meta.Mode{"online": meta.Online, "read-only": meta.ReadOnly, "write-only": meta.WriteOnly, "draining": meta.Draining}[state]
		if !known {
			return fmt.Errorf("%w: %q is not a state that can be set: choose online, read-only, write-only or draining", ErrInvalid, state)
		}
		return n.propose(t, meta.Command{SetMode: &meta.SetMode{Node: node, Mode: mode}})
	})
}

// Tune overrides flags of one broker, or with node zero of all: "flush", "max-exposed" and
// "tier-interval". The cluster also has "fence-share". An empty value removes the override.
func (n *Node) Tune(node core.NodeID, settings map[string]string, done func(error)) {
	n.change(done, func(t *env.Task) error {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			if err := n.checkSetting(node, name, settings[name]); err != nil {
				return fmt.Errorf("%w: %s: %w", ErrInvalid, name, err)
			}
		}
		return n.propose(t, meta.Command{Tune: &meta.Tune{Node: node, Set: settings}})
	})
}

func (n *Node) checkSetting(node core.NodeID, name, value string) (err error) {
	trial := n.config.Config
	switch {
	case name == meta.FlushSetting && value != "":
		trial.Flush = value
	case name == meta.MaxExposedSetting:
		trial.MaxExposed, err = trial.MaxExposed.With(value)
	case name == meta.TierIntervalSetting && value != "":
		trial.TierInterval, err = units.ParseDuration(value)
	case name == meta.FenceShareSetting && node != 0:
		err = errors.New("it is a setting of the whole cluster")
	case name == meta.FenceShareSetting && value != "":
		if share, malformed := strconv.ParseFloat(value, 64); malformed != nil || !(share >= 0 && share <= 1) {
			err = fmt.Errorf("%q is not a share from 0 to 1", value)
		}
	case !slices.Contains([]string{meta.FlushSetting, meta.TierIntervalSetting, meta.FenceShareSetting}, name):
		err = errors.New("the settings are flush, max-exposed, tier-interval and fence-share")
	}
	if err != nil {
		return err
	}
	return trial.Check()
}

// Failure names a broker that is lost, or one of its data directories.
type Failure struct {
	Node core.NodeID
	// Directory is its path on that broker or its id, or empty for all of them.
	Directory string
}

// AtRisk is a partition that would reopen without what the tier lacks.
type AtRisk struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// FirstOffset is the first that the tier lacks, and Since when the last that it has arrived.
	FirstOffset int64     `json:"first_offset"`
	Since       time.Time `json:"since"`
	// NoRoom means that no other directory can take it, so it stays unserved until one can.
	NoRoom bool `json:"no_room"`
}

// Fail declares a broker or a directory lost, and gives the partitions that reopen elsewhere. With
// dryRun it only gives them. It waits a moment for a broker that has just died to be found silent.
func (n *Node) Fail(failure Failure, dryRun bool, done func([]AtRisk, error)) {
	risks := []AtRisk{}
	n.change(func(err error) { done(risks, err) }, func(t *env.Task) error {
		state, fail := n.agent.State(), meta.Fail{Node: failure.Node}
		for _, store := range state.Stores {
			if store.Node == fail.Node && store.Shared() && failure.Directory != "" && (failure.Directory == store.Name || failure.Directory == directoryID(store)) {
				// A new disk may be mounted where the lost one was.
				if earlier := state.Store(fail.Directory); earlier == nil || !earlier.Absent || state.PartitionsIn(earlier.ID) == 0 {
					fail.Directory = store.ID
				}
			}
		}
		if failure.Directory != "" && fail.Directory == 0 {
			return fmt.Errorf("%w: broker %d has none at %q", core.ErrUnknownDirectory, fail.Node, failure.Directory)
		}
		n.awaitState(t, deathMax, func() bool { return !errors.Is(state.CheckFail(fail), ErrNotNow) })
		if err := state.CheckFail(fail); err != nil {
			return err
		}
		noRoom := !state.HasRoomAfter(fail)
		for _, topic := range state.Topics {
			for at, p := range topic.Partitions {
				if fail.Holds(state.Store(p.Store)) {
					risks = append(risks, AtRisk{topic.Name, int32(at), int64(max(p.Tier.End, p.Start)), max(p.Tier.Arrived, topic.Created).Time(), noRoom})
				}
			}
		}
		if dryRun {
			return nil
		}
		return n.propose(t, meta.Command{Fail: &fail})
	})
}

// Remove takes a node that has stopped out of the cluster. Without force it must hold nothing.
func (n *Node) Remove(node core.NodeID, force bool, done func(error)) {
	n.change(done, func(t *env.Task) error {
		n.awaitState(t, deathMax, func() bool { return !n.agent.State().Broker(node).Alive() })
		if err := n.propose(t, meta.Command{Remove: &meta.Remove{Node: node, Force: force}}); err != nil {
			return err
		}
		// The removal stands even if the masters have yet to drop its vote.
		n.awaitState(t, transferMax, func() bool { return !n.agent.State().Broker(node).Voter })
		return nil
	})
}

// RemoveMaster takes a node's vote away, and leaves it its other roles.
func (n *Node) RemoveMaster(node core.NodeID, done func(error)) {
	n.change(done, func(t *env.Task) error {
		if err := n.propose(t, meta.Command{Remove: &meta.Remove{Node: node, MasterOnly: true}}); err != nil {
			return err
		}
		if !n.awaitState(t, deathMax, func() bool { return !n.agent.State().Broker(node).Voter }) {
			return fmt.Errorf("%w: node %d keeps its vote until a majority of the other masters is running", ErrNotNow, node)
		}
		return nil
	})
}

// Move is one partition's way to another broker or data directory.
type Move struct {
	Topic     string      `json:"topic"`
	Partition int32       `json:"partition"`
	From      core.NodeID `json:"from"`
	To        core.NodeID `json:"to"`
}

// Rebalance begins the moves that even out the load, and gives them. With dryRun it only gives them.
func (n *Node) Rebalance(dryRun bool, done func([]Move, error)) {
	moves := []Move{}
	n.change(func(err error) { done(moves, err) }, func(t *env.Task) error {
		state := n.agent.State()
		plan := state.PlanRebalance()
		for _, a := range plan {
			moves = append(moves, Move{state.Topic(a.Key.Topic).Name, int32(a.Key.Index), state.Partition(a.Key).Node, state.Store(a.To).Node})
		}
		if dryRun || len(plan) == 0 {
			return nil
		}
		return n.propose(t, meta.Command{Assign: plan})
	})
}

// TransferMaster makes a master the active one, or with node zero any other that is running.
func (n *Node) TransferMaster(to core.NodeID, done func(error)) {
	n.change(done, func(t *env.Task) error {
		if !n.awaitState(t, transferMax, func() bool { return n.agent.Leader() != 0 }) {
			return meta.ErrNoMaster
		}
		from := n.agent.Leader()
		refusal, err := env.Await(t, func(done func([][]byte, error)) { n.call(from, &link.Message{Transfer: &to}, done) })
		switch {
		case err != nil:
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		case len(refusal) > 0:
			return fmt.Errorf("%w: %s", ErrNotNow, strings.TrimPrefix(string(refusal[0]), ErrNotNow.Error()+": "))
		}
		if !n.awaitState(t, transferMax, func() bool { now := n.agent.Leader(); return now != 0 && (now == to || to == 0 && now != from) }) {
			return fmt.Errorf("%w: the other master has not taken over: try again", ErrNotNow)
		}
		return nil
	})
}
