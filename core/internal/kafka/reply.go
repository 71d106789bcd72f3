package kafka

import (
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// header is how a reply begins.
type header struct {
	correlation int32
	tagged      bool
}

func (c *call) header() header {
	// A client must be able to read ApiVersions' reply before it knows which versions there are.
	return header{c.correlation, c.flexible && c.api.key != kmsg.ApiVersions}
}

// begin leaves room for the frame's length, which setLength fills in.
func (h header) begin(capacity int) []byte {
	frame := binary.BigEndian.AppendUint32(make([]byte, 4, capacity), uint32(h.correlation))
	if h.tagged {
		frame = append(frame, 0)
	}
	return frame
}

func setLength(frame []byte, total int) { binary.BigEndian.PutUint32(frame, uint32(total-4)) }

type plainReply struct {
	header   header
	response kmsg.Response
}

func (r *plainReply) Encode(parts [][]byte) [][]byte {
	frame := r.response.AppendTo(r.header.begin(128))
	r.response = nil // It is several times the frame, which a slow reader may keep for long.
	setLength(frame, len(frame))
	return append(parts, frame)
}
