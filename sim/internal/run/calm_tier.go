package run

import (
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

// awaitStatus asks for the tier's status until that holds.
func (r *Run) awaitStatus(holds func(core.TierStatus) bool) (held bool, last core.TierStatus) {
	for deadline := r.world.Now() + patience; !held && r.world.Now() < deadline; r.pass(2 * time.Second) {
		answered := false
		r.host.node.TierStatus(func(status core.TierStatus, err error) {
			answered, held, last = true, err == nil && holds(status), status
		})
		if !r.await("the tier's status", func() bool { return answered }) {
			break
		}
	}
	return held, last
}

// awaitUploads waits until nothing is due for the tier, and drains have finished.
func (r *Run) awaitUploads() bool {
	caughtUp, last := r.awaitStatus(func(status core.TierStatus) bool {
		return status.MovingBytes == 0 && r.host.drained() && !slices.ContainsFunc(status.Topics, func(topic core.TopicTier) bool {
			return topic.UploadBacklogBytes > 0 || status.Remote && topic.UploadLagSeconds > 0
		})
	})
	if !caughtUp {
		r.History.Violate(check.Progress, "waited %s for uploads and drains to finish; drained: %t; %+v", patience, r.host.drained(), last)
	}
	return caughtUp
}

// awaitExpiry deletes every record, after which no block may stay in the catalog.
func (r *Run) awaitExpiry() bool {
	if r.crowd.TrimAll(); !r.finish("the deletion of all records") {
		return false
	}
	expired, last := r.awaitStatus(func(status core.TierStatus) bool {
		return !slices.ContainsFunc(status.Topics, func(topic core.TopicTier) bool { return topic.StoredBytes > 0 })
	})
	if !expired {
		r.History.Violate(check.Swept, "waited %s for deleted records to leave the tier: %+v", patience, last)
	}
	return true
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
			records[record.Partition] = append(records[record.Partition], check.AsRead(record))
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
