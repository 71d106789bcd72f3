// Package memory divides a node's one memory budget and pools its large buffers.
package memory

// Budget gives each use of memory a fixed share, so that none can starve another. What is
// left over, about a fifth, is for partitions, connections and the garbage collector.
type Budget struct {
	// Requests holds frames from the moment their size is known until they have been handled.
	Requests int64
	// Tail holds the stores' buffers, which serve as the cache of recent data once written.
	Tail int64
	// Replies holds what is read from disk until it has been sent.
	Replies int64
	// Index holds the indexes of the segments being filled, and cached pages of the others.
	Index     int64
	Producers int64
	Groups    int64
	Sessions  int64
}

// Split divides total.
func Split(total int64) Budget {
	return Budget{
		Requests:  total / 5,
		Tail:      total / 4,
		Replies:   total / 8,
		Index:     total / 8,
		Producers: total / 32,
		Groups:    total / 32,
		Sessions:  total / 32,
	}
}
