// Package core is the broker: a deterministic state machine over the drivers of package env.
//
// It runs on one logical thread, and the same events in the same order give the same bytes out.
// Package cluster joins it to a master. To run one, use package io/server.
package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/cold"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/journal"
	"github.com/sluice/sluice/core/internal/kafka"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/core/internal/tier"
	"github.com/sluice/sluice/core/internal/view"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// Broker owns partitions and groups, and serves them to Kafka clients.
type Broker struct {
	env    env.Env
	config Config
	self   meta.Broker
	// listeners begins with that of Config.Listen.
	listeners []env.Listener
	server    *kafka.Server

	master     Master
	registered bool
	partitions *partition.Set
	views      *view.Set
	groups     *group.Coordinator
	offsets    *journal.Journal
	tier       *tier.Tier
	cold       *cold.Cache
	probes     probes
}

// Master is a broker's view of the masters.
type Master interface {
	meta.Master
	// Lapsed is how long ago the broker's lease ended. It is negative while that holds.
	Lapsed() time.Duration
}

// NewBroker binds the broker's port, so that a busy one is known before any disk is touched.
// Clients that connect wait until Start has finished.
func NewBroker(e env.Env, config Config, guard *Guard) (*Broker, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	b := &Broker{env: e, config: config}
	b.server = kafka.NewServer(e, kafka.Config{Node: config.Node, Budget: memory.Split(config.MemoryBytes), Policies: config.Policies,
		Lapsed:           func() time.Duration { return b.master.Lapsed() },
		AutoCreateTopics: config.AutoCreateTopics, DefaultPartitions: config.DefaultPartitions, Authoriser: guard.judge, Guard: guard.judge})
	if err := b.listen(); err != nil {
		b.closeListeners()
		return nil, err
	}
	return b, nil
}

// Address is the host and port that the broker is bound to.
func (b *Broker) Address() string { return b.listeners[0].Address() }

// Start recovers the data directories, tells the master what was lost, and then serves. Home is
// the directory for the groups' offsets, and remote may be nil. Stop is due even after an error.
func (b *Broker) Start(t *env.Task, master Master, home env.Disk, disks []env.Disk, remote *Tier) error {
	budget := memory.Split(b.config.MemoryBytes)
	b.master = master
	b.groups = group.New(b.env, master, b.config.Node, group.Limits{MemoryBytes: budget.Groups, Session: b.config.GroupSession})
	b.groups.UseLease(master.Lapsed)
	tiering := b.openTier(remote, budget)
	if err := b.openOffsets(t, home); err != nil {
		return err
	}
	b.partitions = partition.NewSet(b.env, master, partition.Config{Node: b.config.Node, Lapsed: master.Lapsed, Budget: budget, SegmentBytes: b.config.SegmentBytes,
		BufferBytes: b.config.BufferBytes, Policies: b.config.Policies, Policy: b.config.Flush, Cap: b.config.MaxExposed, Fenced: b.fenced}, tiering)
	b.views = view.NewSet(b.env, master, b.partitions, budget.Views)
	if err := b.mount(t, disks); err != nil {
		return err
	}
	if err := b.register(t); err != nil {
		return err
	}
	b.partitions.Start()
	b.partitions.CatchUp(t)
	b.groups.Start(groupsLog{b})
	if b.tier != nil {
		b.startTier(t)
	}
	b.server.Start(master, b.partitions, b.views, b.groups)
	b.server.StockProducerIDs()
	for _, l := range b.listeners {
		l.Start()
	}
	return nil
}

func (b *Broker) openOffsets(t *env.Task, home env.Disk) (err error) {
	state := b.master.State()
	b.offsets, err = journal.Open(t, journal.Config{Env: b.env, Disk: home, Name: groupsJournal, Cluster: state.Cluster,
		SegmentBytes: b.config.JournalBytes}, b.groups)
	if err != nil {
		return err
	}
	if known := state.Broker(b.config.Node); b.offsets.Damaged() || b.offsets.Blank() && known != nil && known.Host != "" {
		b.env.Log.Error("the groups' offsets are damaged or missing: some groups may resume from older offsets, or have none",
			"directory", home.Name())
	}
	return b.offsets.Start(t)
}

// mount goes on without a directory whose disk fails, but not with one that is a mistake.
func (b *Broker) mount(t *env.Task, disks []env.Disk) error {
	var failures []error
	for _, disk := range disks {
		err := b.partitions.Mount(t, disk)
		if errors.Is(err, store.ErrForeign) || errors.Is(err, frame.ErrNewer) {
			return err
		}
		if err != nil {
			failures = append(failures, err)
		}
	}
	if len(b.partitions.Registration().Stores) == 0 {
		return cmp.Or(failures...)
	}
	for _, err := range failures {
		b.env.Log.Error("a store cannot be opened, so its partitions are offline", "cause", err)
	}
	return nil
}

func (b *Broker) register(t *env.Task) error {
	register := b.partitions.Registration()
	register.Broker, b.registered = b.self, true
	if _, err := meta.Propose(t, b.master, meta.Command{Register: &register}); err != nil && !errors.Is(err, meta.ErrForgotten) {
		return fmt.Errorf("register with the master: %w", err)
	}
	if absent := b.absentPartitions(); absent > 0 {
		b.env.Log.Error("partitions are offline because their data directory is not among those given, or is not mounted", "partitions", absent)
	}
	return nil
}

// fenced has the master place new partitions on the other directories.
func (b *Broker) fenced() {
	if b.registered {
		b.env.Tasks.Go(func(t *env.Task) { _ = b.register(t) }) // A master that fails places none at all.
	}
}

// ErrUnknownDirectory is Release's answer to a name that is not one of the broker's directories.
var ErrUnknownDirectory = partition.ErrUnknownDirectory

// Release lifts the fences of a data directory, by recovering it as a restart would.
func (b *Broker) Release(t *env.Task, directory string) error {
	err := b.partitions.Release(t, directory)
	if errors.Is(err, ErrUnknownDirectory) {
		return err
	}
	return cmp.Or(err, b.register(t))
}

// AddDirectory recovers another data directory, and has new partitions placed there too.
func (b *Broker) AddDirectory(t *env.Task, disk env.Disk) error {
	if err := b.partitions.Add(t, disk); err != nil {
		return err
	}
	if err := b.register(t); err != nil {
		b.env.Log.Error("a data directory is open, but gets no partitions until the master knows it", "directory", disk.Name(), "cause", err)
	}
	return nil
}

// Drain begins to move the partitions of a data directory to the others, or with cancel stops that.
func (b *Broker) Drain(t *env.Task, directory string, cancel bool) error {
	return b.partitions.Drain(t, directory, cancel)
}

// Leave hands the groups, and the partitions that would fail over, to the other brokers before a
// stop, as far as it can by the deadline. What must stay is uploaded, since it may yet fail over.
func (b *Broker) Leave(t *env.Task, deadline env.Instant) {
	const poll, uploadMax = 10 * time.Millisecond, 2 * time.Second
	state := b.master.State()
	if b.tier == nil || !state.Clustered() || b.master.Lapsed() >= 0 {
		return
	}
	left := false
	b.master.Propose(meta.Command{Leave: b.config.Node}, func(meta.Result, error) { left = true })
	wait.Until(t, b.env.Clock, deadline, poll, func() bool {
		return left && (!state.HasRoom() || !b.partitions.Leaving() && !slices.Contains(state.GroupOwners, b.config.Node))
	})
	b.server.Quiesce()
	flushed := false
	b.env.Tasks.Go(func(t *env.Task) {
		_ = b.tier.Flush(t) // The disk still has whatever is left.
		flushed = true
	})
	wait.Until(t, b.env.Clock, max(deadline, b.env.Clock.Now().Add(uploadMax)), poll, func() bool { return flushed })
}

// Stop answers the requests that are under way and syncs every store. After it, a restart finds
// nothing to enter in the ledger, unless a store was fenced.
func (b *Broker) Stop(t *env.Task) {
	b.closeListeners()
	b.server.Quiesce()
	if b.groups != nil {
		b.groups.Stop()
	}
	if b.tier != nil {
		b.tier.Stop()
		b.cold.Close()
	}
	if b.partitions != nil {
		b.partitions.Close(t)
	}
	if b.offsets != nil {
		_ = b.offsets.Close(t) // A failure was logged when it fenced the journal.
	}
	b.server.Close(t)
}
