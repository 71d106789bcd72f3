package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
)

// saslAuthenticate tells, from version 1, when a login by token ends, so that the client can log
// in again before then (KIP-368). A failure ends the connection.
func (s *Server) saslAuthenticate(c *call, request *kmsg.SASLAuthenticateRequest) {
	from, response := c.connection, &kmsg.SASLAuthenticateResponse{SASLAuthBytes: []byte{}}
	if from.login == nil {
		response.ErrorCode, response.ErrorMessage = explain(refuse(kerr.IllegalSaslState, "no login is under way: send SaslHandshake first"))
		c.reply(response)
		return
	}
	s.env.Tasks.Go(func(t *env.Task) {
		reply, err := from.step(t, request.SASLAuthBytes)
		from.dismissed = from.dismissed || err != nil
		switch {
		case errors.Is(err, auth.ErrBusy):
			c.finish(nil, nil) // Clients take a failed login as final, but come back after a hang-up.
			return
		case err != nil:
			response.ErrorCode, response.ErrorMessage = explain(refuse(kerr.SaslAuthenticationFailed, "%s", err))
		case from.login == nil:
			response.SessionLifetimeMillis = from.lifetime().Milliseconds()
		}
		response.SASLAuthBytes = append(response.SASLAuthBytes, reply...)
		c.reply(response)
	})
}
