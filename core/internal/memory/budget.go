// Package memory divides a node's one memory budget and pools its large buffers.
package memory

// Budget gives each use of memory a fixed share, so that none can starve another. What is
// left over is for partitions and connections.
type Budget struct {
	// Requests holds frames from the moment their size is known until they have been handled.
	Requests int64
	// Tail holds the stores' buffers, which serve as the cache of recent data once written.
	Tail int64
	// Replies holds what is read from disk until it has been sent.
	Replies int64
	// Index holds the indexes of the segments being filled, and cached pages of the others.
	Index int64
	// Uploads holds objects while they are made and sent, and Copies what is read for them.
	Uploads, Copies int64
	// Cold holds the blocks of readers that are far behind, and Catalog the indexes of objects.
	Cold, Catalog int64
	// Views holds inflated records while views read them.
	Views     int64
	Producers int64
	Groups    int64
	Sessions  int64
	// Flow holds the table of recent readers, and what flow rules keep for each client.
	Flow int64
}

// Split divides total.
func Split(total int64) Budget {
	return Budget{
		Requests:  total / 5,
		Tail:      total / 6,
		Replies:   total / 8,
		Index:     total / 16,
		Uploads:   total / 8,
		Copies:    total / 64,
		Cold:      total / 10,
		Catalog:   total / 32,
		Views:     total / 20,
		Producers: total / 32,
		Groups:    total / 32,
		Sessions:  total / 32,
		Flow:      total / 128,
	}
}
