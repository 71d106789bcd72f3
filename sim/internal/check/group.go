package check

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Group is what the members of one consumer group have seen.
type Group struct {
	name    string
	commits []*Commit
	// attempts names the assignment that took effect in each generation.
	attempts map[int32]uint32
	// rewound has the commits that came back lower, as they may from within a gap.
	rewound []rewind
	// claims is what each member under the consumer protocol has been told that it owns.
	claims []*Claim
}

type rewind struct {
	partition *Partition
	span
}

// Commit is one offset that a client sent, or its deletion. Its metadata names it, and may be
// padded with spaces before it is sent.
type Commit struct {
	Metadata        string
	retention       time.Duration
	partition       *Partition
	offset          Offset
	sentAt, ackedAt time.Duration
}

// Group returns the history of a group.
func (h *History) Group(name string) *Group {
	if h.groups[name] == nil {
		h.groups[name] = &Group{name: name, attempts: map[int32]uint32{}}
	}
	return h.groups[name]
}

// ZombieMetadata marks the commit of a member that has been replaced.
const ZombieMetadata = "stale"

// NoOffset is what a group has for a partition before a commit, and after a deletion.
const NoOffset Offset = -1

// Committing notes a commit that is about to be sent, once, or with NoOffset a deletion. A
// retention of zero is the default, which outlasts every run.
func (h *History) Committing(g *Group, p *Partition, offset Offset, retention time.Duration) *Commit {
	commit := &Commit{Metadata: strconv.Itoa(len(g.commits)), retention: retention, partition: p, offset: offset, sentAt: h.now(), ackedAt: forever}
	g.commits = append(g.commits, commit)
	return commit
}

// Committed notes a commit's ack.
func (h *History) Committed(commit *Commit) { commit.ackedAt = h.now() }

// Resumed checks the offset that a request sent at asked gave. It may be that of any commit,
// except one that a later one had certainly replaced by then.
func (h *History) Resumed(g *Group, p *Partition, offset Offset, metadata string, asked time.Duration) {
	given := &Commit{partition: p, offset: NoOffset, ackedAt: -1}
	if metadata == ZombieMetadata {
		// It was sent, so it does not break Intact. A group that loses its latest generation takes the zombie back.
		h.Violate(Balanced, "group %s has kept a zombie's commit of %s", g.name, p)
		return
	}
	if offset < 0 {
		given.ackedAt = h.lastVoided(g, p)
	} else {
		number, err := strconv.Atoi(strings.TrimSpace(metadata))
		if err != nil || number < 0 || number >= len(g.commits) || g.commits[number].Metadata != metadata ||
			g.commits[number].partition != p || offset > g.commits[number].offset {
			h.Violate(Intact, "group %s was given offset %d of %s with metadata %q, which nobody committed", g.name, offset, p, metadata)
			return
		}
		given = g.commits[number]
	}
	if offset < given.offset {
		g.rewound = append(g.rewound, rewind{p, span{offset, given.offset}})
	}
	for _, later := range g.commits {
		if later.partition != p || later.sentAt <= given.ackedAt || later.ackedAt >= asked || p.Topic.Doomed {
			continue
		}
		undone := fmt.Sprintf("group %s resumed %s at %d at %s, though a later commit of %d was acknowledged", g.name, p, offset, asked, later.offset)
		if h.cluster != nil && offset >= 0 {
			h.cluster.undone = undone
		} else {
			h.Violate(Committed, "%s", undone)
		}
	}
}

// lastVoided is the latest ack of a deletion, or of a commit that may have expired by now.
func (h *History) lastVoided(g *Group, p *Partition) time.Duration {
	last := time.Duration(-1)
	for _, commit := range g.commits {
		expired := commit.retention > 0 && h.now()-commit.sentAt >= commit.retention-commit.retention/driftShare
		if commit.partition == p && (commit.offset == NoOffset || expired) {
			last = max(last, commit.ackedAt)
		}
	}
	return last
}

// Assigned checks what a member was given, which a leader wrote as "ATTEMPT GENERATION MEMBER ...".
func (h *History) Assigned(g *Group, generation int32, member string, assignment []byte) {
	var attempt uint32
	var madeIn int32
	var madeFor string
	if _, err := fmt.Sscan(string(assignment), &attempt, &madeIn, &madeFor); err != nil || madeIn != generation || madeFor != member {
		h.Violate(Balanced, "%s was assigned %q in generation %d of group %s", member, assignment, generation, g.name)
	}
	if known, seen := g.attempts[generation]; seen && known != attempt {
		h.Violate(Balanced, "generation %d of group %s has two assignments", generation, g.name)
	}
	g.attempts[generation] = attempt
}
