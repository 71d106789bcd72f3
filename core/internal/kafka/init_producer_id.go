package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/internal/meta"
)

// producerIDsPerGrant spares the master a write for each new producer.
const producerIDsPerGrant = 1000

// producerIDs is what is left of the master's last grant. After a restart the rest is skipped,
// so no id is given twice.
type producerIDs struct {
	next, end meta.ProducerID
	asking    bool
}

// initProducerID always gives a new id, as Kafka does for a producer without transactions.
func (s *Server) initProducerID(c *call, request *kmsg.InitProducerIDRequest) {
	s.env.Tasks.Go(func(t *env.Task) {
		response := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
		switch {
		case request.TransactionalID != nil && *request.TransactionalID == "", (request.ProducerID == -1) != (request.ProducerEpoch == -1):
			response.ErrorCode = kerr.InvalidRequest.Code
		case request.TransactionalID != nil:
			response.ErrorCode = kerr.UnsupportedVersion.Code
		case !s.allows(c, kmsg.ACLOperationIdempotentWrite, auth.Cluster()):
			response.ErrorCode = kerr.ClusterAuthorizationFailed.Code
		case s.grantProducerIDs(t) != nil:
			response.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		default:
			response.ProducerID, response.ProducerEpoch = int64(s.producerIDs.next), 0
			s.producerIDs.next++
			s.StockProducerIDs()
		}
		c.reply(response)
	})
}

func (s *Server) grantProducerIDs(t *env.Task) error {
	if s.producerIDs.next < s.producerIDs.end {
		return nil
	}
	granted, err := s.propose(t, meta.Command{GrantProducers: producerIDsPerGrant})
	if err == nil {
		s.producerIDs.next, s.producerIDs.end = granted.FirstProducer, granted.FirstProducer+producerIDsPerGrant
	}
	return err
}

// StockProducerIDs asks for a grant ahead of need, so that producers can start while no master answers.
func (s *Server) StockProducerIDs() {
	ids := &s.producerIDs
	if ids.asking || ids.end-ids.next > producerIDsPerGrant/2 {
		return
	}
	ids.asking = true
	s.master.Propose(meta.Command{GrantProducers: producerIDsPerGrant}, func(granted meta.Result, err error) {
		if ids.asking = false; err == nil {
			ids.next, ids.end = granted.FirstProducer, granted.FirstProducer+producerIDsPerGrant
		}
	})
}
