package group

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	offsetRetention = uptime(7 * 24 * time.Hour / time.Millisecond)
	// sweepInterval is also the most that a restart sets back the clock of an idle partition.
	sweepInterval = time.Hour
)

var (
	markOffsetsExpired = cover.New("group: offsets expire")
	markGroupExpired   = cover.New("group: an unused group is deleted")
)

func (c *Coordinator) planSweep() {
	if c.sweeper == nil && c.checkServing() == nil {
		c.sweeper = c.env.Clock.After(sweepInterval, c.sweep)
	}
}

func (c *Coordinator) sweep() {
	c.sweeper = nil
	for index := range c.partitions {
		p := &c.partitions[index]
		if len(p.groups) == 0 {
			continue
		}
		c.planSweep()
		if c.checkPartition(p.index) == nil && c.checkWritable() == nil {
			c.sweepPartition(p)
		}
	}
}

func (c *Coordinator) sweepPartition(p *partition) {
	now := p.clock(c.env.Clock.Now())
	c.append(p, record{kind: kindTick}, func(*kerr.Error) {})
	for _, g := range p.groups {
		// A record in flight may be about to renew what looks expired.
		if g.recorded && len(g.writes) == 0 && c.checkWritable() == nil {
			g.expire(now)
		}
	}
}

func (g *group) expire(now uptime) {
	expired := g.expiredKeys(now)
	log := g.coordinator.env.Log
	switch {
	case g.unused() && len(expired) == len(g.offsets.list):
		markGroupExpired.Hit()
		log.Info("deleting an unused group", "group", g.id, "expired_offsets", len(expired))
		g.write(record{kind: kindDelete})
	case len(expired) > 0:
		markOffsetsExpired.Hit()
		log.Info("deleting unused offsets", "group", g.id, "expired_offsets", len(expired))
		g.write(record{kind: kindForget, keys: expired})
	}
}

// expiredKeys follows Kafka: an empty group's offsets age from when its last member left, and a
// stable group loses only those of topics that it no longer reads.
func (g *group) expiredKeys(now uptime) (keys []meta.Key) {
	var emptied uptime
	switch g.summary().State {
	case Empty:
		emptied = g.rosterAt
	case PreparingRebalance, CompletingRebalance, Assigning:
		return nil
	}
	state, reading := g.coordinator.master.State(), g.subscription()
	for _, o := range g.offsets.list {
		retention := o.retention
		if retention == 0 {
			retention = offsetRetention
		}
		if now-max(o.committed, emptied) >= retention && !reading.has(state.Topic(o.Key.Topic)) {
			keys = append(keys, o.Key)
		}
	}
	return keys
}
