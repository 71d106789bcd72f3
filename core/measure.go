package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/measure"
	"github.com/sluice/sluice/internal/meta"
)

// A reading waits this long for a disk, since it is needed most when one hangs.
const diskPatience = 250 * time.Millisecond

// probes is the questions that readings have put to the disks. One that hangs is not asked again.
type probes struct {
	spaces   map[string]*spaceProbe
	offsets  int
	answered bell.Bell
}

type spaceProbe struct {
	space   env.Space
	pending bool
}

// Sample gives the traffic since the start, and the levels since the last call.
func (b *Broker) Sample() (measure.Traffic, measure.Levels) {
	traffic, connections := b.server.Traffic()
	return traffic, measure.Levels{Connections: connections, Exposed: b.partitions.TakePeak(), Backlog: b.partitions.Backlog()}
}

// Requests counts what the broker has answered since it started.
func (b *Broker) Requests() measure.Requests { return b.server.Requests() }

// Condition describes the disks and the uploads. It waits for no more than a moment.
func (b *Broker) Condition(t *env.Task) measure.Condition {
	b.probeSpace(t)
	c := measure.Condition{MemoryBytes: b.Status().MemoryBytes}
	for _, d := range b.partitions.Status() {
		directory := measure.Directory{Name: d.Disk.Name(), Array: d.Disk.Array(), WriteFence: messageOf(d.WriteErr), ReadFence: messageOf(d.ReadErr)}
		if probe := b.probes.spaces[directory.Name]; probe != nil {
			directory.Space = probe.space
		}
		for _, s := range d.Stores {
			exposed := measure.Exposure{Volume: measure.Volume{Records: s.Exposed.Records, Bytes: s.Exposed.Bytes}, Age: s.Exposed.Age(b.env.Clock.Now())}
			directory.Stores = append(directory.Stores, measure.Store{Topic: s.Topic, Name: s.Name, Partitions: s.Partitions, Full: s.Full, Cap: s.Cap,
				Exposed: exposed, Writes: s.Writes, WrittenBytes: s.WrittenBytes, CapSyncs: s.CapSyncs, Syncs: s.SyncTimes})
		}
		c.Directories = append(c.Directories, directory)
	}
	if b.tier != nil {
		c.Tier = b.tier.Measure()
	}
	return c
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func (b *Broker) probeSpace(t *env.Task) {
	if b.probes.spaces == nil {
		b.probes.spaces = map[string]*spaceProbe{}
	}
	asked := 0
	for _, d := range b.partitions.Status() {
		probe := cmp.Or(b.probes.spaces[d.Disk.Name()], new(spaceProbe))
		if b.probes.spaces[d.Disk.Name()] = probe; probe.pending {
			continue
		}
		probe.pending, asked = true, asked+1
		d.Disk.Space(func(space env.Space, err error) {
			if *probe, asked = (spaceProbe{}), asked-1; err == nil {
				probe.space = space
			}
			b.probes.answered.Ring(b.env.Clock)
		})
	}
	b.awaitProbes(t, &asked)
}

func (b *Broker) awaitProbes(t *env.Task, left *int) {
	clock := b.env.Clock
	for deadline := clock.Now().Add(diskPatience); *left > 0 && clock.Now() < deadline; {
		b.probes.answered.WaitUpTo(t, clock, deadline.Sub(clock.Now()))
	}
}

// GroupLags gives the largest lags of the groups that the broker coordinates. It asks no other node:
// a partition elsewhere is taken to end where the tier does. Views are left out, as only a scan
// can tell their lag.
func (b *Broker) GroupLags(t *env.Task) []measure.GroupLag {
	const stride = 64
	var lags []measure.GroupLag
	groups, _ := b.groups.List() // One that serves no groups has no lag to tell.
	for part := range slices.Chunk(groups, stride) {
		if b.awaitProbes(t, &b.probes.offsets); b.probes.offsets > 0 {
			break
		}
		for _, g := range part {
			b.probes.offsets++
			b.groups.Fetch(g.ID, func(offsets group.Offsets, _ *kerr.Error) {
				lags = append(lags, b.lagsOf(g.ID, offsets)...)
				b.probes.offsets--
				b.probes.answered.Ring(b.env.Clock)
			})
		}
		t.Sleep(b.env.Clock, 0)
	}
	b.awaitProbes(t, &b.probes.offsets)
	slices.SortStableFunc(lags, func(x, y measure.GroupLag) int { return cmp.Compare(y.Records, x.Records) })
	return slices.Clone(lags[:min(len(lags), measure.GroupsMax)])
}

func (b *Broker) lagsOf(id string, offsets group.Offsets) (lags []measure.GroupLag) {
	state, places := b.master.State(), map[meta.TopicID]int{}
	for committed := range offsets.All() {
		topic, placement := state.Topic(committed.Key.Topic), state.Partition(committed.Key)
		if placement == nil || topic.IsView() {
			continue
		}
		end := placement.Tier.End
		if p := b.partitions.Get(committed.Key); p != nil {
			end = p.End()
		}
		if _, seen := places[topic.ID]; !seen {
			places[topic.ID], lags = len(lags), append(lags, measure.GroupLag{Group: id, Topic: topic.Name})
		}
		if from := max(committed.Offset, placement.Start); from < end {
			lags[places[topic.ID]].Records += placement.KeptIn(from, end)
		}
	}
	return lags
}
