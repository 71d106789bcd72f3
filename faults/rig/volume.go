package rig

import (
	"os"

	"github.com/sluice/sluice/internal/units"
)

// volumeBytes is the size of a sparse file, so only what is written takes space.
const volumeBytes = 16 * units.GiB

// volume is a file system on a loop device, both made by the rig.
type volume struct {
	// path is the mount point.
	path       string
	fileSystem string
	// device stays open for the volume's life, so that the kernel cannot give its number to
	// anyone else. Closing it, or the end of the process, detaches it once it is unmounted.
	device  *os.File
	mounted bool
	// shutdown stops the file system that a descriptor is on.
	shutdown func(descriptor int) error
}
