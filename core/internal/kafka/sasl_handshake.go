package kafka

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
)

// saslHandshake begins a login, or another on a connection that has one. After version 0 the
// messages come bare, and only a stranger's frames can be read that way.
func (s *Server) saslHandshake(c *call, request *kmsg.SASLHandshakeRequest) {
	from, response := c.connection, kmsg.NewPtrSASLHandshakeResponse()
	if !s.config.Guard.IsOn() {
		response.ErrorCode = kerr.IllegalSaslState.Code
		c.reply(response)
		return
	}
	response.SupportedMechanisms = auth.Mechanisms(from.conn.Security().Encrypted)
	switch {
	case from.login != nil || request.Version == 0 && !from.stranger:
		response.ErrorCode, from.dismissed = kerr.IllegalSaslState.Code, true
	case !slices.Contains(response.SupportedMechanisms, request.Mechanism):
		response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
	default:
		from.login, from.bare = s.config.Guard.Begin(request.Mechanism, from.principal.Host), request.Version == 0
	}
	c.reply(response)
}

// bareStep has no way to tell of a failure but to hang up.
func (c *connection) bareStep(message []byte, release func()) {
	c.server.env.Tasks.Go(func(t *env.Task) {
		reply, err := c.step(t, message)
		if err != nil {
			c.conn.Close()
		} else {
			c.conn.Send(bareReply(reply), func() {})
		}
		release()
	})
}

type bareReply []byte

func (r bareReply) Encode(parts [][]byte) [][]byte {
	return append(parts, append(binary.BigEndian.AppendUint32(nil, uint32(len(r))), r...))
}
