package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/terminal"
)

const (
	surveyInterval = time.Second
	// A group may first have to wait out the session of a member that died.
	rebalancePatience = time.Minute
)

// printer takes the records of a reading.
type printer interface {
	print(*kgo.Record)
	Flush() error
}

// reading is one run of consume or of trace record.
type reading struct {
	*consumer
	client   *kgo.Client
	admin    *kgo.Client
	printer  printer
	warnings io.Writer
	progress *progress

	printed     uint64
	advanced    time.Time
	unreachable bool
}

func (r *reading) read(ctx context.Context) error {
	r.advanced = time.Now()
	for !r.finished() {
		round, cancel := context.WithTimeout(ctx, surveyInterval)
		err := r.poll(round)
		cancel()
		if err == nil && ctx.Err() == nil && !r.finished() {
			err = r.survey(ctx)
		}
		switch {
		case ctx.Err() != nil && r.follow:
			return nil
		case ctx.Err() != nil:
			return errInterrupted
		case err != nil:
			return err
		}
	}
	return nil
}

func (r *reading) finished() bool {
	return r.progress.finished() || r.count > 0 && r.printed == r.count
}

// poll prints records until the context ends or the reading is finished.
func (r *reading) poll(ctx context.Context) error {
	for ctx.Err() == nil && !r.finished() {
		fetches := r.client.PollFetches(ctx)
		err := r.print(fetches)
		r.client.AllowRebalance()
		if err != nil {
			return err
		}
		for _, failure := range fetches.Errors() {
			if err := r.judge(failure); err != nil {
				return err
			}
		}
	}
	return nil
}

// print marks records for the group to commit only once they have left this process.
func (r *reading) print(fetches kgo.Fetches) error {
	var done []*kgo.Record
	for record := range fetches.RecordsAll() {
		if r.finished() {
			break
		}
		if !r.progress.admit(partitionID{record.Topic, record.Partition}, record.Offset) {
			continue
		}
		done = append(done, record)
		if !record.Attrs.IsControl() {
			r.printer.print(record)
			r.printed++
		}
	}
	if err := r.printer.Flush(); err != nil {
		return err
	}
	if len(done) > 0 {
		r.advanced = time.Now()
		r.client.MarkCommitRecords(done...)
	}
	return nil
}

// judge returns the errors that franz-go does not recover from.
func (r *reading) judge(failure kgo.FetchError) error {
	var loss *kgo.ErrDataLoss
	var session *kgo.ErrGroupSession
	var code *kerr.Error
	switch err := failure.Err; {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
	case errors.As(err, &loss):
		r.warn("%s lost records from offset %d that were already printed: see 'sluice losses'",
			partitionID{loss.Topic, loss.Partition}, loss.ResetTo)
	case errors.As(err, &session):
		rejoins := errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.IllegalGeneration)
		if errors.As(err, &code) && !code.Retriable && !rejoins {
			return aGroup.refused(r.group, code, "")
		}
	case kgo.IsRetryableBrokerErr(err), kerr.IsRetriable(err) && !errors.Is(err, kerr.CorruptMessage):
	default:
		return aTopic.refused(failure.Topic, err, "")
	}
	return nil
}

func (r *reading) warn(format string, arguments ...any) {
	fmt.Fprintln(r.warnings, "sluice:", terminal.Escape(fmt.Sprintf(format, arguments...)))
}

// survey learns what fetching cannot tell: that the broker or a topic is gone, that a log has
// shrunk at either end or a topic has grown, or that other members have read their share.
func (r *reading) survey(ctx context.Context) error {
	err := r.ask(ctx, r.refresh)
	switch {
	case errors.Is(err, errMissing), errors.Is(err, errInterrupted):
		return err
	case r.follow:
		if err != nil && !r.unreachable {
			r.warn("%v; still trying", err)
		}
		r.unreachable = err != nil
		return nil
	}
	patience := r.timeout.Duration
	if r.group != "" && err == nil {
		patience += rebalancePatience
	}
	if r.finished() || time.Since(r.advanced) < patience {
		return nil
	}
	if err == nil {
		partition, window := r.progress.waitingFor()
		if r.isView(ctx, partition.topic) {
			r.advanced = time.Now() // Its next match may be any distance away, and the broker is answering.
			return nil
		}
		err = fmt.Errorf("%s ends at offset %d, but nothing from offset %d on came within %s (--timeout)",
			partition, window.end, window.next, patience)
	}
	return fmt.Errorf("stopped before the end, after %s: %w", terminal.Count(int64(r.printed), "record"), err)
}

func (r *reading) isView(ctx context.Context, topic string) bool {
	var views viewList
	err := r.ask(ctx, func(ctx context.Context) (err error) {
		views, err = viewsAmong(ctx, kadm.NewClient(r.admin), []string{topic})
		return err
	})
	return err == nil && len(views) > 0
}

func (r *reading) refresh(ctx context.Context) error {
	spans, err := listSpans(ctx, r.admin, r.topics, r.only)
	if err != nil {
		return err
	}
	var committed kadm.OffsetResponses
	if r.group != "" && !r.follow {
		if committed, err = fetchCommitted(ctx, kadm.NewClient(r.admin), r.group); err != nil {
			return err
		}
	}
	for _, span := range spans {
		if r.progress.narrow(span.partitionID, max(span.start, committedIn(committed, span.partitionID)), span.end) {
			r.advanced = time.Now()
		}
		if r.follow && r.group == "" && r.progress.add(place{span, span.start}) {
			r.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{span.topic: {span.number: kgo.NewOffset().AtStart()}})
		}
	}
	return nil
}
