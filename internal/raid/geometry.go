package raid

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/units"
)

const (
	disksMax      = 1024
	chunkBytesMax = units.GiB
)

var disksMin = map[env.RAIDLevel]int{env.RAID0: 2, env.RAID1: 2, env.RAID5: 3, env.RAID6: 4, env.RAID10: 4}

// Geometry is the shape of an array that the kernel cannot see into, such as that of a hardware
// controller. It is a flag value, written as "level=raid6,disks=8,chunk=256KiB".
type Geometry struct {
	Level env.RAIDLevel
	// Disks counts parity and mirrors, but not spares.
	Disks      int
	ChunkBytes int64
}

// ParseGeometry reads what String writes. An empty text states nothing.
func ParseGeometry(text string) (Geometry, error) {
	var g Geometry
	if strings.TrimSpace(text) == "" {
		return g, nil
	}
	err := g.read(text)
	if err == nil {
		err = g.check()
	}
	if err != nil {
		return Geometry{}, fmt.Errorf("%q is not the geometry of an array: %w", text, err)
	}
	return g, nil
}

func (g *Geometry) read(text string) error {
	seen := map[string]bool{}
	for setting := range strings.SplitSeq(strings.ToLower(text), ",") {
		key, value, _ := strings.Cut(setting, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if seen[key] {
			return fmt.Errorf("it gives %s twice", key)
		}
		seen[key] = true
		switch key {
		case "level":
			g.Level = env.RAIDLevel("raid" + strings.TrimLeft(strings.TrimPrefix(value, "raid"), " -"))
		case "disks":
			disks, err := strconv.Atoi(value)
			if err != nil {
				return fmt.Errorf("%q is not a number of disks", value)
			}
			g.Disks = disks
		case "chunk":
			chunk, err := units.ParseBytes(value)
			if err != nil {
				return err
			}
			g.ChunkBytes = int64(chunk)
		default:
			return fmt.Errorf("there is no key %q; write it as level=raid6,disks=8,chunk=256KiB", key)
		}
	}
	return nil
}

func (g Geometry) check() error {
	fewest, known := disksMin[g.Level]
	switch {
	case !known:
		return errors.New("level must be raid0, raid1, raid5, raid6 or raid10")
	case g.Disks < fewest || g.Disks > disksMax:
		return fmt.Errorf("%s needs disks from %d to %d", g.Level, fewest, disksMax)
	case g.Level == env.RAID10 && g.Disks%2 != 0:
		return errors.New("raid10 needs an even number of disks")
	case g.Level == env.RAID1: // controllers show a chunk for mirrors too, and it means nothing
	case g.ChunkBytes <= 0 || g.ChunkBytes > chunkBytesMax || g.ChunkBytes%env.BlockBytes != 0:
		return fmt.Errorf("%s needs a chunk that is a multiple of 4KiB, up to 1GiB; a controller's 256KB is 256KiB", g.Level)
	}
	return nil
}

// Array is a healthy array of this shape, or the zero Array if there can be none.
func (g Geometry) Array() env.Array {
	array := env.Array{Level: g.Level, ChunkBytes: g.ChunkBytes}
	switch g.Level {
	case env.RAID0:
		array.DataDisks = g.Disks
	case env.RAID1:
		array.DataDisks, array.ChunkBytes = 1, 0
	case env.RAID5:
		array.DataDisks = g.Disks - 1
	case env.RAID6:
		array.DataDisks = g.Disks - 2
	case env.RAID10:
		array.DataDisks = g.Disks / 2
	}
	if array.DataDisks <= 0 {
		return env.Array{}
	}
	return array
}

func (g Geometry) String() string {
	switch {
	case g.Level == env.NoRAID:
		return ""
	case g.ChunkBytes == 0:
		return fmt.Sprintf("level=%s,disks=%d", g.Level, g.Disks)
	}
	return fmt.Sprintf("level=%s,disks=%d,chunk=%s", g.Level, g.Disks, units.Bytes(g.ChunkBytes))
}

// Set parses a flag.
func (g *Geometry) Set(text string) error {
	parsed, err := ParseGeometry(text)
	if err == nil {
		*g = parsed
	}
	return err
}

// Type names the flag's value in help texts.
func (*Geometry) Type() string { return "geometry" }
