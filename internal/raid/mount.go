package raid

import (
	"os"
	"path/filepath"
	"strings"
)

type mount struct {
	point, fileSystem, source string
	sameNumber                bool
}

// The kernel writes these characters of a path in octal.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`, `\043`, "#")

// findMount gives the mount that holds path, or the zero mount. One with the path's device
// number is best, since a deeper one may be hidden by a later mount above it. But some file
// systems give their files another number than their mount, and then the deepest decides.
func findMount(root, path, number string) mount {
	table, _ := os.ReadFile(filepath.Join(root, "proc/self/mountinfo"))
	var best mount
	for line := range strings.Lines(string(table)) {
		// 36 35 98:0 / /srv/data rw,noatime shared:1 - ext4 /dev/md0 rw,stripe=384
		before, after, _ := strings.Cut(line, " - ")
		where, what := strings.Fields(before), strings.Fields(after)
		if len(where) < 5 || len(what) < 2 {
			continue
		}
		m := mount{unescape.Replace(where[4]), what[0], unescape.Replace(what[1]), where[2] == number}
		if !strings.HasPrefix(path+"/", strings.TrimSuffix(m.point, "/")+"/") {
			continue
		}
		if (m.sameNumber && !best.sameNumber) || (m.sameNumber == best.sameNumber && len(m.point) >= len(best.point)) {
			best = m
		}
	}
	return best
}
