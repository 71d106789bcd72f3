package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/terminal"
)

// readAhead is how many records may wait between the input and the client's own buffer.
const readAhead = 64

// delivery sends records and keeps count of what became of them.
type delivery struct {
	*connection
	confirmed bool // false with --acks 0
	refusals  refusals

	mutex       sync.Mutex
	sent        int64
	answered    int64
	stored      int64
	heard       time.Time // the last answer, or the first record sent after all were answered
	failure     error
	firstFailed int64 // counted from 1
	firstOrigin origin
}

// send returns once every record that it has read is stored or has failed. An interrupt or
// a bad line stops the reading, and what was read before is still delivered.
func (d *delivery) send(ctx context.Context, client *kgo.Client, records iter.Seq[outgoing]) (receipt, error) {
	sending, stopSending := context.WithCancel(ctx)
	defer stopSending()
	watching, stopWatching := context.WithCancel(context.Background())
	defer stopWatching()
	go func() {
		if d.stalls(watching) {
			stopSending()
			client.Close() // which fails every record that is waiting
		}
	}()

	var answers sync.WaitGroup
	var stopped error
	for next := range untilDone(sending, records) {
		if stopped = next.err; stopped != nil {
			break
		}
		number := d.count()
		answers.Add(1)
		client.Produce(context.Background(), next.record, func(_ *kgo.Record, err error) {
			d.settle(number, next.origin, err)
			if err != nil {
				stopSending()
			}
			answers.Done()
		})
	}
	answers.Wait()
	return d.conclude(stopped)
}

// untilDone reads on a goroutine of its own, because a read from a pipe cannot be cancelled.
// If the context ends first, the last item is errInterrupted.
func untilDone(ctx context.Context, records iter.Seq[outgoing]) iter.Seq[outgoing] {
	return func(yield func(outgoing) bool) {
		queue := make(chan outgoing, readAhead)
		go func() {
			for next := range records {
				select {
				case queue <- next:
				case <-ctx.Done():
					return
				}
			}
			close(queue)
		}()
		for ctx.Err() == nil {
			select {
			case next, more := <-queue:
				if !more || !yield(next) {
					return
				}
			case <-ctx.Done():
			}
		}
		yield(outgoing{err: errInterrupted})
	}
}

func (d *delivery) count() int64 {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.answered == d.sent {
		d.heard = time.Now()
	}
	d.sent++
	return d.sent
}

func (d *delivery) settle(number int64, origin origin, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.answered++
	d.heard = time.Now()
	if err == nil {
		d.stored++
		return
	}
	// One record without an answer makes the whole count a lower bound, so that error wins.
	if d.failure == nil || errors.Is(err, kgo.ErrClientClosed) {
		d.failure = err
	}
	if d.firstFailed == 0 || number < d.firstFailed {
		d.firstFailed, d.firstOrigin = number, origin
	}
}

// stalls reports whether records waited a whole --timeout without any answer. A limit on
// each record's wait would instead fail a broker that is slow but working.
func (d *delivery) stalls(ctx context.Context) bool {
	ticker := time.NewTicker(d.timeout.Duration / 10)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		d.mutex.Lock()
		stalled := d.answered < d.sent && time.Since(d.heard) > d.timeout.Duration
		d.mutex.Unlock()
		if stalled {
			return true
		}
	}
}

func (d *delivery) conclude(stopped error) (receipt, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	result := receipt{Sent: d.sent}
	tally := fmt.Sprintf("sent %s without asking for acknowledgement", terminal.Count(d.stored, "record"))
	if d.confirmed {
		result.Stored = d.stored
		tally = "stored " + terminal.Count(d.stored, "record")
	}
	switch {
	case d.failure == nil && stopped == nil:
		return result, nil
	case d.failure == nil:
		return result, fmt.Errorf("%w; %s before that", stopped, tally)
	}
	result.FirstUnacknowledged = d.firstOrigin.String()
	cause, fate := d.refusals.explain(d.failure), "refused"
	if code := (*kerr.Error)(nil); !errors.As(d.failure, &code) {
		fate = "unacknowledged and perhaps stored"
	}
	if errors.Is(d.failure, kgo.ErrClientClosed) {
		cause = cmp.Or(d.refusals.latest(), d.errSilent())
	}
	return result, fmt.Errorf("%w; %s; %d more %s, the first at %s", cause, tally, d.sent-d.stored, fate, d.firstOrigin)
}
