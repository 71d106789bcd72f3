package serve

import (
	"os"
	"runtime/debug"
)

// fitHeap tunes Go's heap to the memory budget.
func fitHeap(budgetBytes int64) {
	preferHugePages(budgetBytes)
	// Most of the heap is long-lived buffers. Left alone, the collector would let it double.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budgetBytes + budgetBytes/8)
	}
}
