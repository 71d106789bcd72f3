package group

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/cover"
)

var markFetchBehindWrite = cover.New("group: an offset fetch waits for a record in flight")

// Commit asks to store offsets. A reader that assigns its own partitions, or an operator,
// gives no member and NoGeneration, which is accepted while the group has no members.
type Commit struct {
	Caller
	// From is remembered if the caller is no member. An operator leaves it empty.
	From Reader
	// Offsets have no metadata beyond MetadataBytesMax. Of two for one partition the later counts.
	Offsets []Offset
	// RetentionMillis replaces the usual seven days if it is positive.
	RetentionMillis int64
}

// Commit stores all of the offsets or none, and calls done once they are synced.
func (c *Coordinator) Commit(commit Commit, done func(*kerr.Error)) {
	defer c.deliver()
	g, err := c.find(commit.Group)
	if err == nil {
		err = checkCommitter(g, commit)
	}
	if err == nil && len(commit.Offsets) > 0 {
		if err = c.startCommit(g, commit, done); err == nil {
			return
		}
	}
	answer(c, done, err)
}

func checkCommitter(g *group, commit Commit) *kerr.Error {
	switch {
	case g != nil && g.consumer != nil:
		return g.consumer.checkCaller(commit.Caller, commit.Offsets)
	case g != nil:
		return g.classic.checkCommitter(commit.Caller)
	case commit.Generation >= 0:
		return kerr.GroupIDNotFound
	}
	return nil
}

func (c *Coordinator) startCommit(g *group, commit Commit, done func(*kerr.Error)) *kerr.Error {
	if err := c.checkWritable(); err != nil {
		return err
	}
	if g == nil && !c.hasRoom(commit.Group, emptyGroupBytes(commit.Group)) {
		return kerr.InvalidCommitOffsetSize
	}
	g = c.findOrAdd(commit.Group)
	defer g.account()

	offsets := commit.stamped(g.partition.clock(c.env.Clock.Now()))
	growth := g.offsets.growth(offsets)
	if !c.hasRoom(g.id, growth) {
		return kerr.InvalidCommitOffsetSize
	}
	c.memory.state += growth
	if commit.Generation < 0 && commit.From != (Reader{}) {
		g.noteCommitter(commit.From, offsets)
	}
	g.write(record{kind: kindCommit, offsets: offsets})
	g.whenSynced(func(*kerr.Error) { c.memory.state -= growth })
	g.answerWhenSaved(g.offsets.stepsBack(offsets), done)
	return nil
}

// stamped returns the offsets as a record holds them.
func (commit Commit) stamped(now uptime) []Offset {
	offsets := slices.Clone(commit.Offsets)
	for i := range offsets {
		o := &offsets[i]
		assert.That(len(o.Metadata) <= MetadataBytesMax && o.Key.Index >= 0, "the caller has checked each offset")
		o.committed, o.retention = now, min(max(uptime(commit.RetentionMillis), 0), uptimeMax)
	}
	slices.Reverse(offsets)
	slices.SortStableFunc(offsets, compareOffsets)
	return slices.CompactFunc(offsets, func(a, b Offset) bool { return a.Key == b.Key })
}

// CheckFetcher is for a caller of Fetch that says who it is, as one under the consumer protocol does.
func (c *Coordinator) CheckFetcher(caller Caller) *kerr.Error {
	g, _ := c.find(caller.Group)
	if g == nil || g.consumer == nil || caller.Generation < 0 {
		return nil
	}
	return g.consumer.checkCaller(caller, nil)
}

// CheckAbsence says whether a reader may be told that its group has no offset. A coordinator without
// its lease may have a successor that has one, and the reader would skip to the end.
func (c *Coordinator) CheckAbsence() *kerr.Error {
	if c.lacksLease() {
		return kerr.CoordinatorNotAvailable
	}
	return nil
}

// Fetch gives a group's offsets, which are good until done returns. It waits for the commits in
// flight, or a partition's new owner could start from before the last commit of its old one.
func (c *Coordinator) Fetch(id string, done func(Offsets, *kerr.Error)) {
	defer c.deliver()
	g, err := c.find(id)
	if g != nil && len(g.writes) > 0 {
		markFetchBehindWrite.Hit()
		err = c.checkQueue()
	}
	if g == nil || err != nil {
		answer(c, func(err *kerr.Error) { done(Offsets{}, err) }, err)
		return
	}
	g.answerWhenSynced(func(err *kerr.Error) {
		if err != nil {
			done(Offsets{}, err)
			return
		}
		done(g.offsets, nil)
	})
}
