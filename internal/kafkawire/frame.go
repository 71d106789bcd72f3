// Package kafkawire is the client's side of Kafka's wire format, for simulated clients and tests.
// It shares no code with the broker's side, so that each checks the other.
package kafkawire

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Correlation ties a reply to its request.
type Correlation int32

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("sluice-sim"))

// Frame encodes a request at the version that it has been given.
func Frame(request kmsg.Request, id Correlation) []byte {
	return formatter.AppendRequest(nil, request, int32(id))
}

// Replies cuts a stream of bytes into frames. The zero value is ready to use.
type Replies struct{ unread []byte }

// Add takes more of the stream, and copies it.
func (r *Replies) Add(data []byte) { r.unread = append(r.unread, data...) }

// Next returns the next whole frame without its length, or nil. The caller may keep it.
func (r *Replies) Next() []byte {
	if len(r.unread) < 4 {
		return nil
	}
	end := 4 + int(binary.BigEndian.Uint32(r.unread))
	if len(r.unread) < end {
		return nil
	}
	frame := r.unread[4:end:end]
	r.unread = r.unread[end:]
	return frame
}

// Decode reads a frame into the response that is due, which must have its version set.
func Decode(frame []byte, id Correlation, response kmsg.Response) error {
	r := kbin.Reader{Src: frame}
	if got := Correlation(r.Int32()); got != id {
		return fmt.Errorf("reply %d came where %d was due", got, id)
	}
	if response.IsFlexible() && response.Key() != int16(kmsg.ApiVersions) {
		kmsg.SkipTags(&r)
	}
	if err := response.ReadFrom(r.Src); err != nil {
		return fmt.Errorf("reply %d, to %s: %w", id, kmsg.NameForKey(response.Key()), err)
	}
	return nil
}
