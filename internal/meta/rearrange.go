package meta

import (
	"fmt"
	"slices"
)

// Rearrange changes which objects hold the blocks of a chain: it merges, folds, unfolds or drops.
type Rearrange struct {
	Chain TopicID `json:"chain"`
	// Era is the earliest in which one of the new objects was named.
	Era Era `json:"era"`
	// Remove must all be at the top of the chain. Add takes the place of the last of them.
	Remove []ObjectID `json:"remove,omitempty"`
	Add    []Entry    `json:"add,omitempty"`
	// Split goes to the chains of single topics.
	Split []Split `json:"split,omitempty"`
	// Discard becomes garbage: removed entries that no page has taken in, and dictionaries.
	Discard []ObjectID `json:"discard,omitempty"`
}

// Split is an object that has been made for one topic, by a merge or as a patch.
type Split struct {
	Topic TopicID `json:"topic"`
	Entry Entry   `json:"entry"`
}

func (c *Catalog) rearrange(r Rearrange) error {
	before := c.Chain(r.Chain)
	if !c.Admits(r.Era) || slices.ContainsFunc(r.Remove, func(id ObjectID) bool { return !before.Has(id) }) {
		return ErrStale
	}
	c.Edition++
	c.change(r.Chain, func(chain *Chain) {
		var entries []Entry
		removed := 0
		for _, entry := range chain.Entries {
			if !slices.Contains(r.Remove, entry.ID) {
				entries = append(entries, entry)
			} else if removed++; removed == len(r.Remove) {
				entries = append(entries, r.Add...)
			}
		}
		chain.Entries = entries
		chain.Patches = slices.DeleteFunc(slices.Clone(chain.Patches), func(e Entry) bool { return slices.Contains(r.Discard, e.ID) })
		chain.Dictionaries = slices.DeleteFunc(chain.Dictionaries, func(d Dictionary) bool { return slices.Contains(r.Discard, d.ID) })
	})
	for _, split := range r.Split {
		c.change(split.Topic, func(chain *Chain) { chain.Entries = append(slices.Clip(chain.Entries), split.Entry) })
	}
	for _, id := range r.Discard {
		c.Garbage = append(c.Garbage, ObjectName{r.Chain, id})
	}
	return nil
}

// patchesMax bounds the patches of a topic, which are never folded.
const patchesMax = 256

func (c *Catalog) patch(p Split) error {
	if !c.Admits(p.Entry.ID.Era) || len(c.Chain(p.Topic).Patches) >= patchesMax {
		return fmt.Errorf("%w, or the topic has %d patches already", ErrStale, patchesMax)
	}
	c.Edition++
	c.change(p.Topic, func(chain *Chain) { chain.Patches = append(slices.Clip(chain.Patches), p.Entry) })
	return nil
}

func (c *Catalog) forget(deleted []ObjectName) {
	gone := make(map[ObjectName]bool, len(deleted))
	for _, name := range deleted {
		gone[name] = true
	}
	c.Garbage = slices.DeleteFunc(c.Garbage, func(name ObjectName) bool { return gone[name] })
}
