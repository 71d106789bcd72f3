package raid

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// tree is a system's /sys, /proc and /dev. Only those loaded from testdata were recorded; the
// rest are built here after the kernel's documentation of md and of the block layer.
type tree struct {
	t    *testing.T
	root string
}

const blockFolder = "sys/devices/virtual/block/"

func newTree(t *testing.T) tree { return tree{t, t.TempDir()} }

// recorded inspects the one file system of a recording.
func recorded(t *testing.T, name string) Storage {
	text, err := os.ReadFile("testdata/recorded-" + name + ".txt")
	require.NoError(t, err)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")[1:]
	tr := newTree(t)
	tr.add(lines...)
	mount := strings.Fields(strings.TrimPrefix(lines[0], "proc/self/mountinfo ="))
	return inspect(tr.root, filepath.Join(mount[4], "data"), mount[2], Geometry{})
}

// add takes lines of "path = content" and "path -> target".
func (tr tree) add(lines ...string) {
	for _, line := range lines {
		name, value, isLink := strings.Cut(line, " -> ")
		if !isLink {
			name, value, _ = strings.Cut(line, " =")
			value = strings.TrimPrefix(value, " ")
		}
		path := filepath.Join(tr.root, name)
		require.NoError(tr.t, os.MkdirAll(filepath.Dir(path), 0o700))
		if isLink {
			require.NoError(tr.t, os.Symlink(value, path))
		} else {
			require.NoError(tr.t, os.WriteFile(path, []byte(value+"\n"), 0o600))
		}
	}
}

// device takes a name such as md0 or sda/sda1, and members that are made if they are missing.
func (tr tree) device(name, members string, settings ...string) {
	tr.add(blockFolder + name + "/ro = 0")
	for _, setting := range settings {
		tr.add(blockFolder + name + "/" + setting)
	}
	for member := range strings.FieldsSeq(members) {
		tr.device(member, "")
		tr.add(blockFolder + name + "/slaves/" + filepath.Base(member) + " -> ../../" + member)
	}
}

func (tr tree) md(name, members, level, disks, chunk string, settings ...string) {
	tr.device(name, members, "md/level = "+level, "md/raid_disks = "+disks, "md/chunk_size = "+chunk)
	for _, setting := range settings {
		tr.add(blockFolder + name + "/md/" + setting)
	}
}

func (tr tree) mapper(name, members, label, uuid string) {
	tr.device(name, members, "dm/name = "+label, "dm/uuid = "+uuid)
}

func (tr tree) partition(name, startSectors string) {
	tr.device(name, "", "partition = 1", "start = "+startSectors)
}

// mount inspects a file system on the device.
func (tr tree) mount(device string, stated Geometry) Storage {
	tr.add("sys/dev/block/9:0 -> ../../../"+blockFolder+device,
		"proc/self/mountinfo = 40 1 9:0 / /srv rw shared:7 - xfs /dev/"+filepath.Base(device)+" rw")
	return inspect(tr.root, "/srv/data", "9:0", stated)
}
