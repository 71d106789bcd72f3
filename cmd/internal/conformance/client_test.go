package conformance

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
)

// patience ends a step that hangs. It says nothing about how fast a step should be.
const patience = time.Minute

// changes are the requests after which a broker may need to settle.
var changes = []kmsg.Key{kmsg.CreateTopics, kmsg.DeleteTopics, kmsg.CreatePartitions, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs,
	kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.AlterUserSCRAMCredentials}

// scene is one chapter as it is played to one broker.
type scene struct {
	t          *testing.T
	broker     *broker
	chapter    string
	normaliser *normaliser
	transcript transcript
}

// client is one connection, which is made again if the broker closes it.
type client struct {
	*scene
	conn net.Conn
	sent kafkawire.Correlation
}

func newClient(t *testing.T, b *broker, chapter string) *client {
	return (&scene{t: t, broker: b, chapter: chapter, normaliser: newNormaliser(b.address)}).connect()
}

func (s *scene) connect() *client {
	c := &client{scene: s}
	s.t.Cleanup(c.hangUp)
	return c
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

func (c *client) write(frame []byte) {
	if c.conn == nil {
		var err error
		c.conn, err = net.Dial("tcp", c.broker.address)
		require.NoError(c.t, err)
	}
	require.NoError(c.t, c.conn.SetDeadline(time.Now().Add(patience)))
	_, _ = c.conn.Write(frame) // The read that follows finds a connection that is closed.
}

// read gives nil if the broker closes the connection.
func (c *client) read() (frame []byte) {
	var length uint32
	err := binary.Read(c.conn, binary.BigEndian, &length)
	if err == nil {
		frame = make([]byte, length)
		_, err = io.ReadFull(c.conn, frame)
	}
	if err != nil {
		require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded, "no reply to the request after %q", c.transcript.last())
		c.hangUp()
		return nil
	}
	return frame
}

// exchange is a request whose reply is due.
type exchange struct {
	client  *client
	request kmsg.Request
	id      kafkawire.Correlation
}

func (c *client) send(request kmsg.Request) exchange {
	c.sent++
	c.write(kafkawire.Frame(request, c.sent))
	return exchange{c, request, c.sent}
}

// response gives nil if the broker closes the connection.
func (e exchange) response() kmsg.Response {
	c, key := e.client, kmsg.Key(e.request.Key())
	frame := c.read()
	if frame == nil {
		return nil
	}
	response := e.request.ResponseKind()
	if key == kmsg.ApiVersions && int16(binary.BigEndian.Uint16(frame[4:])) == kerr.UnsupportedVersion.Code {
		response.SetVersion(0)
	}
	require.NoError(c.t, kafkawire.Decode(frame, e.id, response), "after %q", c.transcript.last())
	if slices.Contains(changes, key) {
		c.broker.settle(c.t)
	}
	return response
}

// answers makes the reply a step of the transcript.
func (e exchange) answers(name string) kmsg.Response {
	response := e.response()
	e.client.note(name, e.request, response)
	return response
}

func (s *scene) note(name string, request kmsg.Request, response kmsg.Response) {
	name = fmt.Sprintf("%s (%s)", name, kindOf(request.Key(), request.GetVersion()))
	s.transcript = append(s.transcript, step{s.chapter, name, s.normaliser.flatten(response)})
}

func kindOf(key, version int16) string { return fmt.Sprintf("%s %d", kmsg.NameForKey(key), version) }

// ask is one step of the script.
func (c *client) ask(name string, request kmsg.Request) kmsg.Response {
	return c.send(request).answers(name)
}

// askAt is a step for each version from least to most.
func (c *client) askAt(least, most int16, name string, request kmsg.Request) {
	for version := least; version <= most; version++ {
		c.ask(name, at(version, request))
	}
}

// do sends a request whose reply is not compared.
func do[R kmsg.Response](c *client, request kmsg.Request) R {
	response := c.send(request).response()
	require.NotNil(c.t, response, "%s closed the connection", kindOf(request.Key(), request.GetVersion()))
	return response.(R)
}

// must prepares the ground for later steps.
func (c *client) must(request kmsg.Request) {
	for path, item := range c.normaliser.flatten(do[kmsg.Response](c, request)) {
		require.NotContains(c.t, item, "ErrorCode", "%s of %s, after %q", path, kindOf(request.Key(), request.GetVersion()), c.transcript.last())
	}
}

func (c *client) until(holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		require.True(c.t, time.Now().Before(deadline), "waited in vain after %q", c.transcript.last())
	}
}

func at[R kmsg.Request](version int16, request R) R {
	request.SetVersion(version)
	return request
}

func with[R any](request R, change func(R)) R {
	change(request)
	return request
}
