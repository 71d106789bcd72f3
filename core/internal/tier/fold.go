package tier

import (
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/object"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/internal/meta"
)

var markFolded = cover.New("tier: entries are folded into a page")

// fold makes a page of entries of one height, once there are twice as many as that takes. The
// oldest stay at the top, where they will expire.
func (j *janitor) fold(t *env.Task, chain meta.TopicID) error {
	for height := int8(0); ; {
		entries := j.catalog().Chain(chain).Entries
		if len(entries) < 2*fan || !slices.ContainsFunc(entries, func(e meta.Entry) bool { return e.Height >= height }) {
			return nil
		}
		peers := slices.DeleteFunc(slices.Clone(entries), func(e meta.Entry) bool {
			return e.Height != height || chain == meta.Shared && j.isMergeable(e)
		})
		if len(peers) < 2*fan {
			height++
		} else if err := j.makePage(t, chain, peers[fan:2*fan]); err != nil {
			return err
		}
	}
}

func (j *janitor) makePage(t *env.Task, chain meta.TopicID, entries []meta.Entry) error {
	id, index := j.newID(), new(object.Index)
	page, change := meta.Entry{ID: id, Height: entries[0].Height + 1, Born: entries[0].Born}, meta.Rearrange{Chain: chain, Era: id.Era}
	for _, entry := range entries {
		child, err := j.indexToJudge(t, chain, entry)
		if err != nil {
			return err
		}
		t.Work(j.env.Workers, func() { index.Include(entry, child) })
		page.Bytes, page.Plain = page.Bytes+entry.Bytes, page.Plain+entry.Plain
		change.Remove = append(change.Remove, entry.ID)
	}
	page.Dead, _ = j.deadBytes(index, page.Height)
	var data []byte
	t.Work(j.env.Workers, func() { data = index.Append(nil, id) })
	if err := j.put(t, meta.ObjectName{Chain: chain, ID: id}, data); err != nil {
		return err
	}
	markFolded.Hit()
	j.reader.Remember(chain, id, index)
	change.Add = []meta.Entry{page}
	return j.rearrange(t, change)
}
