package serve

import (
	"os"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/internal/units"
)

// hugeBytesMax keeps a budget that is far above the machine's memory from being refused at once.
const hugeBytesMax = units.GiB

// preferHugePages asks for them where the kernel gives them only on request, which Go never makes.
// They make direct I/O cheaper, since it pins every page.
//
// The advice stays with the addresses, and Go reuses the lowest that are free. So it is given for
// one large block, which is freed without having been touched.
func preferHugePages(bytes int64) {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	if !strings.Contains(string(mode), "[madvise]") || strings.Contains(os.Getenv("GODEBUG"), "disablethp=1") {
		return
	}
	_ = unix.Madvise(make([]byte, min(bytes, hugeBytesMax)), unix.MADV_HUGEPAGE) // Small pages work too.
	debug.FreeOSMemory()
}
