package master

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// beatGrace is more than a heartbeat can be under way.
	beatGrace   = time.Second
	repeatPause = 500 * time.Millisecond
	// A master that has stood still for stallMax listens for as long before it finds anyone silent.
	stallMax = Lease / 2
	// Load is recorded only when it has changed by much, and at most each loadPeriod.
	loadPeriod, loadStepMin = 10 * time.Second, units.MiB
	// defaultFenceShare is the share of the brokers whose failing directories are fenced, unless it is set.
	defaultFenceShare = 0.34
)

var (
	markOffline  = cover.New("master: a broker goes offline")
	markRevived  = cover.New("master: a broker that was offline is heard again")
	markFailover = cover.New("master: partitions reopen elsewhere")
	markFence    = cover.New("master: a failing directory is fenced")
)

// watch is the part of a leader that draws conclusions from what it hears, and does not.
type watch struct {
	// peers has when each other master last spoke.
	peers map[meta.Home]env.Instant
	// observed has when a finding about a node was last proposed.
	observed map[meta.NodeID]env.Instant
	// down has since when each data directory has been.
	down            map[meta.StoreID]env.Instant
	watchAt, loadAt env.Instant
	// ticked is the time of the last tick, and woke that of the last one that came after a stall.
	ticked, woke env.Instant
}

func newWatch() watch {
	return watch{peers: map[meta.Home]env.Instant{}, observed: map[meta.NodeID]env.Instant{}, down: map[meta.StoreID]env.Instant{}}
}

func (l *leader) tick() {
	now := l.env.Clock.Now()
	if now.Sub(l.polled) >= pollPeriod {
		l.poll()
	}
	if l.ticked != 0 && now.Sub(l.ticked) > stallMax {
		l.woke = now
	}
	if l.ticked = now; l.woke != 0 && now.Sub(l.woke) < stallMax {
		return
	}
	for _, node := range l.state.Brokers {
		if node.Alive() && now.Sub(l.lastHeard(node)) > deadAfter && l.observe(node, meta.Offline) {
			markOffline.Hit()
			l.env.Log.Warn("a node has gone silent", "node", node.ID)
			l.watchAt = now.Add(tickPeriod)
		}
	}
	if now < l.watchAt {
		return
	}
	l.watchAt = now.Add(repeatPause)
	l.failOver(now)
	l.weigh(now)
	l.adjustMembers()
	l.forgetSilent(now)
}

func (l *leader) observe(node *meta.Broker, presence meta.Presence) bool {
	now := l.env.Clock.Now()
	if at, proposed := l.observed[node.ID]; proposed && now.Sub(at) < repeatPause {
		return false
	}
	l.observed[node.ID] = now
	taken := l.proposeOwn(meta.Command{Observed: &meta.Observed{Node: node.ID, Boot: node.Boot, Presence: presence}})
	if taken && presence == meta.Offline {
		l.doubts[node.ID]++
	}
	return taken
}

// revive is for a node that has just been heard.
func (l *leader) revive(f *follower, node *meta.Broker) {
	presence := meta.Joining
	if f.beat.Ready || !node.Roles.Has(meta.BrokerRole) {
		presence = meta.Up
	}
	if node.Presence != meta.Removed && (!node.Alive() || node.Presence != presence && presence == meta.Up) && l.observe(node, presence) {
		markRevived.Hit()
	}
}

func (l *leader) failOver(now env.Instant) {
	least := l.state.LeastPatience()
	maps.DeleteFunc(l.down, func(id meta.StoreID, _ env.Instant) bool { _, still := least[id]; return !still })
	for _, directory := range slices.Sorted(maps.Keys(least)) {
		l.down[directory] = cmp.Or(l.down[directory], now)
		if waited := now.Sub(l.down[directory]); waited >= least[directory] && l.state.CanFailOver() {
			markFailover.Hit()
			l.Propose(meta.Command{Failover: &meta.Failover{Directory: directory, Waited: waited}})
		}
	}
}

// weigh records the directories' load, and fences failing ones. When many brokers fail at once
// the cause is seldom their disks, and the rest could not carry them, so only a share is fenced.
func (l *leader) weigh(now env.Instant) {
	fenced := map[meta.NodeID]bool{}
	for _, store := range l.state.Stores {
		if store.Fenced {
			fenced[store.Node] = true
		}
	}
	share, err := strconv.ParseFloat(l.state.Settings[meta.FenceShareSetting], 64)
	if err != nil {
		share = defaultFenceShare
	}
	brokers := l.state.Serving(meta.BrokerRole)
	allowed, loadDue := int(share*float64(len(brokers))), now >= l.loadAt
	var changes []meta.Health
	for _, node := range brokers {
		f := l.byProcess[node.Proposer]
		for i := 0; f != nil && i < len(f.beat.Directories); i++ {
			reported := f.beat.Directories[i]
			store := l.state.Store(reported.ID)
			if store == nil || store.Node != node.ID {
				continue
			}
			health := meta.Health{Directory: store.ID, Load: store.Load, Fenced: reported.Failing && (fenced[node.ID] || len(fenced) < allowed)}
			if step := max(reported.BytesPerSecond-store.Load, store.Load-reported.BytesPerSecond); loadDue && step > max(loadStepMin, store.Load/4) {
				health.Load, l.loadAt = reported.BytesPerSecond, now.Add(loadPeriod)
			}
			if health.Fenced && !store.Fenced {
				markFence.Hit()
				fenced[node.ID] = true
				l.env.Log.Warn("a broker's data directory is failing, and is fenced", "node", node.ID)
			}
			if health.Fenced != store.Fenced || health.Load != store.Load {
				changes = append(changes, health)
			}
		}
	}
	if len(changes) > 0 {
		l.Propose(meta.Command{Health: changes})
	}
}
