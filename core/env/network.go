package env

import (
	"errors"
	"time"
)

// Network carries frames: a big-endian 32-bit length, then that many bytes.
type Network interface {
	// Listen binds address, a host and a port, where port 0 picks a free one. Peers can
	// connect at once, but the service hears of them only after Start.
	Listen(address string, service Service, limits Limits) (Listener, error)
	// Dial connects to address, a host and a port. It fails if the peer refuses, cannot be
	// reached or has not answered within limits.Stall. The connection is like an accepted one,
	// with done in place of Service.Opened, and has the limits to itself; Limits.Connections and
	// Limits.Strangers are ignored. After a failure the service hears nothing.
	Dial(address string, service Service, limits Limits, done func(Conn, error))
}

// Listener is a bound address.
type Listener interface {
	// Address is the host and port that were bound.
	Address() string
	// Also binds one more address for the same service. Its connections have another profile,
	// and share the limits with this one's. It is started and closed on its own.
	Also(address string, profile Profile) (Listener, error)
	// Start begins to accept connections.
	Start()
	// Close frees the address. Connections that are open stay open.
	Close()
}

// Limits bound what the peers of one listener, or of one Dial, can make a driver hold.
type Limits struct {
	// Profile names the kind of connection, by which a driver chooses how to encrypt it.
	Profile Profile
	// Connections is the most trusted ones that may be open. One more is closed as it arrives,
	// or as it is trusted.
	Connections int
	// Strangers, if it has a count, makes every connection a stranger until Conn.Trust. The
	// service must then be a Greeter. The zero value trusts everybody.
	Strangers Strangers
	// MemoryBytes is shared by all frames that are being read or are not yet released. A
	// frame is charged its Admission.CostBytes before its body is read, and waits its turn
	// for that. One connection holds at most a quarter, unless it holds a single frame.
	MemoryBytes int
	// AllowanceBytes is what each connection may hold without drawing on MemoryBytes, so that
	// small requests never queue behind large ones.
	AllowanceBytes int
	// Unreleased is the most frames that one connection may have delivered and not released.
	Unreleased int
	// Idle closes a connection on which nothing has been received or sent for this long.
	Idle time.Duration
	// Stall closes a connection that takes this long to move the next 64 KiB of a frame, or
	// the rest of it, in either direction. While other frames wait for memory, one that is
	// being read gets a tenth of this.
	Stall time.Duration
}

// Profile is a kind of connection. That of a broker's first listener is the zero value, and each
// other has its name.
type Profile string

// NodeProfile is that of the connections between the nodes of a cluster.
const NodeProfile Profile = "cluster"

// Strangers bounds the connections that have yet to show who they are. They take none of
// Limits.Connections and none of Limits.MemoryBytes.
type Strangers struct {
	// Count is the most there may be. One more closes the oldest, so that those who only hold
	// places cannot keep out one who logs in.
	Count int
	// FrameBytes is the size of the largest frame that one may send.
	FrameBytes int
	// Patience is the time from arrival within which one must be trusted.
	Patience time.Duration
}

// StrangerBytes is about the most that a driver holds for a stranger, beside its one frame.
const StrangerBytes = 64 << 10

// ErrStranger is in the cause of a connection that was closed for passing Limits.Strangers.
var ErrStranger = errors.New("the peer has not logged in")

// Greeter is a Service that takes strangers.
type Greeter interface {
	// Greet runs on the loop with a stranger's frame, which neither Admit nor a Decoder has seen.
	// The frame is without its length, may be empty, and may be kept. The next is not read
	// until release has been called, once, on the loop.
	Greet(conn Conn, frame []byte, release func())
}

// Security is what the transport has established about a connection.
type Security struct {
	// Profile is that of the listener or the dial.
	Profile   Profile
	Encrypted bool
	// Subject is the name in the peer's verified certificate, written as in RFC 2253, such as
	// "CN=alice,O=Acme". It is empty if the peer showed none.
	Subject string
}

// HeadBytes is the length of the shortest frame, and how much of a frame Admit sees.
const HeadBytes = 4

// Service is the core's side of a listener, or of a connection that it dialled.
type Service interface {
	// Admit judges a frame by its size and first bytes, before any memory is spent on it.
	// An error closes the connection. It is pure, and is called from any thread.
	Admit(size int, head [HeadBytes]byte) (Admission, error)
	// NewDecoder is pure, and is called from any thread.
	NewDecoder() Decoder
	// Opened announces a connection, on the loop, before any of its messages.
	Opened(conn Conn)
	// Closed is the last call for a connection, on the loop, whichever side ended it. The
	// cause is nil if the peer hung up between frames or the core called Close.
	Closed(conn Conn, cause error)
}

// Admission is the price of one frame.
type Admission struct {
	// CostBytes covers the frame and what decoding it allocates. It is at least the frame's
	// size and at most Limits.MemoryBytes.
	CostBytes int
	// Heavy frames go to a small pool of decoders, which may keep large workspaces.
	Heavy bool
}

// Decoder turns frames into messages, away from the loop, one at a time.
type Decoder interface {
	// Decode gets a frame without its length. It may change the frame, and the message may
	// point into it. An error closes the connection, after the earlier messages are delivered.
	Decode(frame []byte) (Message, error)
}

// Message is a decoded frame.
type Message interface {
	// Deliver runs on the loop, in the order of the connection's frames. The core calls
	// release once, on the loop, when it has finished with the frame's bytes, even if the
	// connection has closed by then.
	Deliver(conn Conn, release func())
}

// Conn is one connection. It can be a map key. Its two directions are independent: reading
// never waits for a reply to leave, and a reply need not answer anything.
type Conn interface {
	// Peer is the remote host and port.
	Peer() string
	// Security does not change.
	Security() Security
	// Trust ends a stranger's limits, and sends its later frames through Admit and a Decoder. Call
	// it within Service.Opened, or before releasing a frame of Greet. It does nothing to a
	// connection that is trusted or closed.
	Trust()
	// Mute has the driver leave the peer's next frames in the socket for d, in place of any earlier
	// call's. Those that it has begun to read still come. D must be well below Limits.Idle.
	Mute(d time.Duration)
	// Send queues a reply. Replies leave in the order of the calls. The driver calls sent when
	// it has finished with the reply, also if the connection is closed and it never left.
	Send(reply Reply, sent func())
	// Close ends the connection once the replies already queued have left. No message is
	// delivered after it. It may be called more than once.
	Close()
}

// Reply is a frame that has yet to be encoded.
type Reply interface {
	// Encode appends the frame's bytes, its length included, to parts. It is pure, and is
	// called at most once, from any thread.
	Encode(parts [][]byte) [][]byte
}
