package run

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/internal/check"
)

// sweepIntervals is five sweeps. An orphan goes at the third, and a late put may miss the first.
const sweepIntervals = 5 * 360

// awaitUploads waits until nothing is due for the tier, and drains have finished.
func (r *Run) awaitUploads() bool {
	caughtUp := false
	var poll func()
	poll = func() {
		r.host.node.TierStatus(func(status core.TierStatus, err error) {
			r.world.Tracef("run", "the tier's status is %+v: %v", status, err)
			behind := func(topic core.TopicTier) bool {
				return topic.BacklogBytes > 0 || status.Remote && topic.OldestNotUploadedSeconds > 0
			}
			if caughtUp = err == nil && status.MovingBytes == 0 && !slices.ContainsFunc(status.Topics, behind) && r.host.drained(); !caughtUp {
				r.world.After(2*time.Second, poll)
			}
		})
	}
	poll()
	return r.await("uploads and drains to finish", func() bool { return caughtUp })
}

// drained is also true if partitions have nowhere to go.
func (h *host) drained() bool {
	directories := h.node.Status().Directories
	holds := func(d core.DirectoryStatus) bool {
		return d.Draining && slices.ContainsFunc(d.Stores, func(store core.StoreStatus) bool { return store.Partitions > 0 })
	}
	return !slices.ContainsFunc(directories, holds) || !slices.ContainsFunc(directories, func(d core.DirectoryStatus) bool { return !d.Draining })
}

// readBack flushes the tier, and reads each topic from the bucket alone, on another machine.
func (r *Run) readBack() bool {
	flushed := false
	if r.host.flush(func() { flushed = true }); !r.await("a flush of the tier", func() bool { return flushed }) {
		return false
	}
	process := r.world.AddMachine("reader").Start()
	for _, topic := range r.History.Topics {
		if topic.Doomed {
			continue
		}
		records, ended := map[int32][]kafkawire.Record{}, false
		cluster.ReadTier(process.Env, process.Objects(r.host.tier()), core.Selection{Topic: topic.Name}, func(record core.Record) error {
			records[record.Partition] = append(records[record.Partition],
				kafkawire.Record{Offset: record.Offset, Millis: record.Time.UnixMilli(), Value: bytes.Clone(record.Value)})
			return nil
		}, func(err error) {
			if ended = true; errors.Is(err, core.ErrDamaged) {
				r.History.Violate(check.Archived, "%s cannot be read from the bucket: %v", topic.Name, err)
			} else if err != nil {
				r.History.Violate(check.Progress, "%s cannot be read from the bucket: %v", topic.Name, err)
			}
		})
		if !r.await("the bucket to be read", func() bool { return ended }) {
			return false
		}
		r.History.Ledger(r.host.node.Losses())
		for _, p := range topic.Partitions {
			r.History.ReadBack(p, records[p.Index])
		}
	}
	return true
}

// awaitSweep comes when all topics are deleted. Only the copy of the groups may stay.
func (r *Run) awaitSweep() {
	const steps = 60
	// The janitor's own requests make each of its intervals a little longer.
	step := sweepIntervals*r.mix.Node.TierInterval/steps + time.Second
	left := r.host.tier().Objects(meta.DataFolder)
	for i := 0; i < steps && len(left) > 1; i++ {
		r.pass(step)
		left = r.host.tier().Objects(meta.DataFolder)
	}
	if len(left) > 1 {
		r.History.Violate(check.Swept, "%d objects are left with no topic, among them %s and %s", len(left), left[0].Key, left[1].Key)
	}
}
