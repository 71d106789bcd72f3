package disk

import (
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/sim/world/internal/sched"
)

// Fault is a way in which a disk misbehaves.
type Fault int

// The faults. Package world documents them.
const (
	FailedRead Fault = iota
	FailedWrite
	FailedSync
	FailedCall
	NoSpace
	Stall
	LostWrite
	MisdirectedWrite
	IgnoredSync
	MemberFailure
	WriteHole
	Rot
	BadSector
	LatentSector
	Overwritten
	ArrayLoss
	faultKinds
)

func (f Fault) String() string {
	return [faultKinds]string{
		"failed read", "failed write", "failed sync", "failed call", "no space", "stall", "lost write",
		"misdirected write", "ignored sync", "member failure", "write hole", "rot", "bad sector",
		"latent sector", "overwritten", "array loss",
	}[f]
}

// Target narrows a fault. The zero value is anywhere.
type Target struct {
	// File is a name, or a pattern as in path.Match. The directory itself is ".".
	File   string
	Offset int64
	// Bytes of zero means up to the end.
	Bytes int64
}

// everything is the extent of an operation that has none.
var everything = extent{0, fileBytesMax}

func (t Target) extent() extent {
	if t.Bytes == 0 {
		return extent{t.Offset, fileBytesMax}
	}
	return extent{t.Offset, t.Bytes}
}

func matches(pattern, name string) bool {
	if pattern == "" || pattern == name {
		return true
	}
	matched, err := path.Match(pattern, name)
	assert.NoError(err, "a pattern for files is well formed")
	return matched
}

// Hit is one fault that fired.
type Hit struct {
	Fault Fault
	At    time.Duration
	// File is the name that the file had then. It is empty if the fault hit no file.
	File string
	// FileNow is the name that it has now. It is empty if the file is gone.
	FileNow string
	// Offset and Bytes are zero if the fault hit no particular part of the file.
	Offset, Bytes int64
}

type faults struct {
	// dice decides when rates fire.
	dice  *rand.Rand
	rates [faultKinds]float64
	armed []armedFault
	fired [faultKinds]int
	hits  []fileHit
}

type armedFault struct {
	fault  Fault
	target Target
}

type fileHit struct {
	Hit
	file *inode
}

// SetRate makes a fault strike each operation that it applies to with the given probability.
func (d *Disk) SetRate(fault Fault, probability float64) {
	assert.That(fault < Overwritten, "the fault is a cause, not a consequence")
	d.rates[fault] = probability
}

// Inject makes a fault strike once. Rot, BadSector and LatentSector strike now, somewhere in
// the written data of the target, if there is any. The others wait for the next operation on
// the target that they apply to, across crashes if need be.
func (d *Disk) Inject(fault Fault, target Target) {
	assert.That(fault < Overwritten, "the fault is a cause, not a consequence")
	if fault >= Rot {
		d.damage(fault, d.linkedFiles(target.File), target.extent())
	} else {
		d.armed = append(d.armed, armedFault{fault, target})
	}
}

// Calm ends all rates, waiting injections, holds and freezes. Damage that is done stays.
func (d *Disk) Calm() {
	d.rates, d.armed, d.frozenUntil = [faultKinds]float64{}, nil, 0
	d.ReleaseWrites()
	d.ReleaseSyncs()
}

// Fired is how often a fault has really struck.
func (d *Disk) Fired(fault Fault) int { return d.fired[fault] }

// Hits lists the faults that have really struck, oldest first.
func (d *Disk) Hits() []Hit {
	hits := make([]Hit, len(d.hits))
	for i, hit := range d.hits {
		hits[i] = hit.Hit
		if hit.file != nil && hit.file.linked {
			hits[i].FileNow = hit.file.name
		}
	}
	return hits
}

func (d *Disk) rolls(fault Fault) bool { return sched.Chance(d.dice, d.rates[fault]) }

// due reports whether a fault is to strike an operation.
func (d *Disk) due(fault Fault, n *inode, part extent) bool {
	for i, armed := range d.armed {
		if armed.fault == fault && matches(armed.target.File, n.name) && armed.target.extent().intersect(part).bytes > 0 {
			d.armed = slices.Delete(d.armed, i, i+1)
			return true
		}
	}
	return d.rolls(fault)
}

// strikes is due for a fault that has an effect as soon as it is due.
func (d *Disk) strikes(fault Fault, n *inode, part extent) bool {
	due := d.due(fault, n, part)
	if due {
		d.record(fault, n, part)
	}
	return due
}

func (d *Disk) record(fault Fault, n *inode, part extent) {
	hit := Hit{Fault: fault, At: d.sched.Now()}
	if n != nil {
		hit.File = n.name
	}
	if part != everything {
		hit.Offset, hit.Bytes = part.offset, part.bytes
	}
	d.fired[fault]++
	d.hits = append(d.hits, fileHit{hit, n})
	d.sched.Mix(uint64(fault), uint64(hit.Offset))
	d.sched.Tracef(d.label, "FAULT %v %q %d+%d", fault, hit.File, hit.Offset, hit.Bytes)
}

func (d *Disk) linkedFiles(pattern string) []*inode {
	return slices.DeleteFunc(slices.Clone(d.inodes), func(n *inode) bool { return !n.linked || !matches(pattern, n.name) })
}

func anyAddress(int64) bool { return true }

// pickBlock picks evenly among the written blocks in a part of some files whose addresses on
// the array are eligible. The file is nil if there are none.
func (d *Disk) pickBlock(files []*inode, part extent, eligible func(int64) bool) (picked *inode, pickedIndex int64) {
	first, limit := part.blocks()
	seen := 0
	for _, n := range files {
		for index := range n.image.Written(first) {
			if index >= limit {
				break
			}
			if !eligible(n.address + index*env.BlockBytes) {
				continue
			}
			if seen++; d.fate.IntN(seen) == 0 {
				picked, pickedIndex = n, index
			}
		}
	}
	return picked, pickedIndex
}

// damage strikes the media. The page cache is taken to have dropped the block by then.
func (d *Disk) damage(fault Fault, files []*inode, part extent) {
	n, index := d.pickBlock(files, part, anyAddress)
	if n == nil {
		return
	}
	d.dropCleanPage(n, index)
	switch fault {
	case Rot:
		within := part.intersect(blockExtent(index))
		offset := within.offset + d.fate.Int64N(within.bytes)
		n.edit(index, func(data []byte) { data[offset%env.BlockBytes] ^= 1 << d.fate.IntN(8) })
		d.record(Rot, n, extent{offset, 1})
	case BadSector:
		n.mark(index, unreadable)
		d.record(BadSector, n, blockExtent(index))
	default:
		d.spoilMember(n, index)
	}
}
