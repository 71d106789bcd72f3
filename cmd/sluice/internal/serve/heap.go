package serve

import (
	"os"
	"runtime/debug"

	"github.com/sluice/sluice/internal/units"
)

// headroomBytesMin is for what does not shrink with the budget: the runtime, the codecs' tables and the
// master's log. Without it, full caches under a small budget keep the collector running all the time.
const headroomBytesMin = 32 * units.MiB

// fitHeap tunes Go's heap to the memory budget.
func fitHeap(budgetBytes int64) {
	preferHugePages(budgetBytes)
	// Most of the heap is long-lived buffers. Left alone, the collector would let it double.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budgetBytes + max(budgetBytes/8, headroomBytesMin))
	}
}
