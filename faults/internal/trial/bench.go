// Package trial runs the real broker in the simulator, with clients that speak Kafka's protocol:
// once without a fault to measure its speed, or up to a fault to count what was lost.
//
// Loss is what the producer was told had been stored and a reader cannot find after the real
// recovery. The broker's own word is used only to tell reported loss from silent.
package trial

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/faults/internal/workload"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

const (
	topic   = "trial"
	address = "broker:9092"
	// JournalBytes is small because recovery scans the journals, which hold next to nothing here.
	JournalBytes = 64 * units.KiB
	// setUpTime is the earliest that the traffic starts. By then even a drive that
	// ignores syncs has stored the topic.
	setUpTime = 5 * time.Second
	// patience is how long, in simulated time, a step may take before it counts as stuck.
	patience = time.Hour
)

// Setup is what a trial runs.
type Setup struct {
	Scenario *scenario.Scenario
	Option   *scenario.Option
	// SegmentBytes is the size of the store's files, or zero for the broker's default.
	SegmentBytes int64
}

// bench is one simulated machine with a broker on it.
type bench struct {
	Setup
	world   *world.World
	machine *world.Machine
	disk    *world.Disk
	// bucket is nil without a tier.
	bucket *world.Bucket
	node   *cluster.Node
	// err is the first thing that went wrong in a client.
	err error
}

func newBench(setup Setup, seed uint64) *bench {
	b := &bench{Setup: setup, world: world.New(seed)}
	b.machine = b.world.AddMachine("broker")
	b.disk = b.machine.AddDisk("data", setup.Option.Disk)
	b.bucket = addBucket(b.world, setup.Option.Tier)
	return b
}

func (b *bench) fail(err error) { b.err = cmp.Or(b.err, err) }

func (b *bench) await(what string, holds func() bool) error {
	if !b.world.RunUntil(func() bool { return b.err != nil || holds() }, patience) {
		return fmt.Errorf("%s took more than %s of simulated time", what, patience)
	}
	return b.err
}

// errRefusedToStart marks a broker that looked at its disk and would not serve from it.
var errRefusedToStart = errors.New("the broker does not start")

func (b *bench) config() cluster.Config {
	o, config := b.Option, cluster.DefaultConfig()
	config.Listen, config.Policies, config.Flush = address, b.Scenario.Policies, o.Policy
	config.MaxExposed, config.BufferBytes = o.Cap, o.BufferBytes
	config.SegmentBytes, config.JournalBytes = cmp.Or(b.SegmentBytes, config.SegmentBytes), JournalBytes
	config.TierInterval = cmp.Or(o.Tier.Interval, config.TierInterval)
	return config
}

func (b *bench) boot() (err error) {
	process := b.machine.Start()
	if b.node, err = cluster.NewNode(process.Env, b.config()); err != nil {
		return err
	}
	if b.bucket != nil {
		b.node.UseTier(cluster.Tier{Remote: process.Objects(b.bucket)})
	}
	var started bool
	var refusal error
	b.node.Start([]env.Disk{process.Disk(b.disk)}, func(err error) { started, refusal = true, err })
	if err := b.await("starting the broker", func() bool { return started }); err != nil || refusal == nil {
		return err
	}
	return fmt.Errorf("%w: %w", errRefusedToStart, refusal)
}

// prepare leaves an idle broker with its topic, at an instant that depends on the seed alone.
// The instant is random so that no timer of the broker keeps step with the traffic.
func (b *bench) prepare() error {
	if err := b.boot(); err != nil {
		return err
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Version = 4
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: int32(b.Scenario.Workload.Arrivals.Partitions()), ReplicationFactor: 1,
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "durability", Value: &b.Option.Durability},
			{Name: "visibility", Value: &b.Option.Visibility},
			{Name: "max.message.bytes", Value: new(strconv.Itoa(2 * workload.BatchBytesMax))},
		},
	}}
	created := false
	call(b.dial(), request, func(response *kmsg.CreateTopicsResponse) {
		created = true
		b.check("creating the topic", response.Topics[0].ErrorCode)
	})
	if err := b.await("creating the topic", func() bool { return created }); err != nil {
		return err
	}
	if err := b.flushTier(); err != nil {
		return err
	}
	start := setUpTime + time.Duration(b.world.Rand("start").Int64N(int64(setUpTime)))
	b.world.RunFor(max(0, start-b.world.Now()))
	return nil
}

// check reports whether a reply's error code is zero, and ends the trial if not.
func (b *bench) check(what string, code int16) bool {
	if code != 0 {
		b.fail(fmt.Errorf("%s: %w", what, kerr.ErrorForCode(code)))
	}
	return code == 0
}

// failMember breaks a drive that the array can do without.
func (b *bench) failMember() int {
	member := b.world.Rand("member").IntN(b.Option.Array.Disks)
	b.disk.FailMember(member)
	return member
}

// closeAndCatch turns a panic, as in a policy under development, into an error.
func (b *bench) closeAndCatch(err *error) {
	if failure := recover(); failure != nil {
		*err = fmt.Errorf("panic: %v", failure)
	}
	b.world.Close()
}
