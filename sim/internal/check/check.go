// Package check judges a simulated run from what its clients were told and what they read.
//
// Clients report each thing that they see to a History. A broken promise becomes a Violation of
// one Check. Which checks a fault excuses is stated in one table, waivers, and nowhere else.
package check

import (
	"fmt"
	"slices"
	"time"
)

// Check is one promise.
type Check string

// The promises.
const (
	// Intact: every reply parses, and nothing corrupt or unsent is delivered.
	Intact Check = "intact"
	// Memory: buffers and caches stay within the budget.
	Memory Check = "memory"
	// Synced: nothing acknowledged or shown at the level synced is lost.
	Synced Check = "synced"
	// Written: a killed process loses nothing at the level written, and a clean stop nothing at all.
	Written Check = "written"
	// Capped: no crash costs more than the exposure cap, or than its ledger entry admits.
	Capped Check = "capped"
	// Prompt: what is acknowledged is synced within the cap's age, even if nothing follows it.
	Prompt Check = "prompt"
	// Reported: every loss is in the ledger, which forgets nothing, and consumers skip only those.
	Reported Check = "reported"
	// Dated: a ledger entry's time span covers the records that it lost.
	Dated Check = "dated"
	// Unreadable: no ledger entry lies over a record that can be read.
	Unreadable Check = "unreadable"
	// Undamaged: no entry blames damage, and a partition that only saw synced traffic has none.
	Undamaged Check = "undamaged"
	// Quiet: a clean stop adds nothing to the ledger.
	Quiet Check = "quiet"
	// Unique: one offset holds one record for ever, and epochs and producer ids never repeat.
	Unique Check = "unique"
	// Ordered: an idempotent producer's records are stored once, in order.
	Ordered Check = "ordered"
	// Sequenced: its oldest batch is never refused as out of sequence. Damage can force that, by
	// taking a batch that has had no ack from between two that remain.
	Sequenced Check = "sequenced"
	// Retained: records expire only as retention or a deletion allows.
	Retained Check = "retained"
	// Found: lookups by time agree with the records.
	Found Check = "found"
	// Filtered: a view leaves out no record that matches. One that does not match breaks Intact.
	Filtered Check = "filtered"
	// Committed: a group's offsets are kept, or rewind with an entry in the ledger.
	Committed Check = "committed"
	// Balanced: each generation of a group has one assignment, and its zombies cannot commit.
	Balanced Check = "balanced"
	// Owned: under the consumer protocol no partition has two owners, and no heartbeat an error without cause.
	Owned Check = "owned"
	// Steered: a group resumes where a reset or a clone has put it, and a dry run changes nothing.
	Steered Check = "steered"
	// Counted: a lag is the number of records that are left to read.
	Counted Check = "counted"
	// Receipted: a batch of which ingestion says that it was not stored is not.
	Receipted Check = "receipted"
	// Metadata: topics that were created or deleted stay so.
	Metadata Check = "metadata"
	// Tiered: what was acknowledged or shown at the level tier, or before a flush, outlives the array.
	Tiered Check = "tiered"
	// Archived: the tier gives back all that it was given, and nothing blames damage there.
	Archived Check = "archived"
	// Fenced: a node whose bucket has been restored elsewhere secures nothing more.
	Fenced Check = "fenced"
	// Swept: expired and deleted data, and orphans, leave the bucket.
	Swept Check = "swept"
	// Waited: a partition with failover=wait never reopens without its disk.
	Waited Check = "waited"
	// Moved: moves and clean restarts cost no record and no commit.
	Moved Check = "moved"
	// Agreed: in the calm all nodes have the same ledger and overview, with every acknowledged change.
	Agreed Check = "agreed"
	// Limited: over any span, a group reads and a producer writes no more than its rate allows, and a burst.
	// Like Barred, it is about a broker that shows an operator the rule before a request and after its reply.
	Limited Check = "limited"
	// Barred: a barred group reads nothing, and a closed topic refuses.
	Barred Check = "barred"
	// Copied: an archive equals its source.
	Copied Check = "copied"
	// Guarded: nobody logs in without a password, or reads or writes without ever having had the right.
	Guarded Check = "guarded"
	// Entitled: a broker goes by each change to users and ACLs that it has acknowledged, on open connections too.
	Entitled Check = "entitled"
	// Recovers: a node that has served once starts again, even on a full disk.
	Recovers Check = "recovers"
	// Progress: once faults stop, everything finishes, and deleted data leaves the disk.
	Progress Check = "progress"
)

// Fault is a kind of fault that excuses some check. Crashes of any kind, the network's faults,
// failed or late requests to a bucket, anything that befalls the cache directory, a restore,
// a failed member of an array and damage to an index or to one copy in a journal excuse none.
type Fault string

// The faults. One counts only if it really struck.
const (
	FailedCall     Fault = "failed read or call"
	FailedWrite    Fault = "failed write or sync"
	FullDisk       Fault = "full disk"
	Stall          Fault = "stall"
	ClockError     Fault = "clock error"
	Damage         Fault = "damage to a segment"
	DamagedTail    Fault = "damage to a frame with no witness"
	DamagedGroups  Fault = "damage to both copies of the groups' offsets"
	DamagedMaster  Fault = "damage to both copies of the metadata"
	LostIdentity   Fault = "loss of every copy of a store's identity"
	LyingDevice    Fault = "ignored sync"
	LostArray      Fault = "loss of the array with no restore"
	TakenOver      Fault = "restore while the old node serves"
	DamagedTier    Fault = "damage to an object"
	DamagedJournal Fault = "damage to the latest entry of the bucket's journal"
	DamagedRestore Fault = "restore after damage to an object"
	Silence        Fault = "a node of a cluster is cut off, or cannot hand over"
	GivenUp        Fault = "the operator gives up a disk"
	Hastened       Fault = "failover of a topic that was altered to durability=tier"
)

var (
	damaged = []Check{Synced, Written, Capped, Prompt, Undamaged, Quiet, Sequenced}
	// silent is for loss that the broker cannot know of, after which it may use offsets again.
	silent     = slices.Concat(damaged, []Check{Reported, Dated, Unique, Ordered, Retained, Filtered})
	everything = slices.Concat(silent, []Check{Found, Counted, Committed, Balanced, Owned, Steered, Metadata, Recovers, Progress, Tiered, Archived, Swept, Entitled})
)

// waivers is all that a fault may excuse. Nothing excuses Intact, Memory, Unreadable, Fenced or Guarded.
var waivers = map[Fault][]Check{
	FailedCall:     {Recovers},
	FailedWrite:    {Written, Prompt, Quiet, Recovers},
	FullDisk:       {Quiet},
	Stall:          {Prompt},
	ClockError:     {Dated},
	Damage:         damaged,
	DamagedTail:    silent,
	DamagedGroups:  {Committed, Balanced, Owned, Steered},
	DamagedMaster:  everything,
	LostIdentity:   {Recovers, Progress},
	LyingDevice:    everything,
	LostArray:      everything,
	TakenOver:      {Dated},
	DamagedTier:    {Archived, Swept, Dated},
	DamagedJournal: {Tiered, Archived, Swept, Dated, Committed, Balanced},
	DamagedRestore: {Committed, Balanced},
	Silence:        {Moved, Balanced},
	GivenUp:        {Waited, Dated},
	Hastened:       {Dated},
}

// Violation is a broken promise.
type Violation struct {
	Check   Check
	At      time.Duration
	Message string
}

func (v Violation) String() string { return fmt.Sprintf("%s, at %s: %s", v.Check, v.At, v.Message) }

// Violate notes a broken promise. Only the first of each check is kept.
func (h *History) Violate(check Check, format string, values ...any) {
	if !slices.ContainsFunc(h.violations, func(v Violation) bool { return v.Check == check }) {
		h.violations = append(h.violations, Violation{check, h.now(), fmt.Sprintf(format, values...)})
	}
}

// Struck notes that a fault really happened.
func (h *History) Struck(fault Fault) {
	if !slices.Contains(h.faults, fault) {
		h.faults = append(h.faults, fault)
	}
}

// Faults lists those that struck.
func (h *History) Faults() []Fault { return h.faults }

// Verdict gives the violations that no fault of the run excuses, earliest first.
func (h *History) Verdict() []Violation {
	return slices.DeleteFunc(slices.Clone(h.violations), func(v Violation) bool {
		return slices.ContainsFunc(h.faults, func(fault Fault) bool { return slices.Contains(waivers[fault], v.Check) })
	})
}
