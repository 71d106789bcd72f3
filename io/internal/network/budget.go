package network

import (
	"container/list"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/core/env"
)

// budget shares out the memory of one listener.
//
// It cannot deadlock. A frame is charged all at once, so no reader holds a part while it waits
// for the rest. And a claim joins the queue only when its connection's own limits allow it, so
// the head of the queue waits for nothing but frames that are being read or have been delivered.
type budget struct {
	limits    env.Limits
	contended atomic.Bool // the queue is not empty

	mu          sync.Mutex
	sharedBytes int
	pool        pool      // holds no more than sharedBytes leaves of MemoryBytes
	queue       list.List // of *account, in order of arrival
}

// account is what one connection holds, and the one claim that it may be waiting on. The
// budget's lock guards it.
type account struct {
	frames         int
	allowanceBytes int
	sharedBytes    int

	claiming bool
	price    price
	place    *list.Element
	granted  atomic.Pointer[frame]
	wake     signal
}

// price is a frame's cost, with the unused end of its buffer added.
type price struct {
	class       sizeClass
	bufferBytes int
	chargeBytes int
}

// quote forgoes the pool where rounding up would carry a frame over a limit that it keeps.
func (b *budget) quote(size, costBytes int) price {
	class, bufferBytes := classFor(size)
	chargeBytes := costBytes + bufferBytes - size
	crosses := func(limit int) bool { return costBytes <= limit && chargeBytes > limit }
	if bufferBytes < size || crosses(b.limits.AllowanceBytes) || crosses(b.limits.MemoryBytes) {
		return price{unpooled, size, costBytes}
	}
	return price{class, bufferBytes, chargeBytes}
}

// claim returns a frame, or nil if the reader must wait for account.granted and then settle.
func (b *budget) claim(a *account, size, costBytes int) *frame {
	price := b.quote(size, costBytes)
	b.mu.Lock()
	defer b.mu.Unlock()
	a.price, a.claiming = price, true
	return b.consider(a)
}

// settle ends a wait. It returns the frame if one was granted, and else withdraws the claim.
func (b *budget) settle(a *account) *frame {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.withdraw(a)
	b.serveQueue()
	return a.granted.Swap(nil)
}

func (b *budget) release(a *account, f *frame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a.frames--
	if f.shared {
		a.sharedBytes -= f.price.chargeBytes
		b.sharedBytes -= f.price.chargeBytes
	} else {
		a.allowanceBytes -= f.price.chargeBytes
	}
	b.pool.put(f)
	if a.claiming {
		a.hand(b.consider(a))
	}
	b.serveQueue()
	b.pool.trim(b.limits.MemoryBytes - b.sharedBytes)
}

// consider grants a claim, queues it, or leaves it until its connection releases something.
func (b *budget) consider(a *account) *frame {
	chargeBytes := a.price.chargeBytes
	switch {
	case a.frames >= b.limits.Unreleased:
	case a.allowanceBytes+chargeBytes <= b.limits.AllowanceBytes:
		return b.grant(a, false)
	case a.place != nil:
	case a.sharedBytes > 0 && a.sharedBytes+chargeBytes > b.limits.MemoryBytes/4:
	case b.queue.Len() == 0 && b.hasRoom(a):
		return b.grant(a, true)
	default:
		a.place = b.queue.PushBack(a)
		b.contended.Store(true)
	}
	return nil
}

func (b *budget) serveQueue() {
	for b.queue.Len() > 0 {
		a := b.queue.Front().Value.(*account)
		if !b.hasRoom(a) {
			return
		}
		a.hand(b.grant(a, true))
	}
}

func (b *budget) hasRoom(a *account) bool {
	return a.price.chargeBytes <= b.limits.MemoryBytes-b.sharedBytes
}

func (b *budget) grant(a *account, shared bool) *frame {
	b.withdraw(a)
	f := b.pool.take(a.price.class)
	f.price, f.shared = a.price, shared
	a.frames++
	if shared {
		a.sharedBytes += f.price.chargeBytes
		b.sharedBytes += f.price.chargeBytes
		b.pool.trim(b.limits.MemoryBytes - b.sharedBytes)
	} else {
		a.allowanceBytes += f.price.chargeBytes
	}
	return f
}

func (b *budget) withdraw(a *account) {
	a.claiming = false
	if a.place != nil {
		b.queue.Remove(a.place)
		a.place = nil
		b.contended.Store(b.queue.Len() > 0)
	}
}

// hand passes a frame, if there is one, to the waiting reader.
func (a *account) hand(f *frame) {
	if f != nil {
		a.granted.Store(f)
		a.wake.raise()
	}
}
