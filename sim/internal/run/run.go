// Package run takes one mix through a storm of faults, a calm in which everything must finish,
// and a last reading that the checks are judged on.
package run

import (
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/client"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/internal/watch"
	"github.com/sluice/sluice/sim/world"
)

const (
	// patience is how long each step of the calm may take.
	patience = 5 * time.Minute
	// settling lets requests that were given up for lost arrive, and the slowest policy sync.
	settling = 25 * time.Second
	// segmentsLeftMax is what a store with nothing to keep may have: the last checkpoint's
	// segment, the active one and the spare.
	segmentsLeftMax = 3
	// eventsMax ends a run in which something spins without letting time pass.
	eventsMax = 20_000_000
)

// Run is one simulation.
type Run struct {
	world *world.World
	mix   mix.Mix
	// History and Crashes are complete once Play has returned or panicked.
	History *check.History
	Crashes int

	tasks *env.Tasks
	crowd *client.Crowd
	calm  bool
	// host has the node that clients use, until a restore has prepared its successor.
	host, successor *host
	// bucket is the remote tier. Buckets and drives have every one that there has been.
	bucket  *world.Bucket
	buckets []*world.Bucket
	drives  []*drive
	// written is called for each put or delete in any bucket.
	written func()
}

// New prepares a run in an empty world.
func New(w *world.World, m mix.Mix) *Run {
	r := &Run{world: w, mix: m, tasks: new(env.Tasks), History: check.NewHistory(w.Now, len(m.Disks), m.Node.MaxExposed)}
	w.Network().SetDefaultLink(m.Link)
	r.bucket, r.host = r.addBucket("bucket", m.Tier.Bucket), r.addHost("broker")
	for _, config := range m.Disks {
		r.host.addDisk(config)
	}
	if m.Tier.Remote && m.Tier.RemoteFrom == 0 {
		r.History.Remote()
	}
	return r
}

func (r *Run) addBucket(name string, config world.BucketConfig) *world.Bucket {
	bucket := r.world.AddBucket(name, config)
	bucket.WatchWrites(func(string) { r.written() })
	r.buckets = append(r.buckets, bucket)
	return bucket
}

// Play goes through the whole run. It panics if the broker does.
func (r *Run) Play() {
	defer r.tasks.Stop()
	defer r.noteFaults()
	defer r.markFaults()
	r.crowd = client.Start(r.world, r.History, r.mix, r.tasks, r.host.machine.Name())
	r.crowd.Nodes = r.nodes
	r.crowd.Port = r.port
	r.unleash()
	watch.Start(r.world, r.History, r.mix.Storm, r.nodes)
	r.host.boot()
	r.watchMemory()
	r.pass(r.mix.Storm)

	if !r.becalm() || !r.finish("the clients to finish") {
		return
	}
	r.pass(settling)
	if !r.awaitUploads() {
		return
	}
	r.crowd.Audit(r.host.node.Losses)
	if !r.finish("the last reading") {
		return
	}
	r.History.JudgeAcknowledgements(r.host.node.Losses())
	r.History.Judge()
	if r.mix.Tier.ReadBack && !r.readBack() || r.mix.Workload.Linger && !r.linger() {
		return
	}
	if r.mix.Tier.Trim && !r.awaitExpiry() {
		return
	}
	r.crowd.DeleteAll()
	if r.finish("the deletion of all topics") && r.await("deleted data to leave the disk", r.emptied) && r.mix.Tier.Sweep {
		r.awaitSweep()
	}
}

func (r *Run) nodes() []client.Node {
	if !r.host.serving {
		return nil
	}
	return []client.Node{{Node: r.host.node, Host: r.host.machine.Name()}}
}

func (r *Run) port(mix.Dice) *cluster.Node {
	if !r.host.serving {
		return nil
	}
	return r.host.node
}

func (r *Run) linger() bool {
	r.crowd.Linger()
	r.pass(client.Lingering)
	return r.finish("offsets to expire")
}

func (r *Run) pass(d time.Duration) { r.world.RunUntil(r.spinning, d) }

func (r *Run) spinning() bool {
	if r.world.Events() > eventsMax {
		panic(fmt.Sprintf("the run has taken more than %d events", eventsMax))
	}
	return false
}

func (r *Run) await(what string, holds func() bool) bool {
	if !r.world.RunUntil(func() bool { return r.spinning() || holds() }, patience) {
		r.History.Violate(check.Progress, "waited %s for %s; busy: %v; last failure to start: %v", patience, what, r.crowd.Busy(), r.host.failure)
		return false
	}
	return true
}

func (r *Run) finish(what string) bool {
	return r.await(what, func() bool { return len(r.crowd.Busy()) == 0 })
}

// becalm ends the faults, and does what an operator would: only what the faults have made necessary.
func (r *Run) becalm() bool {
	r.world.Tracef("run", "the calm begins")
	r.calm = true
	r.world.Network().Calm()
	for _, disk := range r.drives {
		disk.Calm()
		disk.SetCapacity(mix.CapacityBytes)
		disk.ReplaceFailedMembers()
	}
	for _, bucket := range r.buckets {
		bucket.Calm()
	}
	r.restoreIfLost()
	r.pass(6 * time.Second) // Operations that have already been made to stall or fail come to their end.
	if !r.await("the broker to start", func() bool { return r.successor == nil && r.host.idle() }) {
		return false
	}
	r.host.repair()
	r.crowd.Stop()
	return r.await("the broker to be repaired", r.host.idle)
}

func (r *Run) emptied() bool {
	for _, disk := range r.host.disks {
		segments := 0
		for _, file := range disk.Files() {
			if strings.HasPrefix(file.Name, "topic") {
				return false
			}
			if strings.HasPrefix(file.Name, "data-") && strings.HasSuffix(file.Name, ".log") {
				segments++
			}
		}
		if segments > segmentsLeftMax {
			return false
		}
	}
	return true
}

func (r *Run) watchMemory() {
	if r.host.serving {
		held := r.host.node.Status().MemoryBytes + r.world.Network().Stats().FrameBytes
		if held > r.mix.Node.MemoryBytes {
			r.History.Violate(check.Memory, "the broker holds %d bytes, with a budget of %d", held, r.mix.Node.MemoryBytes)
		}
	}
	r.world.After(r.host.r.Duration(100*time.Millisecond, time.Second), r.watchMemory)
}
