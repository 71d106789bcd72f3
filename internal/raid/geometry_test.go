package raid

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAGeometryIsReadAsPeopleWriteIt(t *testing.T) {
	for text, want := range map[string]string{
		"level=raid6,disks=8,chunk=256KiB":         "level=raid6,disks=8,chunk=256KiB",
		"Chunk = 1 MiB , level = RAID-10, disks=4": "level=raid10,disks=4,chunk=1MiB",
		"level=1,disks=2":                          "level=raid1,disks=2",
		"":                                         "",
	} {
		var g Geometry
		require.NoError(t, g.Set(text))
		require.Equal(t, want, g.String())
	}
}

func TestAnImpossibleGeometryIsRefusedWithItsReason(t *testing.T) {
	for text, reason := range map[string]string{
		"raid6":                              `there is no key "raid6"`,
		"disks=4,chunk=64KiB":                "level must be",
		"level=raid7,disks=4,chunk=64KiB":    "level must be",
		"level=raid6,disks=3,chunk=64KiB":    "raid6 needs disks from 4",
		"level=raid0,disks=9999,chunk=64KiB": "to 1024",
		"level=raid10,disks=5,chunk=64KiB":   "even number",
		"level=raid5,disks=four":             "not a number of disks",
		"level=raid5,disks=4":                "needs a chunk",
		"level=raid5,disks=4,chunk=256KB":    "a controller's 256KB is 256KiB",
		"level=raid5,disks=4,chunk=1TiB":     "up to 1GiB",
		"level=raid5,disks=4,chunk=big":      "not a size",
		"level=raid5,level=raid6":            "gives level twice",
	} {
		_, err := ParseGeometry(text)
		require.ErrorContains(t, err, reason, text)
	}
}
