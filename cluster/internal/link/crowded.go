package link

// Crowded reports whether what can wait should, so that the path has room for raft and heartbeats.
// The path may be nil.
func (p *Path) Crowded() bool {
	return p.Closed() || len(p.queue) >= queuedMax/4 || p.unsent > unsentBytesMax/8
}
