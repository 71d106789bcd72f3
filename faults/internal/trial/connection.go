package trial

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// connection is a client's end of one connection. It never reconnects: a trial's clients end
// with the broker that they spoke to.
type connection struct {
	bench          *bench
	peer           *world.Peer
	replies        kafkawire.Replies
	sent, answered kafkawire.Correlation
	// waiting has a function for each request that is owed a reply, oldest first.
	waiting []func(frame []byte)
}

func (b *bench) dial() *connection {
	c := &connection{bench: b}
	c.peer = b.world.Network().Dial("client", address, world.PeerHandler{Data: c.receive})
	return c
}

func call[R kmsg.Response](c *connection, request kmsg.Request, done func(R)) {
	c.sent++
	c.peer.Write(kafkawire.Frame(request, c.sent))
	response := request.ResponseKind()
	c.waiting = append(c.waiting, func(frame []byte) {
		c.answered++
		if err := kafkawire.Decode(frame, c.answered, response); err != nil {
			c.bench.fail(err)
			return
		}
		done(response.(R))
	})
}

func (c *connection) receive(data []byte) {
	c.replies.Add(data)
	for frame := c.replies.Next(); frame != nil; frame = c.replies.Next() {
		answer := c.waiting[0]
		c.waiting = c.waiting[1:]
		answer(frame)
	}
}
