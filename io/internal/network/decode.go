package network

import (
	"fmt"
	"runtime"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
)

// heavyDecodersMax bounds the workspaces that a listener keeps, however many cores there are.
const heavyDecodersMax = 8

// heavyDecoders holds the decoders that are not in use. A nil one has yet to be made.
type heavyDecoders chan env.Decoder

func newHeavyDecoders() heavyDecoders {
	pool := make(heavyDecoders, min(runtime.GOMAXPROCS(0), heavyDecodersMax))
	for range cap(pool) {
		pool <- nil
	}
	return pool
}

func (r *reader) decode(body []byte, heavy bool) (env.Message, error) {
	e := r.endpoint
	if !heavy {
		return e.decode(&r.light, body)
	}
	decoder := <-e.heavy
	message, err := e.decode(&decoder, body)
	e.heavy <- decoder
	return message, err
}

// decode empties slot if the decoder panics, since nobody knows what state that left it in.
func (e *endpoint) decode(slot *env.Decoder, body []byte) (message env.Message, err error) {
	defer contain(&err)
	decoder := *slot
	*slot = nil
	if decoder == nil {
		decoder = e.service.NewDecoder()
	}
	message, err = decoder.Decode(body)
	*slot = decoder
	assert.That(message != nil || err != nil, "a decoder gives a message or an error")
	return message, err
}

func (e *endpoint) admit(size int, head [env.HeadBytes]byte) (admission env.Admission, err error) {
	defer contain(&err)
	admission, err = e.service.Admit(size, head)
	if err == nil && (admission.CostBytes < size || admission.CostBytes > e.limits.MemoryBytes) {
		err = fmt.Errorf("a frame of %d bytes was admitted at a cost of %d, with %d bytes of memory for all frames",
			size, admission.CostBytes, e.limits.MemoryBytes)
	}
	return admission, err
}

// contain turns a panic into the end of one connection. That is safe only around pure functions,
// which cannot have damaged anything shared; it never covers a Post.
func contain(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic on a frame: %s", assert.WithStack(cause))
	}
}
