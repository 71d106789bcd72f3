package kafka

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/units"
)

const (
	// produceBytesMax is Kafka's own limit on a request.
	produceBytesMax = 100 * units.MiB
	// otherBytesMax bounds every other request, and so how long its handler holds the loop.
	otherBytesMax = 4 * units.MiB
	// inflation is how many times its frame a request other than Produce is charged, for the
	// structures that it is decoded into.
	inflation = 32
	// helloBytesMax bounds ApiVersions, the one request that anybody can always send.
	helloBytesMax = 16 * units.KiB
)

// errRefused marks the causes of a closed connection that are the client's doing.
var errRefused = errors.New("refused a request")

// Admit is part of env.Service. What it refuses has no reply that a client could understand, so
// the connection is closed, as Kafka does.
func (s *Server) Admit(size int, head [env.HeadBytes]byte) (env.Admission, error) {
	key, version := kmsg.Key(binary.BigEndian.Uint16(head[:])), int16(binary.BigEndian.Uint16(head[2:]))
	api, share := apiFor(key), int(s.config.Budget.Requests)
	admission, limit := env.Admission{CostBytes: size * inflation}, min(share/inflation, otherBytesMax)
	switch {
	case api == nil:
		return admission, fmt.Errorf("%w: it is not Kafka's protocol, or has the unsupported API key %d", errRefused, key)
	case key == kmsg.ApiVersions && version >= 0:
		limit = min(limit, helloBytesMax)
	case version < api.least || version > api.most || key == kmsg.Produce && version < produceVersionMin:
		return admission, fmt.Errorf("%w: version %d of %s is not supported", errRefused, version, key.Name())
	case key == kmsg.Produce:
		limit = min(share, produceBytesMax)
		admission = env.Admission{CostBytes: min(share, size+min(4*size, share/128)), Heavy: true}
	}
	if size > limit {
		return admission, fmt.Errorf("%w: %s of %d bytes is above the limit of %d", errRefused, key.Name(), size, limit)
	}
	return admission, nil
}

// admitFrame is Admit for a frame that no driver has asked about.
func (s *Server) admitFrame(frame []byte) error {
	if len(frame) < env.HeadBytes {
		return fmt.Errorf("%w: it is not Kafka's protocol", errRefused)
	}
	_, err := s.Admit(len(frame), [env.HeadBytes]byte(frame))
	return err
}

// NewDecoder is part of env.Service.
func (s *Server) NewDecoder() env.Decoder { return &decoder{server: s} }

type decoder struct {
	server  *Server
	batches batch.Reader
	// clientID is the last one of a Produce, which the next most likely has too.
	clientID string
}

// Decode reads a request that Admit has let in.
func (d *decoder) Decode(frame []byte) (env.Message, error) {
	r := kbin.Reader{Src: frame}
	key := kmsg.Key(r.Int16())
	c := &call{server: d.server, api: apiFor(key), version: r.Int16(), correlation: r.Int32()}
	var err error
	if key == kmsg.Produce {
		if id := r.Span(max(0, int(r.Int16()))); string(id) != d.clientID {
			d.clientID = string(id)
		}
		c.clientID, c.flexible = d.clientID, c.version >= produceVersionFlexible
		c.produce, err = d.produce(&r, c.version)
	} else {
		err = c.decode(&r)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s version %d is malformed: %w", errRefused, key.Name(), c.version, err)
	}
	return c, nil
}

func (c *call) decode(r *kbin.Reader) error {
	if id := r.NullableString(); id != nil {
		c.clientID = *id
	}
	c.request = c.api.key.Request()
	c.request.SetVersion(c.version)
	if c.version > c.api.most {
		return r.Complete() // ApiVersions from the future is answered without being read.
	}
	if c.flexible = c.request.IsFlexible(); c.flexible {
		kmsg.SkipTags(r)
	}
	if !r.Ok() {
		return r.Complete()
	}
	// The request points into what it is read from, and may outlive the frame.
	return c.request.ReadFrom(bytes.Clone(r.Src))
}
