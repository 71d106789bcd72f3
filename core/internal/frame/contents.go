package frame

import (
	"bytes"

	"github.com/sluice/sluice/core/internal/batch"
)

// guessBytesMax bounds what is summed for each place in a hole where an entry might begin, or
// records made to look like large entries could hold recovery up for hours. It is enough for any
// batch or reservation, and the other kinds have a frame to themselves.
const guessBytesMax = 128

// Item is an entry that was read back, or a stretch of the log that could not be.
type Item struct {
	Entry
	Position Position
	// Data is a copy of the payload: of a batch, only its header.
	Data []byte
	// Spoiled marks a batch whose header is sound and whose records are not.
	Spoiled bool
}

// Hole stands for size bytes that may have held any entries.
func Hole(position Position, size int) Item {
	return Item{Entry: Entry{Size: size}, Position: position}
}

// IsHole reports whether the item is a Hole.
func (i Item) IsHole() bool { return i.Kind == 0 }

// Contents reads the entries of the frame that begins data. If the frame is not intact it
// still gives each entry that is, with holes between them.
func Contents(h Header, data []byte) (items []Item, intact bool) {
	var chain Chain
	var holes, spoiled bool
	for at := HeaderBytes; at < h.Size; {
		position := h.Position.Add(at)
		inHole := len(items) > 0 && items[len(items)-1].IsHole()
		coveredMax := h.Size
		if inHole {
			coveredMax = guessBytesMax
		}
		entry, payload, ok := readEntry(data[at:h.Size], h.Store, position, coveredMax)
		if !ok {
			if !inHole {
				items = append(items, Hole(position, 0))
			}
			items[len(items)-1].Size += entryAlignment
			at += entryAlignment
			holes = true
			continue
		}
		item := Item{Entry: entry, Position: position}
		if entry.Kind == Batch {
			item.Spoiled = !batch.Batch(payload).Intact()
			spoiled = spoiled || item.Spoiled
			payload = payload[:batch.HeaderBytes]
		}
		item.Data = bytes.Clone(payload)
		items = append(items, item)
		chain = chain.With(data[at:])
		at += EntryBytes(entry.Size)
	}
	if !holes && chain != h.Chain {
		// The entries are sound but some are another writer's, left over at the same place.
		return []Item{Hole(h.Position, h.Size)}, false
	}
	return items, !holes && !spoiled
}
