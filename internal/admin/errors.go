package admin

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of error.
var (
	ErrUnknownTopic = errors.New("unknown topic")
	ErrUnknownGroup = errors.New("unknown group")
	ErrExists       = errors.New("it exists already")
	ErrDenied       = errors.New("not allowed")
	ErrInvalid      = errors.New("invalid request")
	ErrTooLarge     = errors.New("too large")
	// ErrActive means that a group has members.
	ErrActive = errors.New("the group has members")
	// ErrImpossible means that the state of the topic or the group rules it out.
	ErrImpossible = errors.New("not possible")
	// ErrNotBegun passes, and means that nothing was done.
	ErrNotBegun = errors.New("not possible just now")
	// ErrBehind means that an archive has yet to get all of its source.
	ErrBehind = errors.New("the archive is behind")
	// ErrNoAnswer means that it may or may not have been done.
	ErrNoAnswer = errors.New("no answer has come")
)

// refusal is an error of some kind, in words of its own.
type refusal struct {
	kind    error
	message string
}

func (r refusal) Error() string { return r.message }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, arguments ...any) error {
	return refusal{kind, fmt.Sprintf(format, arguments...)}
}

func unknownTopic(name string) error {
	return refuse(ErrUnknownTopic, "there is no topic %.300q", name)
}

func (s *Session) deny(operation kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) error {
	s.deputy.Refused(operation, kind, name)
	return refuse(ErrDenied, "that needs the right %s on %s %.300q: see 'sluice acl'", strings.ToLower(operation.String()), strings.ToLower(kind.String()), name)
}

var kafkaKinds = map[*kerr.Error]error{
	kerr.UnknownTopicOrPartition: ErrUnknownTopic, kerr.UnknownTopicID: ErrUnknownTopic, kerr.GroupIDNotFound: ErrUnknownGroup,
	kerr.TopicAlreadyExists:       ErrExists,
	kerr.TopicAuthorizationFailed: ErrDenied, kerr.GroupAuthorizationFailed: ErrDenied, kerr.ClusterAuthorizationFailed: ErrDenied,
	kerr.MessageTooLarge: ErrTooLarge, kerr.InvalidCommitOffsetSize: ErrTooLarge,
	kerr.NonEmptyGroup: ErrActive, kerr.UnknownMemberID: ErrActive,
	kerr.PolicyViolation: ErrImpossible, kerr.RequestTimedOut: ErrNoAnswer,
}

// outcome is the error that a broker's code and message stand for. The subject begins its message.
func outcome(subject string, code int16, message *string) error {
	known := kerr.TypedErrorForCode(code)
	if known == nil {
		return nil
	}
	kind := kafkaKinds[known]
	switch {
	case kind != nil:
	case known.Retriable:
		kind = ErrNotBegun
	default:
		kind = ErrInvalid
	}
	words := strings.ToLower(strings.ReplaceAll(known.Message, "_", " "))
	if message != nil && *message != "" {
		words = *message
	}
	return refuse(kind, "%s: %s", subject, words)
}

// partitionOutcome is for a partition that this node knows, and its broker may have yet to hear of.
func partitionOutcome(topic string, index int32, code int16, message *string) error {
	if code == kerr.UnknownTopicOrPartition.Code {
		code = kerr.NotLeaderForPartition.Code
	}
	return outcome(fmt.Sprintf("%s partition %d", aTopic(topic), index), code, message)
}

func aTopic(name string) string { return fmt.Sprintf("topic %.300q", name) }
func aGroup(name string) string { return fmt.Sprintf("group %.300q", name) }

// only gives the answer to a request that named one thing.
func only[T any](answers []T) (answer T) {
	if len(answers) > 0 {
		answer = answers[0]
	}
	return answer
}
