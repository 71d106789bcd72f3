package run

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/world"
)

var (
	plainFaults = map[world.DiskFault]check.Fault{
		world.FailedRead: check.FailedCall, world.FailedCall: check.FailedCall,
		world.FailedWrite: check.FailedWrite, world.FailedSync: check.FailedWrite,
		world.NoSpace: check.FullDisk, world.Stall: check.Stall,
		world.IgnoredSync: check.LyingDevice, world.ArrayLoss: check.LostArray,
	}
	damaging = []world.DiskFault{world.Rot, world.BadSector, world.WriteHole, world.LostWrite, world.MisdirectedWrite, world.Overwritten}
	journals = map[string]check.Fault{"raft": check.DamagedMaster, "groups": check.DamagedGroups}
)

// Where a frame's header has its fields, and its length.
const atPosition, atSynced, headerBytes = 16, 48, 64

// noteFaults tells the history which kinds of fault really struck.
func (r *Run) noteFaults() {
	for _, disk := range r.drives {
		// A journal bears the loss of any one block.
		blocksHit := map[string]int64{}
		for _, hit := range disk.Hits() {
			if hit.Fault == world.ArrayLoss && disk.abandoned {
				r.History.Struck(check.FailedWrite) // Until the restore, that is all that it was.
			} else if fault, plain := plainFaults[hit.Fault]; plain {
				r.History.Struck(fault)
			}
			if !slices.Contains(damaging, hit.Fault) {
				continue
			}
			store, _, isSegment := parseSegment(hit.File)
			if name, isIdentity := strings.CutSuffix(hit.File, ".store"); isIdentity {
				store = name
			}
			if fault, isJournal := journals[store]; isJournal {
				if blocksHit[store] += env.RoundUp(hit.Bytes) / env.BlockBytes; blocksHit[store] > 1 {
					r.History.Struck(fault)
				}
			} else if isSegment || strings.HasSuffix(hit.File, ".free") && hit.Fault == world.BadSector {
				r.History.Struck(check.Damage)
			}
		}
	}
}

// noteDamage looks for damage that a recovery can do nothing about, and is called around each. A
// broker cannot tell a torn write from damage to a frame that no later frame vouches for.
func (h *host) noteDamage() {
	for _, d := range h.disks {
		disk := d.Disk
		hits := slices.DeleteFunc(disk.Hits(), func(hit world.Hit) bool { return !slices.Contains(damaging, hit.Fault) || hit.FileNow != hit.File })
		if hasLostIdentity(disk, hits) {
			h.History.Struck(check.LostIdentity)
		}
		vouched := map[string]uint64{}
		for _, hit := range hits {
			store, segment, isSegment := parseSegment(hit.File)
			if _, isJournal := journals[store]; !isSegment || isJournal {
				continue
			}
			if _, known := vouched[store]; !known {
				vouched[store] = vouchedFor(disk, store, hits)
			}
			if segment<<32+uint64(hit.Offset+hit.Bytes) > vouched[store] {
				h.History.Struck(check.DamagedTail)
			}
		}
	}
}

// hasLostIdentity reports whether the shared store has segments and nothing that says whose they
// are: neither a copy in the identity file nor the header that begins a segment.
func hasLostIdentity(disk *world.Disk, hits []world.Hit) (lost bool) {
	const file, magic, atMagic, identityBytes = "data.store", "sluice store", 4, 44
	identity := disk.ReadFile(file)
	for offset := int64(0); offset+identityBytes <= int64(len(identity)); offset += env.BlockBytes {
		if bytes.HasPrefix(identity[offset+atMagic:], []byte(magic)) && !isStruck(hits, file, offset, identityBytes) {
			return false
		}
	}
	for _, file := range disk.Files() {
		if store, segment, isSegment := parseSegment(file.Name); isSegment && store == "data" {
			data := disk.ReadFile(file.Name)
			if len(data) >= headerBytes && binary.LittleEndian.Uint64(data[atPosition:]) == segment<<32 && !isStruck(hits, file.Name, 0, headerBytes) {
				return false
			}
			lost = true
		}
	}
	return lost
}

func isStruck(hits []world.Hit, file string, offset, size int64) bool {
	return slices.ContainsFunc(hits, func(hit world.Hit) bool {
		return hit.File == file && hit.Offset < offset+size && offset < hit.Offset+hit.Bytes
	})
}

// vouchedFor is the furthest position that the header of an undamaged frame states as synced. It
// reads the format for itself, so that it does not depend on the recovery that is being tested.
func vouchedFor(disk *world.Disk, store string, hits []world.Hit) (synced uint64) {
	for _, file := range slices.Backward(disk.Files()) {
		name, segment, isSegment := parseSegment(file.Name)
		if !isSegment || name != store || segment < synced>>32 {
			continue
		}
		data := disk.ReadFile(file.Name)
		for offset := int64(0); offset+env.BlockBytes <= int64(len(data)); offset += env.BlockBytes {
			if !isStruck(hits, file.Name, offset, env.BlockBytes) && binary.LittleEndian.Uint64(data[offset+atPosition:]) == segment<<32+uint64(offset) {
				synced = max(synced, binary.LittleEndian.Uint64(data[offset+atSynced:]))
			}
		}
	}
	return synced
}

func parseSegment(file string) (store string, segment uint64, ok bool) {
	store, rest, _ := strings.Cut(file, "-")
	_, err := fmt.Sscanf(rest, "%d.log", &segment)
	return store, segment, err == nil
}
