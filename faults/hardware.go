package faults

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

// Hardware is what is known of the storage of a real machine. A zero field is left to the
// scenario, or else to the drive's round figures.
type Hardware struct {
	// Drive is "hdd", "sata-ssd" or "nvme". It supplies the speeds that were not measured.
	Drive string
	Level env.RAIDLevel
	// Disks counts the members of the array, and DiskBytes is the size of one.
	Disks      int
	DiskBytes  int64
	ChunkBytes int64
	// ProtectedCache means that the write cache survives a power cut.
	ProtectedCache bool
	// Journal means that the array has closed the write hole.
	Journal bool

	// WriteLatency is that of one small direct write, and SyncLatency that of the sync after
	// it, the file system's journal included.
	WriteLatency, SyncLatency time.Duration
	// WriteBytesPerSecond is the bandwidth of one disk: the array's, over its data disks.
	WriteBytesPerSecond int64
}

// WriteTOML writes a [hardware] table, to paste into a scenario or to name in its hardware.file.
func (h Hardware) WriteTOML(out io.Writer) error {
	var table strings.Builder
	table.WriteString("[hardware]\n")
	add := func(known bool, format string, value any) {
		if known {
			fmt.Fprintf(&table, format+"\n", value)
		}
	}
	add(h.Drive != "", "drive = %q", h.Drive)
	add(h.Level != env.NoRAID, "raid = %q", h.Level)
	add(h.Disks > 0, "disks = %d", h.Disks)
	add(h.DiskBytes > 0, "disk_size = %q", units.Bytes(h.DiskBytes))
	add(h.ChunkBytes > 0, "chunk = %q", units.Bytes(h.ChunkBytes))
	add(h.ProtectedCache, "cache = %q", "protected")
	add(h.Journal, "journal = %t", true)
	add(h.WriteLatency > 0, "write_latency = %q", h.WriteLatency)
	add(h.SyncLatency > 0, "sync_latency = %q", h.SyncLatency)
	add(h.WriteBytesPerSecond > 0, `write_bandwidth = "%.3fMB/s"`, float64(h.WriteBytesPerSecond)/1e6)
	_, err := io.WriteString(out, table.String())
	return err
}
