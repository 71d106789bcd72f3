package raid

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/core/env"
)

// Alignment says how a file lies on the stripes of its array. A broker shifts its writes by Offset,
// and in an aligned extent those of whole stripes are then whole stripes on the array.
type Alignment struct {
	// Offset is how far past the start of a stripe the file begins, going by most of its bytes.
	Offset                  int64
	Extents, AlignedExtents int
	Bytes, AlignedBytes     int64
}

// extent is a run of a file that is contiguous on its device.
type extent struct{ fileOffset, deviceOffset, bytes int64 }

// StartBytes is where the file system begins on its array, or on its disk if there is no md
// array. The error says why that cannot be known.
func (s Storage) StartBytes() (int64, error) {
	if s.Device == nil {
		return 0, errors.New("the block device is unknown")
	}
	d, start := *s.Device, int64(0)
	for d.Kind == Partition {
		d, start = d.Below[0], start+d.StartBytes
	}
	switch {
	case d.Kind != Disk && d.Kind != MDArray:
		return 0, fmt.Errorf("the device mapper does not publish where %s lies on the devices under it", d.Label)
	case d.Kind == MDArray && d.MD.geometry().StripeBytes() != s.Array().StripeBytes():
		return 0, fmt.Errorf("the stripes are not those of %s, but of an array under it", d.Name)
	}
	return start, nil
}

// Alignment examines a file on this storage. Parts of it that have no place on the device yet
// do not count. The error says why there is no answer.
func (s Storage) Alignment(path string) (Alignment, error) {
	alignment, err := s.alignment(func() ([]extent, error) { return readExtents(path) })
	if err != nil {
		return Alignment{}, fmt.Errorf("cannot tell how %s lies on the stripes: %w", path, err)
	}
	return alignment, nil
}

// StripeOffset is the Offset of a file's Alignment, or zero if that cannot be known.
func (s Storage) StripeOffset(path string) int64 {
	alignment, _ := s.alignment(func() ([]extent, error) { return readExtents(path) })
	return alignment.Offset
}

func (s Storage) alignment(readExtents func() ([]extent, error)) (Alignment, error) {
	array := s.Array()
	switch {
	case array.StripeBytes() == 0:
		return Alignment{}, errors.New("the storage is not known to be striped")
	case s.FileSystem == "btrfs":
		return Alignment{}, errors.New("btrfs gives addresses of its own, not those of the device")
	}
	start, err := s.StartBytes()
	if err != nil {
		return Alignment{}, err
	}
	extents, err := readExtents()
	return measure(extents, start, array), err
}

func measure(extents []extent, start int64, array env.Array) (a Alignment) {
	stripe := array.StripeBytes()
	counts, bytes := map[int64]int{}, map[int64]int64{}
	for _, e := range extents {
		a.Extents, a.Bytes = a.Extents+1, a.Bytes+e.bytes
		offset := ((start+e.deviceOffset-e.fileOffset)%stripe + stripe) % stripe
		if offset%env.BlockBytes != 0 {
			continue // No write of whole blocks can end on its stripes.
		}
		if counts[offset], bytes[offset] = counts[offset]+1, bytes[offset]+e.bytes; bytes[offset] > a.AlignedBytes {
			a.Offset, a.AlignedExtents, a.AlignedBytes = offset, counts[offset], bytes[offset]
		}
	}
	return a
}
