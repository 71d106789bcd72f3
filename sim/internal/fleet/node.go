package fleet

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const clusterPort = ":9093"

// node is one machine. It keeps a process running there, as a service manager would.
type node struct {
	*cluster.Node
	f       *Fleet
	id      core.NodeID
	name    string
	roles   cluster.Roles
	machine *world.Machine
	disks   []*world.Disk
	// ahead is the sum of the steps of its calendar.
	ahead time.Duration

	process *world.Process
	// enlisted means that it is meant to run, and alone that its process knows of no other node.
	enlisted, alone bool
	// serving means ready and not stopping, and hasServed that it has been so on these disks.
	serving, hasServed bool
	rejoin             bool
	// opening counts the directories being released.
	opening int
	failure error
}

func (f *Fleet) addNode(roles cluster.Roles) *node {
	n := &node{f: f, id: core.NodeID(len(f.nodes) + 1), name: fmt.Sprint("node", len(f.nodes)+1), roles: roles}
	n.machine = f.world.AddMachine(n.name)
	n.machine.SetWorkerDelay(f.mix.Workers)
	n.fitDisks("disk")
	f.nodes = append(f.nodes, n)
	return n
}

func (n *node) fitDisks(prefix string) {
	n.disks, n.hasServed = nil, false
	for i, config := range n.f.mix.Disks {
		n.disks = append(n.disks, n.machine.AddDisk(fmt.Sprint(prefix, i), config))
	}
}

func (n *node) String() string {
	if !n.serving {
		return fmt.Sprintf("%s does not serve (last failure to start: %v)", n.name, n.failure)
	}
	overview := n.Overview()
	return fmt.Sprintf("%s follows %d (%d unserved, %d moving)", n.name, overview.ActiveMaster, overview.Unserved, overview.Moving)
}

func (n *node) idle() bool {
	return n.serving && n.opening == 0 && !n.process.Paused() && n.alone == n.f.alone
}

func (n *node) enlist() {
	n.enlisted = true
	n.boot()
}

func (n *node) boot() {
	if !n.enlisted || n.process != nil {
		return
	}
	f, config := n.f, n.f.mix.Node
	config.Node, config.Roles, config.Listen, config.Rejoin = n.id, n.roles, n.name+mix.Port, n.rejoin
	if n.alone = f.alone; !n.alone {
		config.Masters, config.ClusterListen = f.masters, n.name+clusterPort
	}
	f.History.Launched(n.name)
	n.process = n.machine.Start()
	var err error
	n.Node, err = cluster.NewNode(n.process.Env, config)
	assert.NoError(err, "the mix is a valid configuration")
	n.UseTier(cluster.Tier{Remote: n.process.Objects(f.bucket)})
	n.UseUpstreams(n.process.Upstreams())
	var disks []env.Disk
	for _, disk := range n.disks {
		disks = append(disks, n.process.Disk(disk))
	}
	n.Start(disks, n.started)
}

func (n *node) started(err error) {
	f := n.f
	if n.failure = err; err != nil {
		f.world.Tracef("host", "%s does not start: %v", n.name, err)
		if n.hasServed {
			f.History.Violate(check.Recovers, "%s does not start: %v", n.name, err)
		}
		n.end(world.ProcessKill, check.Killed, f.r.Duration(500*time.Millisecond, 3*time.Second))
		return
	}
	f.world.Tracef("host", "%s is ready", n.name)
	n.serving, n.hasServed, n.rejoin = true, true, false
	if !slices.ContainsFunc(n.Status().Directories, check.IsFenced) {
		f.History.Recovered(n.name)
	}
	f.History.LedgerCopy(n.Losses())
	if n.alone {
		n.awaitGrowth()
	}
}

// awaitGrowth restarts a node that is alone, with the flags of a cluster, once there are others.
func (n *node) awaitGrowth() {
	if process := n.process; n.f.alone || process.Paused() {
		n.f.world.After(time.Second, func() {
			if n.process == process {
				n.awaitGrowth()
			}
		})
	} else {
		n.stop(time.Millisecond)
	}
}

func (n *node) crash(kind world.CrashKind, downtime time.Duration) {
	if n.process == nil {
		return
	}
	f, ending := n.f, check.MachineDown
	if kind == world.ProcessKill {
		ending = check.Killed
	}
	for _, disk := range n.disks {
		disk.SetOutcome(mix.OneOf(f.r, f.mix.Faults.Outcomes...))
	}
	f.Crashes++
	f.History.Struck(check.Silence)
	n.end(kind, ending, downtime)
}

func (n *node) end(kind world.CrashKind, ending check.Ending, downtime time.Duration) {
	if n.serving {
		n.f.History.LedgerCopy(n.Losses())
	}
	n.f.History.EndedOn(n.name, ending)
	n.machine.Crash(kind)
	n.process, n.serving, n.opening = nil, false, 0
	n.f.world.After(downtime, n.boot)
}

func (n *node) stop(downtime time.Duration) {
	if !n.serving || n.process.Paused() {
		return
	}
	n.f.world.Tracef("host", "%s is told to stop", n.name)
	n.serving = false
	n.Stop(func() { n.end(world.ProcessKill, check.Stopped, downtime) })
}

func (n *node) resume() {
	if n.process != nil && n.process.Paused() {
		n.process.Resume()
	}
}

// repair restarts a node whose journals are fenced, and releases each directory that is.
func (n *node) repair() {
	if !n.idle() {
		return
	}
	status := n.Status()
	if status.JournalFence != nil {
		n.f.History.Violate(check.Recovers, "%s has to be restarted: %v", n.name, status.JournalFence)
		n.stop(time.Millisecond)
		return
	}
	for _, directory := range status.Directories {
		if check.IsFenced(directory) {
			n.f.History.ReopeningOn(n.name)
			n.opening++
			n.Release(directory.Name, func(err error) {
				n.opening--
				n.f.world.Tracef("host", "%s of %s is released: %v", directory.Name, n.name, err)
			})
		}
	}
}
