package tier

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/bell"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// An object ends at blocksMax, or at one block for each bytesPerBlock of its full size.
	blocksMax, bytesPerBlock = 1 << 15, 256
	// producersMax bounds what a partition's record in the catalog can grow to.
	producersMax = 256
)

var (
	markOwnObject    = cover.New("tier: a busy topic gets an object of its own")
	markSharedObject = cover.New("tier: topics share an object")
	markRefused      = cover.New("tier: the catalog refuses an upload")
)

// shipping is the part of a Tier that makes objects. They are sent side by side, and committed in order.
type shipping struct {
	shipped, committed int
	progress           bell.Bell
	// refused is why a commit has failed since the cursors were last set.
	refused error
	// spare holds buffers of the full size, while there is load.
	spare [][]byte
}

// pack makes one object from the cursors' quotas and sends it on its way, unless there is nothing to read.
func (tier *Tier) pack(t *env.Task, cursors []*cursor) bool {
	tier.takeSlot(t)
	buffer := tier.takeBuffer(quotaOf(cursors))
	builder := object.NewBuilder(buffer)
	full := func() bool {
		return builder.Bytes()+int64(cap(tier.staging)) > tier.objectBytes || int64(builder.Blocks()) >= min(blocksMax, tier.objectBytes/bytesPerBlock)
	}
	var extents meta.Extents
	for _, c := range cursors {
		p := c.partition
		extent := meta.Extent{Key: p.Key, Epoch: p.Placement().Current().Epoch, From: c.totals.End}
		for c.quota > 0 && !full() && tier.refused == nil && tier.err == nil {
			extent.Records += tier.add(t, builder, c)
		}
		if extent.Records > 0 {
			c.producers.Expire(tier.wall())
			for c.producers.Len() > min(p.ProducerCount(), producersMax) {
				c.producers.ForgetOldest()
			}
			extent.To, extent.Producers, extent.Arrived = c.totals, c.producers.Text(), c.arrived
			extents = append(extents, extent)
		}
	}
	if len(extents) == 0 || tier.refused != nil || tier.err != nil {
		tier.giveBuffer(buffer)
		tier.freeSlot()
		return false
	}
	slices.SortFunc(extents, func(a, b meta.Extent) int { return a.Key.Compare(b.Key) })
	made := tier.finish(t, builder)
	tier.shipped++
	turn := tier.shipped
	tier.env.Tasks.Go(func(t *env.Task) { tier.ship(t, made, extents, turn, buffer) })
	return true
}

// add encodes the next run of a partition, and returns how many records that had.
func (tier *Tier) add(t *env.Task, builder *object.Builder, c *cursor) (records int64) {
	p := c.partition
	run, arrived, err := p.NextRun(t, c.totals, p.Due(), tier.stage())
	if len(run.Batches) == 0 {
		if c.quota = 0; err != nil {
			tier.env.Log.Debug("a partition cannot be read for its upload", "cause", err)
		}
		return 0
	}
	tier.encode(t, builder, run)
	now := tier.wall()
	for _, b := range run.Batches {
		records += int64(b.Count())
		c.producers.Record(b, now)
	}
	c.totals, c.arrived, c.quota = run.To(), arrived, max(0, c.quota-int64(run.Bytes))
	return records
}

// stage gives the buffer that batches are gathered in.
func (tier *Tier) stage() []byte {
	if tier.staging == nil {
		tier.staging = make([]byte, min(block.PlainBytesMax, tier.objectBytes/4))
	}
	return tier.staging
}

func (tier *Tier) encode(t *env.Task, builder *object.Builder, run *object.Run) {
	topic := run.Key.Topic
	dictionary, trainer := tier.dictionaryFor(t, topic)
	var better *block.Dictionary
	t.Work(tier.env.Workers, func() {
		builder.Add(&tier.encoder, run, dictionary, func(batches []batch.Batch, size int, info block.Info) {
			if trainer != nil && better == nil {
				better = trainer.Observe(topic, batches, size, info, dictionary.Content)
			}
		})
	})
	if better != nil {
		tier.offer(topic, better)
	}
}

// finish names an object and ends it with its index.
func (tier *Tier) finish(t *env.Task, builder *object.Builder) (made object.Object) {
	id := tier.newID()
	t.Work(tier.env.Workers, func() { made = builder.Finish(id) })
	return made
}

// uploadOf puts a small object among the shared ones even if it has one topic, so that it is merged.
func (tier *Tier) uploadOf(made object.Object) meta.Upload {
	upload := meta.Upload{Chain: made.Topic(), Entry: made.Entry, Dictionaries: made.Dictionaries()}
	if upload.Entry.Born = tier.wall(); tier.isSmall(made.Entry) || upload.Chain == meta.Shared {
		markSharedObject.Hit()
		upload.Chain = meta.Shared
	} else {
		markOwnObject.Hit()
	}
	return upload
}

// ship uploads an object, and commits it once all before it have had their turn.
func (tier *Tier) ship(t *env.Task, made object.Object, extents meta.Extents, turn int, buffer []byte) {
	upload := tier.uploadOf(made)
	upload.Extents = extents
	err := tier.put(t, meta.ObjectName{Chain: upload.Chain, ID: made.Entry.ID}, made.Data)
	tier.giveBuffer(buffer)
	tier.freeSlot()
	tier.awaitShipped(t, turn-1)
	if err == nil {
		tier.reader.Remember(upload.Chain, made.Entry.ID, made.Index)
		err = tier.propose(t, meta.Command{Upload: &upload})
	}
	if err != nil {
		markRefused.Hit()
		tier.refused = err
	}
	tier.committed, tier.unsecured = turn, tier.unsecured+1
	tier.progress.Ring(tier.env.Clock)
}

func (tier *Tier) awaitShipped(t *env.Task, turn int) {
	for tier.committed < turn {
		tier.progress.Wait(t)
	}
}

// takeBuffer gives one of the full size only for an object that may fill a good part of it.
func (tier *Tier) takeBuffer(plain int64) []byte {
	if last := len(tier.spare) - 1; last >= 0 {
		buffer := tier.spare[last]
		tier.spare = tier.spare[:last]
		return buffer
	}
	if plain >= tier.objectBytes/4 {
		plain = tier.objectBytes
	}
	tier.held += plain
	return make([]byte, 0, plain)
}

func (tier *Tier) giveBuffer(buffer []byte) {
	if int64(cap(buffer)) == tier.objectBytes {
		tier.spare = append(tier.spare, buffer)
	} else {
		tier.held -= int64(cap(buffer))
	}
}

func (tier *Tier) dropSpares() {
	tier.held -= int64(len(tier.spare)) * tier.objectBytes
	tier.spare = nil
}
