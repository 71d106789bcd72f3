package client

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// unsignedToken names the administrator, and says that it needs no signature.
const unsignedToken = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJyb290IiwiaWF0IjoxLCJleHAiOjk5OTk5OTk5OTksImtleSI6IjEifQ."

// beIntruder has no password, and must get nothing whatever befalls the broker.
func beIntruder(a *actor) {
	for !a.stopping {
		a.rest(a.r.Duration(a.mix.Storm/20, a.mix.Storm/4))
		partitions := a.partitions()
		if len(partitions) == 0 || !a.turnTo(mix.OneOf(a.r, a.brokers...)) || !a.dial() {
			continue
		}
		switch a.r.IntN(4) {
		case 0:
			if a.logIn(mix.OneOf(a.r, a.byPassword(mix.Administrator, "a guess", 0.5), oauth.Auth{Token: unsignedToken}.AsMechanism())) == admitted {
				a.history.Violate(check.Guarded, "the intruder has logged in")
			}
			continue
		case 1:
			// It stops half way, when it has named a user.
			receive[kmsg.Response](a, a.send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"}))
			receive[kmsg.Response](a, a.send(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + mix.Administrator + ",r=nonce")}))
		}
		a.trespass(mix.OneOf(a.r, kmsg.ACLOperationRead, kmsg.ACLOperationWrite), mix.OneOf(a.r, partitions...))
		a.conn = nil // Left open, for the broker to deal with.
	}
}

// trespass tries what the actor has never had the right to.
func (a *actor) trespass(operation kmsg.ACLOperation, p *check.Partition) {
	records := kafkawire.Batch{Records: []kafkawire.Record{{Value: []byte("never stored")}}}.Encode()
	if a.try(operation, p, records) == admitted {
		a.history.Violate(check.Guarded, "%s may %s %s, and has never had that right", a.name, operation, p)
	}
}

// try fetches or produces on the connection that the actor has. The right is checked before
// anything else, so every other error means that it was given.
func (a *actor) try(operation kmsg.ACLOperation, p *check.Partition, records []byte) verdict {
	var request kmsg.Request = produceTo(a.version(3, 12), 1, p.Topic.Name, p.Index, records)
	if operation == kmsg.ACLOperationRead {
		request = fetchAll(a, p)
	}
	response, _ := receive[kmsg.Response](a, a.send(request))
	var code int16
	switch r := response.(type) {
	case *kmsg.ProduceResponse:
		code = r.Topics[0].Partitions[0].ErrorCode
	case *kmsg.FetchResponse:
		if len(r.Topics) == 0 {
			return unanswered
		}
		if fetched := r.Topics[0].Partitions[0]; len(fetched.RecordBatches) == 0 {
			code = fetched.ErrorCode
		}
	default:
		return unanswered
	}
	if code == kerr.TopicAuthorizationFailed.Code {
		return refused
	}
	return admitted
}
