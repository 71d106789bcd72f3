package web

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/units"
)

const (
	// Large bodies, and requests about topics, records and groups, share one part in memoryShare of
	// the node's memory. Each counts as requestBytes at least.
	memoryShare  = 32
	requestBytes = 128 * units.KiB
	// reportsMax bounds the reads of a node's or the cluster's state, whose size follows the metadata.
	// They take no part of that share, so that a flood of records cannot blind an operator.
	reportsMax = 16
	// memoryWait is how long a request waits for either, and replyPatience how long its reply may
	// take to leave.
	memoryWait    = 10 * time.Second
	replyPatience = 30 * time.Second
)

var errBusy = refuse(http.StatusServiceUnavailable, "busy", "the admin port has no memory for this request just now: try again, or raise --memory")

// memory is what the admin port lends to requests, until their replies have left.
type memory struct {
	bytesMax       int64
	bytes, reports *semaphore.Weighted
}

func newMemory(budgetBytes int64) memory {
	bytesMax := budgetBytes / memoryShare
	return memory{bytesMax, semaphore.NewWeighted(bytesMax), semaphore.NewWeighted(reportsMax)}
}

type chargeKey struct{}

// chargeOf is for the context of a request that has passed the guard.
func chargeOf(ctx context.Context) *charge { return ctx.Value(chargeKey{}).(*charge) }

// lend gives each request of a route a charge, and takes back what that holds at the end.
func (m memory) lend(to route, next http.HandlerFunc) http.HandlerFunc {
	isReport := to.method == http.MethodGet && to.right.kind == aclRight
	return func(w http.ResponseWriter, r *http.Request) {
		if isReport {
			if !acquire(r.Context(), m.reports, 1) {
				turnDown(w, r, refuse(http.StatusServiceUnavailable, "busy", "the admin port is answering %d requests like this one: try again", reportsMax))
				return
			}
			defer m.reports.Release(1)
		}
		held := &charge{memory: m}
		defer held.release()
		next(w, r.WithContext(context.WithValue(r.Context(), chargeKey{}, held)))
	}
}

func acquire(ctx context.Context, from *semaphore.Weighted, amount int64) bool {
	ctx, cancel := context.WithTimeout(ctx, memoryWait)
	defer cancel()
	return from.Acquire(ctx, amount) == nil
}

// hurry keeps a peer that does not read from holding a reply for ever.
func hurry(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyPatience)) // It fails if the peer has gone.
}

// charge is what one request holds of the memory. To ask for more than there is takes all.
type charge struct {
	memory memory
	bytes  int64
}

// try raises the charge to bytes if that needs no wait.
func (c *charge) try(bytes int64) bool {
	more := min(bytes, c.memory.bytesMax) - c.bytes
	if more > 0 && !c.memory.bytes.TryAcquire(more) {
		return false
	}
	c.bytes += max(more, 0)
	return true
}

// reach raises the charge to bytes, and waits if it must.
func (c *charge) reach(ctx context.Context, bytes int64) error {
	if c.try(bytes) {
		return nil
	}
	return c.await(ctx, bytes)
}

// await gives back what is held before it waits, or two requests could each wait for the other's.
func (c *charge) await(ctx context.Context, bytes int64) error {
	c.release()
	if bytes = min(bytes, c.memory.bytesMax); !acquire(ctx, c.memory.bytes, bytes) {
		return errBusy
	}
	c.bytes = bytes
	return nil
}

func (c *charge) release() {
	c.memory.bytes.Release(c.bytes)
	c.bytes = 0
}
