package raid

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/core/env"
)

// MD is the state of one array of the kernel's software RAID. Its words are the kernel's.
type MD struct {
	// Level is such as raid6 or linear.
	Level      string
	Disks      int
	ChunkBytes int64
	Layout     int
	// MissingDisks includes those that are still being rebuilt.
	MissingDisks int
	// Action is idle, resync, recover, check, repair, reshape or frozen; without redundancy it is empty.
	Action string
	// Progress is how much of Action is done, from 0 to 1.
	Progress float64
	// ConsistencyPolicy is none, resync, bitmap, journal or ppl.
	ConsistencyPolicy string
	// JournalMode is write-through or write-back, if there is a journal.
	JournalMode string
}

func readMD(folder attributes) (*MD, error) {
	md := &MD{
		Level:             folder.text("level"),
		Disks:             int(folder.number("raid_disks")),
		ChunkBytes:        folder.number("chunk_size"),
		Layout:            int(folder.number("layout")),
		MissingDisks:      int(folder.number("degraded")),
		Action:            folder.text("sync_action"),
		ConsistencyPolicy: folder.text("consistency_policy"),
		JournalMode:       folder.choice("journal_mode"),
	}
	if md.Level == "" || md.Disks <= 0 {
		return nil, fmt.Errorf("%s gives no level or no number of disks", folder)
	}
	if strings.Trim(md.Level, "0123456789") == "" {
		md.Level = "raid" + md.Level
	}
	var done, total float64
	if _, err := fmt.Sscanf(folder.text("sync_completed"), "%f / %f", &done, &total); err == nil && total > 0 {
		md.Progress = min(done/total, 1)
	}
	return md, nil
}

// Rebuilding reports whether the array is restoring its redundancy or changing its shape. A
// routine check or repair does not count.
func (md *MD) Rebuilding() bool {
	return md.Action == "recover" || md.Action == "resync" || md.Action == "reshape"
}

// HasWriteHole reports whether a power cut and a failed member together can destroy data that
// was not being written.
func (md *MD) HasWriteHole() bool {
	return md.geometry().HasParity() && md.ConsistencyPolicy != "journal" && md.ConsistencyPolicy != "ppl"
}

func (md *MD) geometry() env.Array {
	level := env.RAIDLevel(md.Level)
	if level == "raid4" { // differs from RAID 5 only in where the parity lies
		level = env.RAID5
	}
	array := Geometry{Level: level, Disks: md.Disks, ChunkBytes: md.ChunkBytes}.Array()
	if level == env.RAID10 {
		// Near copies share a row, and far or offset copies lie in other rows. If the near
		// copies do not divide the disks, the pattern takes as many chunks as disks to repeat.
		array.DataDisks = md.Disks
		if near := md.Layout & 0xff; near > 0 && md.Disks%near == 0 {
			array.DataDisks = md.Disks / near
		}
	}
	return array
}
