package group

import (
	"hash/crc32"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// uptime is a reading of a partition's clock: the milliseconds for which it has been served.
type uptime int64

// uptimeMax is far beyond any real reading, and leaves room to add to one.
const uptimeMax uptime = 1 << 52

// partition is the groups that are owned, stored and moved together.
type partition struct {
	index meta.Index
	// epoch is the one in which the groups were adopted. While paused, they are about to be handed over.
	epoch  meta.Epoch
	paused bool
	// groups is sorted by id.
	groups []*group
	// saved is the latest reading of the clock that is synced.
	saved uptime
	// The clock read base at the instant started.
	base    uptime
	started env.Instant
}

// partitionOf is part of the stored format: changing it would strand every group.
func partitionOf(id string) meta.Index {
	return meta.Index(crc32.ChecksumIEEE([]byte(id)) % meta.GroupPartitions)
}

func (p *partition) startClock(now env.Instant) { p.base, p.started = p.saved, now }

func (p *partition) clock(now env.Instant) uptime {
	return min(p.base+uptime(now.Sub(p.started).Milliseconds()), uptimeMax)
}

func (p *partition) search(id string) (at int, found bool) {
	return slices.BinarySearchFunc(p.groups, id, func(g *group, id string) int { return strings.Compare(g.id, id) })
}

func (p *partition) find(id string) *group {
	if at, found := p.search(id); found {
		return p.groups[at]
	}
	return nil
}

func (p *partition) add(g *group) {
	at, _ := p.search(g.id)
	p.groups = slices.Insert(p.groups, at, g)
}

func (p *partition) remove(g *group) {
	if at, found := p.search(g.id); found && p.groups[at] == g {
		p.groups = slices.Delete(p.groups, at, at+1)
	}
}
