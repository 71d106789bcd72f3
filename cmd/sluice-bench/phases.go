package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/units"
)

var errStalled = errors.New("no progress within --timeout")

// share is one connection's part of a total.
func (r *run) share(total int64) int64 {
	return (total-1)/int64(r.connections) + 1
}

// steady is the workload's own load, for a time.
func (r *run) steady(start, length time.Duration) stint {
	s := unlimited(start)
	s.end, s.bytes, s.sticky = start+length, r.share(int64(r.bytes)), r.sticky
	if r.rate > 0 {
		s.interval = float64(time.Second) * float64(r.connections) / float64(r.rate)
	}
	return s
}

// leadIn sends one record through every partition, which proves that all clients are under
// way, and then the warm-up and the backlog.
func (r *run) leadIn(ctx context.Context) error {
	probe := unlimited(r.clock())
	probe.records = r.share(int64(r.partitionsTotal()))
	if err := r.produceAndDrain(ctx, probe); err != nil {
		return err
	}
	if err := r.produceAndDrain(ctx, r.steady(r.clock(), r.warmUp)); err != nil || r.backlog == 0 {
		return err
	}
	backlog := unlimited(r.clock())
	backlog.bytes, backlog.sticky = r.share(int64(r.backlog)), r.sticky
	if err := r.produceAndDrain(ctx, backlog); err != nil || r.directory == "" {
		return err
	}
	if err := evict(r.directory); err != nil {
		return fmt.Errorf("drop %s from the page cache: %w", r.directory, err)
	}
	return nil
}

func (r *run) produceAndDrain(ctx context.Context, s stint) error {
	if err := r.produce(ctx, s); err != nil {
		return err
	}
	return r.drain(ctx, r.readers)
}

// measuredPhase returns its result even when the readers stall, for the check to explain.
func (r *run) measuredPhase(ctx context.Context) (*result, error) {
	before, err := r.sample()
	if err != nil {
		return nil, err
	}
	r.measuredFrom.Store(int64(before.at))
	load := r.steady(before.at, r.duration)
	var caughtUp atomic.Int64
	if r.backlog > 0 {
		late, err := r.startGroup(ctx)
		if err != nil {
			return nil, err
		}
		go func() {
			if err := r.await(ctx, before.records, late.earlier.Load); err != nil {
				r.fail(fmt.Errorf("read the backlog: %w", err))
			}
			caughtUp.Store(int64(r.clock()))
		}()
		live := unlimited(before.at)
		load.end, load.bytes, load.stopped = live.end, live.bytes, func() bool { return caughtUp.Load() != 0 }
	}
	var profiling errgroup.Group
	var loopShare float64
	if r.profiled != "" {
		profiling.Go(func() (err error) {
			loopShare, err = profileLoop(ctx, r.profiled)
			return err
		})
	}
	if err := r.produce(ctx, load); err != nil {
		return nil, err
	}
	produced := r.clock()
	stall := r.drain(ctx, r.readers[:r.groups])
	if r.settle != nil {
		if err := r.settle(ctx); err != nil {
			return nil, err
		}
	}
	after, err := r.sample()
	if err != nil {
		return nil, err
	}
	if err := profiling.Wait(); err != nil {
		return nil, err
	}
	outcome := newResult(before, after, produced)
	outcome.LoopPercent = loopShare
	if r.backlog > 0 {
		outcome.BacklogMiBPerSecond = float64(before.bytes) / units.MiB / (time.Duration(caughtUp.Load()) - before.at).Seconds()
	}
	return outcome, stall
}

// produce runs the stint on every connection, and waits for the last acknowledgement.
func (r *run) produce(ctx context.Context, s stint) error {
	var finished atomic.Int64
	for i, p := range r.producers {
		own := s
		// Connections take turns, so that a fixed rate does not come in bursts.
		own.start += time.Duration(s.interval * float64(i) / float64(r.connections))
		r.producing.Go(func() {
			p.produce(ctx, own)
			if p.client.Flush(ctx) == nil {
				finished.Add(1)
			}
		})
	}
	err := r.watch(ctx, func() (progress int64, done bool) {
		for _, p := range r.producers {
			progress += p.answered.Load()
		}
		return progress, finished.Load() == int64(r.connections)
	})
	if err != nil {
		return fmt.Errorf("wait for acknowledgements: %w", err)
	}
	return nil
}

// drain waits until the groups have read all that was sent.
func (r *run) drain(ctx context.Context, groups []*group) error {
	var sent int64
	for _, p := range r.producers {
		sent += p.sent
	}
	for _, g := range groups {
		if err := r.await(ctx, sent, g.passed.Load); err != nil {
			return fmt.Errorf("group %s has read %d of %d records: %w", g.name, g.passed.Load(), sent, err)
		}
	}
	return nil
}

func (r *run) await(ctx context.Context, goal int64, counter func() int64) error {
	return r.watch(ctx, func() (int64, bool) {
		count := counter()
		return count, count >= goal
	})
}

// watch polls, which keeps signalling out of the paths that handle records.
func (r *run) watch(ctx context.Context, state func() (progress int64, done bool)) error {
	last, moved := int64(-1), time.Now()
	for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
		switch progress, done := state(); {
		case done:
			return nil
		case progress != last:
			last, moved = progress, time.Now()
		case time.Since(moved) > r.timeout:
			return errStalled
		}
	}
	return context.Cause(ctx)
}

// sample is the counters at one moment between stints.
type sample struct {
	at                       time.Duration
	records, bytes, requests int64
	clientCPU                time.Duration
	broker                   *usage
}

func (r *run) sample() (s sample, err error) {
	for _, p := range r.producers {
		s.records += p.sent
		s.bytes += p.bytes
		s.requests += p.requests.Load()
	}
	if r.process != 0 {
		used, err := readUsage(r.process)
		if err != nil {
			return s, err
		}
		s.broker = &used
	}
	s.clientCPU, err = ownCPU()
	s.at = r.clock()
	return s, err
}
