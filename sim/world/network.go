package world

import "github.com/sluice/sluice/sim/world/internal/network"

type (
	// Network joins hosts, which are just names. Clients dial through it, and tests and
	// scenarios set its links and partitions. A process reaches it through Env.Network.
	Network = network.Network
	// Link is the quality of the way from one host to another. The zero value is perfect.
	Link = network.Link
	// NetworkStats counts traffic, the faults that really fired, and the memory held for frames.
	NetworkStats = network.Stats
	// Peer is the dialling end of a connection, for simulated clients.
	Peer = network.Peer
	// PeerHandler hears what happens to a Peer.
	PeerHandler = network.Handler
)

// Errors with which a Peer's connection ends, besides io.EOF.
var (
	ErrRefused  = network.ErrRefused
	ErrReset    = network.ErrReset
	ErrTimedOut = network.ErrTimedOut
)

// Network returns the world's one network. It begins with 10 Gbit/s and about 100 µs each way.
func (w *World) Network() *Network { return w.network }
