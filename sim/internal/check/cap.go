package check

import (
	"time"

	"github.com/sluice/sluice/core/flush"
)

const (
	// driftShare allows for a broker whose clock runs slow.
	driftShare = 100
	// syncTimeMax is the longest that a write and a sync take on a disk that does not stall.
	syncTimeMax = 3 * time.Second
)

// judgeCap takes all that some stores lost. A client cannot tell which store holds a partition,
// so the bound is for them together.
func (h *History) judgeCap(lost []*placement, limit flush.Cap, stores int) {
	for number, life := range h.lives {
		var records, bytes int64
		// The broker exposed each batch at some time between its being sent and its being seen.
		firstSeen, lastSent := forever, time.Duration(0)
		for _, placed := range lost {
			if placed.life == Life(number) {
				records, bytes = records+int64(len(placed.Records)), bytes+int64(placed.Bytes)
				firstSeen, lastSent = min(firstSeen, placed.seenAt), max(lastSent, placed.sentAt)
			}
		}
		if records == 0 {
			continue
		}
		chances := int64(stores * (1 + life.reopenings))
		if (records-1)/chances >= limit.Records || (bytes-1)/chances >= limit.Bytes {
			h.Violate(Capped, "one crash cost %d records and %d bytes, with %d times the cap of %s at stake", records, bytes, chances, limit)
		}
		age := limit.Age + limit.Age/driftShare
		if chances == 1 && lastSent-firstSeen > age {
			h.Violate(Capped, "one crash cost %s of traffic, with a cap of %s", lastSent-firstSeen, limit)
		}
		if life.ending != Running && life.endedAt-firstSeen > age+syncTimeMax {
			h.Violate(Prompt, "a crash cost a record seen %s before it, with a cap of %s", life.endedAt-firstSeen, limit)
		}
	}
}
