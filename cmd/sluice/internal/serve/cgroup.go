package serve

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/units"
)

// memoryLimit is the most that a cgroup lets this process have, or noLimit.
type memoryLimit int64

const noLimit memoryLimit = math.MaxInt64

func systemLimit() memoryLimit { return readLimit(os.DirFS("/")) }

// readLimit takes the lowest of the process's cgroup and those above it, in version 2 or 1. In a
// container the path may not exist, since its own cgroup is mounted as the root.
func readLimit(root fs.FS) memoryLimit {
	limit := noLimit
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup") // A system without it has no cgroups.
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		mount, files := "sys/fs/cgroup", []string{"memory.max", "memory.high"}
		switch {
		case len(fields) < 3:
			continue
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			mount, files = "sys/fs/cgroup/memory", []string{"memory.limit_in_bytes"}
		case fields[1] != "":
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			for _, name := range files {
				text, _ := fs.ReadFile(root, path.Join(mount, group, name)) // What is missing, or "max", is no limit.
				if bytes, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && bytes > 0 {
					limit = min(limit, memoryLimit(bytes))
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return limit
}

// budget lowers the default to half the limit. The rest is for the collector, the binary, the
// metadata and the sockets, which the cgroup counts too.
func (l memoryLimit) budget(usual int64) int64 {
	return max(memoryMin, min(usual, int64(l)/2/units.MiB*units.MiB))
}

// warning is empty if a budget is safe under the limit.
func (l memoryLimit) warning(budget int64) string {
	if budget <= int64(l)/4*3 {
		return ""
	}
	return fmt.Sprintf("--memory %s leaves too little of the cgroup's limit of %s, so the kernel may kill this process: give at most three quarters of the limit",
		units.Bytes(budget), units.Bytes(l).Rounded())
}
