package core

import (
	"math"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/kafka"
	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Why Relay has no reply. Only after ErrUnanswered can the request have had an effect.
var (
	ErrStopping     = kafka.ErrStopping
	ErrInadmissible = kafka.ErrInadmissible
	ErrUnanswered   = kafka.ErrUnanswered
)

// Relay serves one Kafka request for a principal that the caller vouches for. Neither frame has its length.
func (b *Broker) Relay(t *env.Task, who auth.Principal, frame []byte, patience time.Duration) ([]byte, error) {
	return b.server.Relay(t, who, frame, patience)
}

// Answer says what the Kafka protocol cannot ask.
func (b *Broker) Answer(t *env.Task, q inquiry.Question) (a inquiry.Answer, err error) {
	a.Extents, a.Sizes, a.Lags = b.server.Extents(t, q.Extents), b.server.Sums(t, q.Sizes), b.server.Lags(t, q.Lags)
	if q.Readers != nil {
		a.Readers = b.readersOf(q.Readers.Topics)
	}
	if q.Groups != nil {
		a.Groups, err = b.server.Groups(t, *q.Groups)
	}
	return a, err
}

// Coordinator is the broker of a consumer group, or zero before any has registered.
func Coordinator(state *meta.State, id string) NodeID {
	node, _ := group.Owner(state, id)
	return node
}

// BatchBytesMax is a topic's max.message.bytes.
func BatchBytesMax(topic *meta.Topic) int {
	settings, _ := setting.Parse(topic.Config)
	return int(settings.BatchBytesMax)
}

// TimestampWindow is how far a topic lets a producer's timestamp lie before and after the broker's clock.
func TimestampWindow(topic *meta.Topic) (beforeMillis, afterMillis int64) {
	settings, _ := setting.Parse(topic.Config)
	if settings.AppendTime {
		return math.MaxInt64, math.MaxInt64
	}
	return settings.TimestampBeforeMillis, settings.TimestampAfterMillis
}

// CompileFilter gives the test that a view with that filter makes, which any thread may call. It takes
// a record's headers as Kafka encodes them, with their count, and trusts them to be well formed.
func CompileFilter(text string) (matches func(key, headers []byte) bool, err error) {
	compiled, err := filter.Compile(text)
	return func(key, headers []byte) bool { return compiled.Matches(&filter.Record{Key: key, Headers: headers}) }, err
}
