package client

import (
	"encoding/binary"
	"errors"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

// refusals overhears the answers to produce requests. franz-go drops the message that comes
// with an error code, and retries some codes in silence, yet only the message can tell a full
// disk from the missing replicas that its code claims.
type refusals struct {
	mutex sync.Mutex
	last  error
}

// latest is why the broker refused records, unless it has since accepted a whole request.
func (r *refusals) latest() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.last
}

// explain adds the broker's own words to an error from franz-go.
func (r *refusals) explain(err error) error {
	var code *kerr.Error
	if last := r.latest(); errors.As(err, &code) && errors.Is(last, code) {
		return last
	}
	return kafkaclient.Explain(err, "")
}

func (r *refusals) hear(response *kmsg.ProduceResponse) {
	var refusal error
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil && partition.ErrorMessage != nil {
				refusal = kafkaclient.Explain(err, *partition.ErrorMessage)
			} else if err != nil && refusal == nil {
				refusal = r.explain(err)
			}
		}
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.last = refusal
}

func (r *refusals) overhear(conn net.Conn) net.Conn { return &overheard{Conn: conn, refusals: r} }

// overheard is a connection that passes on what it carries, unchanged.
type overheard struct {
	net.Conn
	refusals *refusals
	versions sync.Map // from the correlation id of each unanswered produce request
	unread   []byte
}

// Write is given one whole request at a time: size:4, key:2, version:2, correlation id:4.
func (o *overheard) Write(request []byte) (int, error) {
	header := kbin.Reader{Src: request}
	_, key, version, id := header.Int32(), header.Int16(), header.Int16(), header.Int32()
	if header.Ok() && kmsg.Key(key) == kmsg.Produce {
		o.versions.Store(id, version)
	}
	return o.Conn.Write(request)
}

// Read holds at most one response, whose size franz-go has checked before it reads on.
func (o *overheard) Read(buffer []byte) (int, error) {
	count, err := o.Conn.Read(buffer)
	o.unread = append(o.unread, buffer[:count]...)
	for len(o.unread) >= 4 {
		end := 4 + int(binary.BigEndian.Uint32(o.unread))
		if end > len(o.unread) {
			break
		}
		o.decode(kbin.Reader{Src: o.unread[4:end]})
		o.unread = o.unread[end:]
	}
	return count, err
}

func (o *overheard) decode(frame kbin.Reader) {
	version, isProduce := o.versions.LoadAndDelete(frame.Int32())
	if !isProduce {
		return
	}
	response := &kmsg.ProduceResponse{Version: version.(int16)}
	if response.IsFlexible() {
		kmsg.SkipTags(&frame)
	}
	if response.ReadFrom(frame.Src) == nil {
		o.refusals.hear(response)
	}
}
