package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/internal/login"
)

const (
	topicPrefix  = "sluice-bench-"
	dialPatience = 10 * time.Second
)

// target is the broker under load.
type target struct {
	addresses   []string
	credentials login.Credentials
	process     int    // 0 if unknown
	directory   string // its data, if known
	keep        bool   // leave the topics and groups behind
	// profiled is the admin address of a Sluice that is to be profiled.
	profiled string
	// settle, if set, waits for work that the broker still owes, which counts as part of the run.
	settle func(context.Context) error
}

// run is one workload against one broker.
type run struct {
	*workload
	target
	fail context.CancelCauseFunc
	// life ends when the clients should stop waiting for a broker that may be gone.
	life context.Context

	admin        *kadm.Client
	prefix       string
	topicNames   []string
	topicNumbers map[string]int
	created      []string

	producers []*producer
	producing sync.WaitGroup
	readers   []*group
	pools     pools

	began        time.Time
	measuredFrom atomic.Int64 // by the run's clock
}

func (r *run) clock() time.Duration { return time.Since(r.began) }

func (r *run) isMeasured(due time.Duration) bool { return int64(due) >= r.measuredFrom.Load() }

func (r *run) dial(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return kafkaclient.Dial(ctx, r.addresses, min(r.timeout, dialPatience),
		append(slices.Concat(r.credentials.Options(), options), kgo.ClientID("sluice-bench"), kgo.WithContext(r.life), kgo.RequestTimeoutOverhead(r.timeout))...)
}

// measure runs a workload. A failed check is in the result, and is not an error.
func measure(ctx context.Context, load *workload, broker target) (outcome *result, err error) {
	life, abandon := context.WithCancel(context.Background())
	defer abandon()
	r := &run{
		workload: load, target: broker, life: life, began: time.Now(),
		prefix: topicPrefix + strings.ToLower(rand.Text()[:6]), topicNumbers: map[string]int{},
	}
	r.measuredFrom.Store(math.MaxInt64)
	for i := range r.topics {
		r.topicNames = append(r.topicNames, fmt.Sprintf("%s-%d", r.prefix, i))
		r.topicNumbers[r.topicNames[i]] = i
	}
	if _, err := r.sample(); err != nil {
		return nil, err
	}
	client, err := kafkaclient.Dial(ctx, r.addresses, min(r.timeout, dialPatience), append(r.credentials.Options(), kgo.RequestTimeoutOverhead(r.timeout))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	r.admin = kadm.NewClient(client)
	r.admin.SetTimeoutMillis(int32(min(r.timeout, time.Hour).Milliseconds()))

	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	outcome, err = r.perform(ctx)
	err = cmp.Or(context.Cause(ctx), err)
	r.fail(err)
	time.AfterFunc(min(r.timeout, dialPatience), abandon)
	r.close()
	if err == nil {
		r.conclude(outcome)
	}
	if !r.keep {
		err = errors.Join(err, r.deleteAll())
	}
	return outcome, err
}

// perform lets each phase drain before the next, so that the measured one is charged for all
// the work of its own records and for no other.
func (r *run) perform(ctx context.Context) (*result, error) {
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	if err := r.leadIn(ctx); err != nil {
		return nil, err
	}
	outcome, err := r.measuredPhase(ctx)
	if err == nil && len(r.readers) == 0 {
		_, err = r.startGroup(ctx)
	}
	if err == nil {
		err = r.drain(ctx, r.readers)
	}
	if errors.Is(err, errStalled) && outcome != nil {
		return outcome, nil // the check says what is missing
	}
	return outcome, err
}

func (r *run) connect(ctx context.Context) error {
	if err := r.createTopics(ctx); err != nil {
		return err
	}
	for range r.groups {
		g, err := r.startGroup(ctx)
		if err != nil {
			return err
		}
		if err := r.awaitMembers(ctx, g); err != nil {
			return err
		}
	}
	for number := range r.connections {
		p, err := newProducer(ctx, r, number)
		if err != nil {
			return err
		}
		r.producers = append(r.producers, p)
	}
	return nil
}

func (r *run) close() {
	for _, p := range r.producers {
		p.client.Close()
	}
	r.producing.Wait()
	for _, g := range r.readers {
		g.close()
	}
}

// conclude adds what can be read only when the clients have stopped.
func (r *run) conclude(outcome *result) {
	var acknowledged, delivered latencies
	for _, p := range r.producers {
		p.mutex.Lock()
		acknowledged.merge(p.latency)
		p.mutex.Unlock()
	}
	for i, g := range r.readers {
		outcome.Check.add(g.conclude(func(connection, partition int) int64 { return r.producers[connection].sequences[partition] }))
		if i < r.groups {
			for _, member := range g.latency {
				delivered.merge(member)
			}
		}
	}
	outcome.EndToEnd = delivered.percentiles()
	if r.acks != kafkaclient.AcksNone {
		outcome.Acknowledgement = acknowledged.percentiles()
	}
}
