package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// strangerFrameBytesMax has room for a step of a login, with its header.
	strangerFrameBytesMax = auth.MessageBytesMax + units.KiB
	// strangerPatience is how long a connection has to log in, and strangersMin how many always may at once.
	strangerPatience, strangersMin = 10 * time.Second, 16
	// greetingsMax bounds the frames that a stranger has the loop decode. A login takes about five.
	greetingsMax = 16
	// failurePause slows a client that tries again at once, by as much as Kafka does.
	failurePause = 100 * time.Millisecond
)

var (
	errNotLoggedIn    = errors.New("log in with SASL first")
	errOtherPrincipal = errors.New("a connection must log in again as the same principal")
)

// standing is how far a connection has come with logging in.
type standing struct {
	// stranger means that the driver gives its frames to Greet.
	stranger  bool
	greetings int
	// loggedIn means that its principal is settled, by SASL or by a node's word.
	loggedIn bool
	// login is the exchange under way. It is bare if its messages come without Kafka's framing.
	login  *auth.Login
	bare   bool
	expiry env.Timer
	// dismissed means that it begins no more requests, and closes once those begun are answered.
	dismissed bool
}

// strangersWithin gives the bounds of those who have yet to log in, out of the memory for requests.
func strangersWithin(requests int64) (limits env.Strangers, bytes int64) {
	const each = env.StrangerBytes + strangerFrameBytesMax
	bytes = requests / 4
	return env.Strangers{Count: int(max(strangersMin, bytes/each)), FrameBytes: strangerFrameBytesMax, Patience: strangerPatience}, bytes
}

// Opened is part of env.Service.
func (s *Server) Opened(conn env.Conn) {
	who, known := auth.Principal{Name: auth.Anonymous, Host: hostOf(conn.Peer())}, true
	if s.config.Guard.IsOn() {
		who, known = s.config.Guard.Identify(conn.Security().Subject, who.Host)
	}
	if s.open(conn, who).stranger = !known; known {
		conn.Trust()
	}
}

// Greet is part of env.Greeter. It decodes on the loop, which the size of a stranger's frames allows.
func (s *Server) Greet(conn env.Conn, frame []byte, release func()) {
	c := s.connections[conn]
	if c.bare {
		c.bareStep(frame, release)
		return
	}
	message, err := c.decodeGreeting(frame)
	if err != nil {
		s.complain(conn.Peer(), err)
		conn.Close()
		release()
		return
	}
	message.Deliver(conn, release)
}

func (c *connection) decodeGreeting(frame []byte) (env.Message, error) {
	if c.greetings++; c.greetings > greetingsMax {
		return nil, fmt.Errorf("%w: it has sent %d without a login", errRefused, greetingsMax)
	}
	if err := c.server.admitFrame(frame); err != nil {
		return nil, err
	}
	key := kmsg.Key(binary.BigEndian.Uint16(frame))
	if !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate}, key) {
		return nil, fmt.Errorf("%w: %s: %w", errRefused, key.Name(), errNotLoggedIn)
	}
	return c.server.NewDecoder().Decode(frame)
}

// step takes the client's next message. It returns an error only after a pause.
func (c *connection) step(t *env.Task, message []byte) ([]byte, error) {
	reply, who, err := c.login.Step(t, message)
	done := who.Name != ""
	if done && c.loggedIn && who.Name != c.principal.Name {
		err = errOtherPrincipal
		c.server.complain(c.conn.Peer(), err)
	}
	switch {
	case err != nil:
		t.Sleep(c.server.env.Clock, failurePause)
		return nil, err
	case done:
		c.settle(who)
	}
	return reply, nil
}

// settle makes the connection the principal's, for as long as its login holds.
func (c *connection) settle(who auth.Principal) {
	c.stopExpiry()
	if c.stranger {
		c.conn.Trust()
	}
	c.principal, c.standing = who, standing{loggedIn: true, dismissed: c.dismissed}
	if left := c.lifetime(); left > 0 && !c.closed {
		c.expiry = c.server.env.Clock.After(left, func() { c.dismiss(errors.New("its token has expired")) })
	}
}

// lifetime is how long the login has left, or zero if it has no end.
func (c *connection) lifetime() time.Duration {
	if expires := c.principal.Proof.Expires; expires != 0 {
		return max(time.Millisecond, expires.Time().Sub(c.server.env.Clock.Wall()))
	}
	return 0
}

func (c *connection) stopExpiry() {
	if c.expiry != nil {
		c.expiry.Stop()
	}
}

// accessChanged ends the connections whose logins have lapsed. A right that is revoked needs
// nothing here: each request asks for it, and so does each round of a fetch that waits.
func (s *Server) accessChanged(meta.TopicID) {
	if revision := s.master.State().Access.Revision; revision != s.accessRevision {
		s.accessRevision = revision
		for _, c := range slices.Clone(s.ordered) {
			c.checkLogin()
		}
	}
}

func (c *connection) checkLogin() {
	if c.principal.Proof == (auth.Proof{}) || c.dismissed {
		return
	}
	if cause := c.server.config.Guard.Lapse(c.principal); cause != nil {
		c.dismiss(cause)
	}
}

// dismiss lets writes and changes that are under way be answered, so that their senders know the
// outcome. What waits for records or for other clients is not waited for.
func (c *connection) dismiss(cause error) {
	c.server.complain(c.conn.Peer(), fmt.Errorf("the login of %s is over: %w", c.principal.Name, cause))
	c.dismissed = true
	if len(c.started) > 0 && slices.Contains([]kmsg.Key{kmsg.Fetch, kmsg.JoinGroup, kmsg.SyncGroup}, c.started[0].api.key) {
		c.conn.Close()
	}
	c.advance()
}
