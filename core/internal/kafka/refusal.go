package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/core/internal/producer"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/core/internal/store"
	"github.com/sluice/sluice/core/internal/view"
	"github.com/sluice/sluice/internal/meta"
)

// messageBytesMax keeps a message that quotes the client's text within a protocol string.
const messageBytesMax = 1024

// refusal is one of Kafka's errors with a message of our own.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(code *kerr.Error, format string, arguments ...any) error {
	return &refusal{code, fmt.Sprintf(format, arguments...)}
}

var (
	errUnknownPartition = refuse(kerr.UnknownTopicOrPartition, "there is no such topic or partition")
	errUnknownTopicID   = refuse(kerr.UnknownTopicID, "there is no topic with that id")
	errTopicDenied      = refuse(kerr.TopicAuthorizationFailed, "not allowed to do that to the topic")
	errClusterDenied    = refuse(kerr.ClusterAuthorizationFailed, "not allowed to do that to the cluster")
	errRepeated         = refuse(kerr.InvalidRequest, "it is named more than once in the request")
)

// codes has the first match win. A refusal that can pass gets a code that every client retries,
// even where Kafka has a more exact one that some take as final.
var codes = []struct {
	cause error
	code  *kerr.Error
}{
	{partition.ErrUncertain, kerr.RequestTimedOut},
	{partition.ErrTimestamp, kerr.InvalidTimestamp},
	{partition.ErrCeiling, kerr.NotEnoughReplicas},
	{partition.ErrReadOnly, kerr.NotEnoughReplicas},
	{partition.ErrArchived, kerr.PolicyViolation},
	{meta.ErrNoMaster, kerr.RequestTimedOut},
	{meta.ErrForgotten, kerr.RequestTimedOut},
	{partition.ErrTierBehind, kerr.NotEnoughReplicas},
	{store.ErrFenced, kerr.NotLeaderForPartition},
	{store.ErrFull, kerr.NotEnoughReplicas},
	{source.ErrClosed, kerr.NotLeaderForPartition},
	{source.ErrOutOfRange, kerr.OffsetOutOfRange},
	{producer.ErrOvertaking, kerr.NotEnoughReplicas},
	{producer.ErrOutOfOrder, kerr.OutOfOrderSequenceNumber},
	{producer.ErrStaleEpoch, kerr.InvalidProducerEpoch},
	{batch.ErrTooLarge, kerr.MessageTooLarge},
	{batch.ErrCorrupt, kerr.CorruptMessage},
	{batch.ErrInvalid, kerr.InvalidRecord},
	{batch.ErrTransactional, kerr.InvalidTxnState},
	{view.ErrTooFar, kerr.PolicyViolation},
	{meta.ErrView, kerr.PolicyViolation},
	{meta.ErrViewed, kerr.PolicyViolation},
	{meta.ErrTopicExists, kerr.TopicAlreadyExists},
	{meta.ErrUnknownTopic, kerr.UnknownTopicOrPartition},
	{meta.ErrPartitions, kerr.InvalidPartitions},
	{meta.ErrUnknownUser, kerr.ResourceNotFound},
	{meta.ErrFull, kerr.PolicyViolation},
	{meta.ErrOtherSecret, kerr.PolicyViolation},
	{auth.ErrInvalid, kerr.InvalidRequest},
	{auth.ErrOff, kerr.SecurityDisabled},
}

// kindOf takes whatever it does not know for a failure of the storage.
func kindOf(err error) *kerr.Error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.code
	}
	for _, known := range codes {
		if errors.Is(err, known.cause) {
			return known.code
		}
	}
	return kerr.KafkaStorageError
}

// codeOf is Kafka's code for an outcome, which is zero for success.
func codeOf(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}

func errorCode(err error) int16 { return codeOf(kindOf(err)) }

// explain gives the code and the message of a reply.
func explain(err error) (int16, *string) {
	if err == nil {
		return 0, nil
	}
	message := err.Error()
	message = strings.ToValidUTF8(message[:min(len(message), messageBytesMax)], "?")
	return errorCode(err), &message
}
