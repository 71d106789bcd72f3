package tier

import (
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// roundObjectsMax bounds a round, so that a large backlog holds up nothing else for long.
	roundObjectsMax = 16
	// Rounds that someone waits for are hurryPause apart, which bounds what they cost in requests.
	hurryPause  = 200 * time.Millisecond
	hurryLinger = 5 * time.Millisecond
	// A local copy waits for at most this many more objects before the journal lets it go.
	evictEvery = 4
)

// dispatcher is the part of a Tier that decides what to upload when.
type dispatcher struct {
	work, settled bell.Bell
	// arrived counts bytes since the last round.
	arrived int64
	// hurried means that someone waits. Such a round may begin at hurryAt.
	hurried bool
	hurryAt env.Instant
	// ticked means that an interval has ended since the last settling began.
	settling, ticked bool
	// cursors has the partitions of which more has been read than committed.
	cursors map[*partition.Partition]*cursor
	// unsecured counts the objects committed since the journal was last waited for.
	unsecured int
	mending   []*partition.Partition

	shipping
	dictionaries
	encoder block.Encoder
	staging []byte
}

// cursor is how far a partition has been put into objects.
type cursor struct {
	partition *partition.Partition
	totals    meta.Totals
	producers producer.Set
	arrived   meta.Timestamp
	// quota is how many more bytes this round takes.
	quota int64
}

// Arrived is part of partition.Uploader.
func (tier *Tier) Arrived(bytes int) {
	if tier.arrived += int64(bytes); tier.arrived >= tier.objectBytes && tier.arrived-int64(bytes) < tier.objectBytes {
		tier.work.Ring(tier.env.Clock)
	}
}

// Hurry is part of partition.Uploader.
func (tier *Tier) Hurry() {
	if !tier.hurried {
		tier.hurried, tier.hurryAt = true, max(tier.hurryAt, tier.env.Clock.Now().Add(hurryLinger))
		tier.work.Ring(tier.env.Clock)
	}
}

// dispatch begins a round when the interval is over, an object's worth has arrived, or someone waits.
func (tier *Tier) dispatch(t *env.Task) {
	clock := tier.env.Clock
	for tick, more, failures := clock.Now().Add(tier.Interval), false, 0; tier.err == nil; {
		tier.mendAll(t)
		tick = min(tick, clock.Now().Add(tier.Interval))
		now, next := clock.Now(), tick
		if tier.hurried && !tier.settling {
			next = min(next, tier.hurryAt)
		}
		timely := now >= next
		if !timely && !more && tier.arrived < tier.objectBytes {
			tier.work.WaitUpTo(t, clock, next.Sub(now))
			continue
		}
		ticked, hurried, shipped := now >= tick, timely && tier.hurried && !tier.settling, tier.shipped
		if ticked {
			tick = now.Add(tier.Interval)
			tier.dropSpares()
		}
		tier.arrived, tier.hurried = 0, tier.hurried && !hurried
		if more = tier.round(t, timely); tier.refused != nil {
			tier.startOver(t, failures)
			failures, more = failures+1, true
		} else {
			failures = 0
		}
		if tier.shipped > shipped && hurried {
			tier.hurryAt = now.Add(hurryPause)
		}
		if tier.ticked = tier.ticked || ticked; !tier.settling && (timely || tier.ticked || tier.unsecured >= evictEvery) {
			tier.env.Tasks.Go(tier.settle)
		}
	}
}

// round gives each busy topic objects of its own. If it is complete, or the rest has grown large,
// it puts all the rest into shared ones. It reports whether it has left a backlog.
func (tier *Tier) round(t *env.Task, complete bool) (more bool) {
	topics, total := tier.plan()
	limit := roundObjectsMax * tier.objectBytes
	if total > limit {
		for _, c := range slices.Concat(topics...) {
			c.quota = max(1, int64(float64(c.quota)*float64(limit)/float64(total)))
		}
	}
	shipped := tier.shipped
	for _, cursors := range topics {
		tier.packWhile(t, cursors, tier.objectBytes*3/4)
	}
	if complete || total > limit {
		tier.packWhile(t, slices.Concat(topics...), 1)
	}
	return total > limit && tier.shipped > shipped
}

// packWhile makes objects for as long as the cursors have that many bytes left.
func (tier *Tier) packWhile(t *env.Task, cursors []*cursor, bytesMin int64) {
	for packed := true; packed && quotaOf(cursors) >= bytesMin; {
		packed = tier.pack(t, cursors)
	}
}

// plan lists the partitions that have a backlog, topic by topic.
func (tier *Tier) plan() (topics [][]*cursor, total int64) {
	earlier := tier.cursors
	tier.cursors = map[*partition.Partition]*cursor{}
	for _, p := range tier.partitions.All() {
		committed, c := p.Placement().Tier, earlier[p]
		if c == nil || c.totals.End <= committed.End {
			if p.Backlog(committed.Totals) == 0 {
				continue
			}
			c = &cursor{partition: p, totals: committed.Totals, producers: producer.Parse(committed.Producers)}
		}
		tier.cursors[p], c.quota = c, p.Backlog(c.totals)
		if last := len(topics) - 1; last < 0 || topics[last][0].partition.Key.Topic != p.Key.Topic {
			topics = append(topics, nil)
		}
		topics[len(topics)-1], total = append(topics[len(topics)-1], c), total+c.quota
	}
	return topics, total
}

func quotaOf(cursors []*cursor) (bytes int64) {
	for _, c := range cursors {
		bytes += c.quota
	}
	return bytes
}

// startOver begins again from the catalog, since later objects may rest on one that it refused.
func (tier *Tier) startOver(t *env.Task, failures int) {
	tier.awaitShipped(t, tier.shipped)
	tier.env.Log.Debug("an upload was not committed, and will be made again", "cause", tier.refused)
	tier.Bucket.Pause(t, failures)
	tier.cursors, tier.refused = nil, nil
}

// settle tells the partitions what the bucket alone could restore, once it could.
func (tier *Tier) settle(t *env.Task) {
	ticked := tier.ticked
	tier.settling, tier.ticked, tier.unsecured = true, false, 0
	if ticked && tier.catalog().Remote {
		_ = tier.saveGroups(t, nil) // The next tick tries again.
	}
	tier.awaitShipped(t, tier.shipped)
	if partitions := tier.partitions.All(); ticked && tier.catalog().Remote || slices.ContainsFunc(partitions, awaitsJournal) {
		tier.announce(t, partitions)
	}
	if slices.ContainsFunc(tier.partitions.All(), func(p *partition.Partition) bool { return p.Needed() && p.Stuck() == nil }) {
		tier.Hurry()
	}
	tier.settling = false
	tier.settled.Ring(tier.env.Clock)
	tier.work.Ring(tier.env.Clock)
}

func awaitsJournal(p *partition.Partition) bool {
	return !p.IsSecured(p.Placement().Tier.End) && (p.Needed() || p.Evictable())
}

// announce waits for the bucket's journal, and then lets go of the acks and local copies that waited for that.
func (tier *Tier) announce(t *env.Task, partitions []*partition.Partition) {
	ends := make([]meta.Offset, len(partitions))
	for i, p := range partitions {
		ends[i] = p.Placement().Tier.End
	}
	if tier.secure(t) != nil {
		return
	}
	for i, p := range partitions {
		p.Secured(ends[i])
	}
	tier.partitions.Evict(t)
}
