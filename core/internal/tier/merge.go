package tier

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/block"
	"github.com/sluice/sluice/core/internal/catalog"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

const (
	// One merge gives at most splitsMax topics an object of their own for their age alone, and
	// the next such merge waits a fifth of an upload interval for each.
	splitsMax     = 64
	splitsPerTick = 5
)

var (
	markMerged = cover.New("tier: shared objects are merged")
	markSplit  = cover.New("tier: a merge gives a topic an object of its own")
)

func (j *janitor) isMergeable(entry meta.Entry) bool {
	return j.isSmall(entry) && !j.unmergeable[entry.ID]
}

// mergeSmall merges objects that have been merged equally often, so that a block is written only
// a few times however long it takes to find company. After a day it is split off all the same.
func (j *janitor) mergeSmall(t *env.Task) error {
	// A backlog must not keep the janitor from its other work.
	for deadline := j.env.Clock.Now().Add(time.Minute); j.env.Clock.Now() < deadline; {
		rank, mergers := j.rank()
		small := slices.DeleteFunc(slices.Clone(j.catalog().Chain(meta.Shared).Entries), func(e meta.Entry) bool {
			return !j.isMergeable(e) || int(e.ID.Random%uint64(mergers)) != rank
		})
		cutoff := j.wall() - meta.Timestamp(splitAfter*j.Interval.Milliseconds())
		chosen, aged := peersOf(small), false
		if chosen == nil && j.env.Clock.Now() >= j.splitAt && slices.ContainsFunc(small, func(e meta.Entry) bool { return e.Born < cutoff }) {
			chosen, aged = small[:min(len(small), fan)], true
		}
		if chosen == nil {
			return nil
		}
		if err := j.merge(t, chosen, aged); err != nil {
			return err
		}
	}
	return nil
}

func peersOf(small []meta.Entry) []meta.Entry {
	byMerges := map[int8][]meta.Entry{}
	for _, entry := range small {
		if byMerges[entry.Merges] = append(byMerges[entry.Merges], entry); len(byMerges[entry.Merges]) == fan {
			return byMerges[entry.Merges]
		}
	}
	return nil
}

// stored is a block that a merge has downloaded.
type stored struct {
	object.Row
	source     meta.ObjectID
	data       []byte
	dictionary *block.Dictionary
}

// merge writes what is still kept of some shared objects again: in larger blocks, and with each
// topic that has enough, or has waited enough, in an object of its own.
func (j *janitor) merge(t *env.Task, entries []meta.Entry, aged bool) error {
	if slices.ContainsFunc(entries, func(e meta.Entry) bool { return j.unmergeable[e.ID] }) {
		return nil
	}
	j.takeSlot(t)
	defer j.freeSlot()
	j.dropSpares()
	change, template := meta.Rearrange{Era: j.catalog().Era}, meta.Entry{Born: math.MaxInt64}
	var blocks []stored
	for _, entry := range entries {
		more, err := j.download(t, entry)
		if err != nil {
			return j.mergeFailed(entry.ID, err)
		}
		blocks, change.Remove = append(blocks, more...), append(change.Remove, entry.ID)
		template.Born, template.Merges = min(template.Born, entry.Born), max(template.Merges, min(entry.Merges+1, math.MaxInt8-1))
	}
	t.Work(j.env.Workers, func() { slices.SortFunc(blocks, func(a, b stored) int { return a.Compare(b.Row) }) })

	shared := object.NewBuilder(nil)
	for len(blocks) > 0 {
		topic, count, plain := blocks[0].Key.Topic, 0, int64(0)
		for ; count < len(blocks) && blocks[count].Key.Topic == topic; count++ {
			plain += blocks[count].Plain()
		}
		builder := shared
		if !j.isSmall(meta.Entry{Plain: plain}) || aged && len(change.Split) < splitsMax {
			builder = object.NewBuilder(nil)
		}
		if failed, err := j.rewrite(t, builder, blocks[:count]); err != nil {
			return j.mergeFailed(failed, err)
		}
		if blocks = blocks[count:]; builder != shared {
			entry, err := j.store(t, builder, topic, template)
			if err != nil {
				return err
			}
			markSplit.Hit()
			change.Split = append(change.Split, meta.Split{Topic: topic, Entry: entry})
		}
	}
	if shared.Blocks() > 0 {
		entry, err := j.store(t, shared, meta.Shared, template)
		if err != nil {
			return err
		}
		change.Add = []meta.Entry{entry}
	}
	if aged {
		j.splitAt = j.env.Clock.Now().Add(j.Interval * time.Duration(len(change.Split)+1) / splitsPerTick)
	}
	markMerged.Hit()
	change.Discard = change.Remove
	return j.rearrange(t, change)
}

// mergeFailed leaves a damaged object where it is, for a read to account for.
func (j *janitor) mergeFailed(id meta.ObjectID, cause error) error {
	if errors.Is(cause, block.ErrDamaged) || errors.Is(cause, catalog.ErrDamaged) || errors.Is(cause, env.ErrNotFound) {
		j.unmergeable[id] = true
		j.env.Log.Error("an object in the tier is damaged or missing: run sluice tier verify", "key", meta.ObjectName{ID: id}.Key())
	}
	return fmt.Errorf("merge %s: %w", id, cause)
}

// download gives the blocks of an object that have not expired.
func (j *janitor) download(t *env.Task, entry meta.Entry) (blocks []stored, err error) {
	data, err := j.Bucket.Get(t, meta.ObjectName{ID: entry.ID}.Key(), env.Range{})
	if err != nil {
		return nil, err
	}
	var index *object.Index
	if t.Work(j.env.Workers, func() { index, err = object.ReadIndex(data, entry.ID) }); err != nil {
		return nil, err
	}
	for _, row := range index.Rows {
		if row.At+row.Size > int64(len(data)) {
			return nil, block.ErrDamaged
		}
		if j.isDead(row) {
			continue
		}
		dictionary, err := j.reader.Dictionary(t, row.Key.Topic, row.Dictionary)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, stored{row, entry.ID, data[row.At : row.At+row.Size], dictionary})
	}
	return blocks, nil
}

// rewrite joins the blocks of one topic that follow each other. After an error it names the
// object that could not be read.
func (j *janitor) rewrite(t *env.Task, builder *object.Builder, blocks []stored) (failed meta.ObjectID, err error) {
	dictionary, limit := j.currentDictionary(t, blocks[0].Key.Topic), min(block.PlainBytesMax, j.objectBytes/4)
	for len(blocks) > 0 && err == nil {
		// A worker is given about a block's worth at a time, so that it is never away for long.
		t.Work(j.env.Workers, func() {
			for done := int64(0); len(blocks) > 0 && done < limit && err == nil; {
				run := &object.Run{Key: blocks[0].Key, From: blocks[0].From}
				for end := run.From.End; len(blocks) > 0 && blocks[0].Key == run.Key && blocks[0].From.End == end; blocks = blocks[1:] {
					next := blocks[0]
					if run.Bytes > 0 && int64(run.Bytes)+next.Decoded > limit {
						break
					}
					batches, damage := j.decoder.Decode(next.data, next.dictionary)
					if failed, err = next.source, damage; err != nil {
						return
					}
					run.AddBlock(next.Row, batches)
					end = next.To.End
				}
				builder.Add(&j.encoder, run, dictionary, nil)
				done += int64(run.Bytes)
			}
		})
	}
	return failed, err
}

func (j *janitor) store(t *env.Task, builder *object.Builder, chain meta.TopicID, template meta.Entry) (meta.Entry, error) {
	made := j.finish(t, builder)
	made.Entry.Born, made.Entry.Merges = template.Born, template.Merges
	j.reader.Remember(chain, made.Entry.ID, made.Index)
	return made.Entry, j.put(t, meta.ObjectName{Chain: chain, ID: made.Entry.ID}, made.Data)
}
