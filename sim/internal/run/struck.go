package run

import (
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

// noteFaults tells the history which kinds of fault really struck.
func (r *Run) noteFaults() {
	for _, disk := range r.disks {
		// A journal bears the loss of any one block.
		blocksHit := map[string]int64{}
		for _, hit := range disk.Hits() {
			if fault, plain := plainFaults[hit.Fault]; plain {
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

// noteDamagedTails looks for the one kind of damage that a broker cannot tell from a torn write:
// to a frame that no later frame vouches for. It is called around each recovery.
func (r *Run) noteDamagedTails() {
	for _, disk := range r.disks {
		hits := slices.DeleteFunc(disk.Hits(), func(hit world.Hit) bool { return !slices.Contains(damaging, hit.Fault) || hit.FileNow != hit.File })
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
				r.History.Struck(check.DamagedTail)
			}
		}
	}
}

// vouchedFor is the furthest position that the header of an undamaged frame states as synced. It
// reads the format for itself, so that it does not depend on the recovery that is being tested.
func vouchedFor(disk *world.Disk, store string, hits []world.Hit) (synced uint64) {
	const atPosition, atSynced = 16, 48
	for _, file := range slices.Backward(disk.Files()) {
		name, segment, isSegment := parseSegment(file.Name)
		if !isSegment || name != store || segment < synced>>32 {
			continue
		}
		data := disk.ReadFile(file.Name)
		for offset := int64(0); offset+env.BlockBytes <= int64(len(data)); offset += env.BlockBytes {
			struck := slices.ContainsFunc(hits, func(hit world.Hit) bool {
				return hit.File == file.Name && hit.Offset < offset+env.BlockBytes && offset < hit.Offset+hit.Bytes
			})
			if !struck && binary.LittleEndian.Uint64(data[offset+atPosition:]) == segment<<32+uint64(offset) {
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
