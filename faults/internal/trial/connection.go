package trial

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/world"
)

// connection is a client's end of one connection. It never reconnects: a trial's clients end
// with the broker that they spoke to.
type connection struct {
	bench          *bench
	peer           *world.Peer
	sent, answered kafkawire.Correlation
	// These are used again for every frame, since a trial spends most of its time moving bytes.
	outgoing []byte
	incoming bytes.Buffer
	// waiting has a function for each request that is owed a reply, oldest first.
	waiting []func(frame []byte)
}

func (b *bench) dial() *connection {
	c := &connection{bench: b}
	c.peer = b.world.Network().Dial("client", address, world.PeerHandler{Data: c.receive})
	return c
}

// call sends a request. The bytes in its response are valid only while done runs.
func call[R kmsg.Response](c *connection, request kmsg.Request, done func(R)) {
	c.sent++
	c.outgoing = new(kmsg.RequestFormatter).AppendRequest(c.outgoing[:0], request, int32(c.sent))
	c.peer.Write(c.outgoing)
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
	const lengthBytes = 4
	c.incoming.Write(data)
	for c.incoming.Len() >= lengthBytes {
		size := lengthBytes + int(binary.BigEndian.Uint32(c.incoming.Bytes()))
		if c.incoming.Len() < size {
			return
		}
		answer := c.waiting[0]
		c.waiting = c.waiting[1:]
		answer(c.incoming.Next(size)[lengthBytes:])
	}
}
