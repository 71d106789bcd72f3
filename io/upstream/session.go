package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/login"
)

const (
	dialTimeout = 3 * time.Second
	// retriesMax gets a request past a stale connection or a dead seed. The core does the rest.
	retriesMax = 2
	// decompressedBytesMax bounds a batch that has to be taken apart.
	decompressedBytesMax = 256 << 20
	readCommitted        = 1

	// The last versions that name topics. Later ones need ids, which not every source has.
	fetchVersionMax       = 12
	offsetFetchVersionMax = 9
)

var errLeftOut = errors.New("the broker's answer leaves it out")

// session is a client of one source, and what it has learnt. One call uses it at a time.
type session struct {
	client       *kgo.Client
	decompressor kgo.Decompressor
	layouts      map[string]*layout
	expiry       *time.Timer
}

// layout says who leads each partition of a topic.
type layout struct {
	topic   string
	id      [16]byte
	leaders map[int32]leader
}

type leader struct{ broker, epoch int32 }

func newSession(source string, logins login.Sources) (*session, error) {
	seeds := strings.Split(source, ",")
	for i := range seeds {
		// franz-go would fill in what is missing, and so reach a broker that nobody named.
		seeds[i] = strings.TrimSpace(seeds[i])
		if host, port, err := net.SplitHostPort(seeds[i]); err != nil || host == "" || port == "" {
			return nil, fmt.Errorf("%q is not a broker's address: write HOST:PORT, with commas between several", seeds[i])
		}
	}
	credentials, err := logins.For(seeds)
	if err != nil {
		return nil, err
	}
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), fetchVersionMax)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), offsetFetchVersionMax)
	client, err := kgo.NewClient(append(credentials.Options(),
		kgo.SeedBrokers(seeds...), kgo.ClientID("sluice-archiver"), kgo.MaxVersions(versions), kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout), kgo.RequestTimeoutOverhead(usualDeadline), kgo.RequestRetries(retriesMax+len(seeds)-1),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.MaxDecompressBatchBytes(decompressedBytesMax),
	)...)
	if err != nil {
		return nil, err
	}
	return &session{client, client.OptValue(kgo.WithDecompressor).(kgo.Decompressor), map[string]*layout{}, nil}, nil
}

// locate asks the source about a topic, unless the answer is remembered.
func (s *session) locate(ctx context.Context, topic string) (*layout, error) {
	if known := s.layouts[topic]; known != nil {
		return known, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 {
		return nil, errLeftOut
	}
	found := response.Topics[0]
	switch err := kerr.ErrorForCode(found.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.InvalidTopicException):
		return nil, env.ErrNotFound
	case err != nil:
		return nil, err
	}
	l := &layout{topic: topic, id: found.TopicID, leaders: map[int32]leader{}}
	for _, partition := range found.Partitions {
		l.leaders[partition.Partition] = leader{partition.Leader, partition.LeaderEpoch}
	}
	s.layouts[topic] = l
	return l, nil
}

// share is the partitions that one broker leads, in the order in which they were asked for.
type share []*env.UpstreamRecords

// divide sorts results by leader, and fails those that have none.
func (l *layout) divide(results []*env.UpstreamRecords) map[int32]share {
	shares := map[int32]share{}
	for _, result := range results {
		switch leader, exists := l.leaders[result.Partition]; {
		case !exists:
			result.Err = env.ErrNotFound
		case leader.broker < 0:
			result.Err = kerr.LeaderNotAvailable
		default:
			shares[leader.broker] = append(shares[leader.broker], result)
		}
	}
	return shares
}

// askLeaders runs ask for all shares at once. An error fails the whole share.
func (s *session) askLeaders(ctx context.Context, shares map[int32]share, ask func(*kgo.Broker, share) error) {
	var asking sync.WaitGroup
	for broker, part := range shares {
		asking.Go(func() {
			if err := explain(ctx, ask(s.client.Broker(int(broker)), part)); err != nil {
				for _, result := range part {
					result.Err = fmt.Errorf("broker %d: %w", broker, err)
				}
			}
		})
	}
	asking.Wait()
}
