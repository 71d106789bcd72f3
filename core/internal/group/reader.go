package group

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// committerMemory is how long a reader that is no member stands for a group after its last commit.
const committerMemory = 15 * time.Minute

// Reader is what a fetch, which names no group, has in common with a group's requests.
type Reader struct {
	Principal string
	ClientID  string
	// Host is an address without a port.
	Host string
}

func (r Reader) compare(other Reader) int {
	return cmp.Or(strings.Compare(r.Principal, other.Principal), strings.Compare(r.ClientID, other.ClientID), strings.Compare(r.Host, other.Host))
}

func (r Reader) clone() Reader {
	return Reader{Principal: strings.Clone(r.Principal), ClientID: strings.Clone(r.ClientID), Host: strings.Clone(r.Host)}
}

func (r Reader) bytes() int64 { return int64(len(r.Principal) + len(r.ClientID) + len(r.Host)) }

// Readers gives who stands for a group, in order and once each: its members, and those who have
// lately committed to it without being members. It gives none for a group that is not served here.
func (c *Coordinator) Readers(id string) (readers []Reader) {
	g, _ := c.find(id)
	if g == nil {
		return nil
	}
	for _, m := range g.classic.members.list {
		readers = append(readers, m.reader())
	}
	if g.consumer != nil {
		for _, m := range g.consumer.list {
			readers = append(readers, m.Reader)
		}
	}
	for _, committer := range g.committers.list {
		readers = append(readers, committer.Reader)
	}
	slices.SortFunc(readers, Reader.compare)
	return slices.Compact(readers)
}

// WatchReaders has changed called, at the end of an event, for each group whose Readers may have
// changed in it. That includes a group that has been loaded, or has gone to another broker.
func (c *Coordinator) WatchReaders(changed func(group string)) {
	c.watchers = append(c.watchers, changed)
}

func (g *group) readersChanged() {
	c := g.coordinator
	if g.announcing || len(c.watchers) == 0 {
		return
	}
	g.announcing = true
	c.answers = append(c.answers, func() {
		g.announcing = false
		for _, changed := range c.watchers {
			changed(g.id)
		}
	})
}

// Committer is a reader that assigns its own partitions, and only keeps its offsets in a group.
type Committer struct {
	Reader
	// Partitions are those of its last commit, in order. They must not be changed.
	Partitions []meta.Key
	// Last is when it made that commit.
	Last env.Instant
}

func (c Committer) bytes() int64 {
	return committerBytes + c.Reader.bytes() + keyBytes*int64(len(c.Partitions))
}

// committers are not stored, since each one's next commit makes it known again.
type committers struct {
	// list is sorted by reader.
	list  []Committer
	bytes int64
	timer env.Timer
}

// noteCommitter passes over a reader for which there is no room. Its commit counts all the same.
func (g *group) noteCommitter(who Reader, offsets []Offset) {
	c, s := g.coordinator, &g.committers
	noted := Committer{Reader: who.clone(), Partitions: make([]meta.Key, len(offsets)), Last: c.env.Clock.Now()}
	for i, o := range offsets {
		noted.Partitions[i] = o.Key
	}
	at, known := slices.BinarySearchFunc(s.list, who, Committer.compare)
	growth := noted.bytes()
	if known {
		growth -= s.list[at].bytes()
	}
	if !known && len(s.list) == committersMax || !c.hasRoom(g.id, growth) {
		return
	}
	if s.bytes += growth; known {
		s.list[at] = noted
		return
	}
	s.list = slices.Insert(s.list, at, noted)
	g.readersChanged()
	if s.timer == nil {
		s.timer = c.env.Clock.After(committerMemory, g.expireCommitters)
	}
}

func (g *group) expireCommitters() {
	defer g.coordinator.deliver()
	clock, old := g.coordinator.env.Clock, g.committers.list
	var kept committers
	next := committerMemory
	for _, committer := range old {
		if left := committerMemory - clock.Now().Sub(committer.Last); left > 0 {
			kept.list, kept.bytes, next = append(kept.list, committer), kept.bytes+committer.bytes(), min(next, left)
		}
	}
	if len(kept.list) > 0 {
		kept.timer = clock.After(next, g.expireCommitters)
	}
	if g.committers = kept; len(kept.list) < len(old) {
		g.readersChanged()
	}
	g.account()
}

func (g *group) forgetCommitters() {
	if g.committers.timer != nil {
		g.committers.timer.Stop()
		g.readersChanged()
	}
	g.committers = committers{}
}
