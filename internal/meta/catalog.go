package meta

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/wire"
)

// DataFolder holds every object that the catalog can name.
const DataFolder = "data/"

// Catalog lists the objects of the tier. It names only the top of each chain: older entries are
// folded into pages, which are objects themselves, so its size does not follow the history kept.
type Catalog struct {
	// Remote means that the tier lies apart from the data directories, and is a second copy.
	Remote bool `json:"remote,omitempty"`
	// Generation counts the restores.
	Generation int `json:"generation,omitempty"`
	// Era counts the sweeps. Only objects named in this era or the last can still be committed.
	Era Era `json:"era,omitempty"`
	// Edition changes whenever entries are removed or replaced.
	Edition uint64 `json:"edition,omitempty"`
	// Chains is sorted by topic. That of a deleted topic stays until it has been emptied.
	Chains []*Chain `json:"chains,omitempty"`
	// Garbage is the objects that nothing refers to, until they have been deleted.
	Garbage []ObjectName `json:"garbage,omitempty"`
	// Groups gives the latest copy of each group partition that has any groups.
	Groups map[Index]ObjectID `json:"groups,omitempty"`
}

// Era is the time between two sweeps for orphans.
type Era uint32

// Shared is the chain of the objects that hold blocks of any topic.
var Shared TopicID

// Chain is the objects of one topic, or the shared ones.
type Chain struct {
	Topic TopicID `json:"topic"`
	// Entries is roughly oldest first. It is only added to or replaced, so a search may keep it.
	Entries []Entry `json:"entries,omitempty"`
	// Patches repeat blocks that were found damaged, and are searched first, the latest before all.
	Patches []Entry `json:"patches,omitempty"`
	// Dictionaries ends with the one for new blocks.
	Dictionaries []Dictionary `json:"dictionaries,omitempty"`
}

// Dictionary is a zstd dictionary in the topic's folder.
type Dictionary struct {
	ID ObjectID `json:"id"`
	// Until gives for each partition the offset from which no block uses it. The latest has none.
	Until []Offset `json:"until,omitempty"`
}

// ObjectID is never used twice.
type ObjectID struct {
	Era    Era
	Random uint64
}

func (id ObjectID) String() string { return fmt.Sprintf("%08x-%016x", uint32(id.Era), id.Random) }

// MarshalText gives the last part of the object's key.
func (id ObjectID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *ObjectID) UnmarshalText(text []byte) error {
	if _, err := fmt.Sscanf(string(text), "%8x-%16x", &id.Era, &id.Random); err != nil || id.String() != string(text) {
		return fmt.Errorf("%q is not the name of an object", text)
	}
	return nil
}

// Encode writes the id as part of a record.
func (id ObjectID) Encode(w *wire.Writer) {
	wire.Put(w, id.Era)
	wire.Put(w, id.Random)
}

// DecodeObjectID reads what Encode wrote.
func DecodeObjectID(r *wire.Reader) ObjectID {
	return ObjectID{Era: wire.Get[Era](r), Random: wire.Get[uint64](r)}
}

// ObjectName is all that is needed to find an object.
type ObjectName struct {
	Chain TopicID  `json:"chain"`
	ID    ObjectID `json:"id"`
}

// Key is the object's key in the bucket.
func (n ObjectName) Key() string { return FolderOf(n.Chain) + n.ID.String() }

// FolderOf is the prefix of the keys of a chain.
func FolderOf(chain TopicID) string {
	if chain == Shared {
		return DataFolder + "shared/"
	}
	return DataFolder + hex.EncodeToString(chain[:]) + "/"
}

// ParseObjectName reads a key. It is false for any that Key cannot have made.
func ParseObjectName(key string) (name ObjectName, ok bool) {
	folder, id, _ := bytes.Cut(bytes.TrimPrefix([]byte(key), []byte(DataFolder)), []byte("/"))
	if topic, err := hex.DecodeString(string(folder)); err == nil {
		copy(name.Chain[:], topic)
	}
	return name, name.ID.UnmarshalText(id) == nil && name.Key() == key
}

// Entry is an object of blocks, or a page of other entries.
type Entry struct {
	ID ObjectID
	// Height is zero for an object of blocks. A page is higher than each of its entries.
	Height int8
	// IndexAt is where the object's index begins.
	IndexAt int64
	// Bytes is what the blocks take in the bucket, and Plain what their batches took as they came.
	Bytes, Plain int64
	// Dead is how much of a page's Bytes had expired when it was made.
	Dead int64
	// Merges counts how often the blocks have been written again.
	Merges int8
	// Born is when the first of them was uploaded.
	Born Timestamp
}

// Encode writes the entry as part of a record.
func (e Entry) Encode(w *wire.Writer) {
	e.ID.Encode(w)
	wire.Put(w, e.Height)
	wire.Put(w, e.IndexAt)
	wire.Put(w, e.Bytes)
	wire.Put(w, e.Plain)
	wire.Put(w, e.Dead)
	wire.Put(w, e.Merges)
	wire.Put(w, e.Born)
}

// DecodeEntry reads what Encode wrote.
func DecodeEntry(r *wire.Reader) Entry {
	return Entry{ID: DecodeObjectID(r), Height: wire.Get[int8](r), IndexAt: wire.Get[int64](r), Bytes: wire.Get[int64](r),
		Plain: wire.Get[int64](r), Dead: wire.Get[int64](r), Merges: wire.Get[int8](r), Born: wire.Get[Timestamp](r)}
}

// MarshalText packs the entry, since a snapshot holds very many.
func (e Entry) MarshalText() ([]byte, error) { return pack(e.Encode), nil }

// UnmarshalText reads what MarshalText wrote.
func (e *Entry) UnmarshalText(text []byte) error {
	return unpack(text, func(r *wire.Reader) { *e = DecodeEntry(r) })
}

func pack(encode func(*wire.Writer)) []byte {
	var w wire.Writer
	encode(&w)
	return base64.RawURLEncoding.AppendEncode(nil, w.Record())
}

func unpack(text []byte, decode func(*wire.Reader)) error {
	record, err := base64.RawURLEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	r := wire.NewReader(record)
	decode(r)
	return r.Close()
}

// Chain gives an empty one if the topic has no objects.
func (c *Catalog) Chain(topic TopicID) *Chain {
	if at, found := c.placeOfChain(topic); found {
		return c.Chains[at]
	}
	return &Chain{Topic: topic}
}

func (c *Catalog) placeOfChain(topic TopicID) (int, bool) {
	return slices.BinarySearchFunc(c.Chains, topic, func(chain *Chain, topic TopicID) int { return chain.Topic.Compare(topic) })
}

// change gives a chain to edit, and leaves it out of the catalog if that empties it.
func (c *Catalog) change(topic TopicID, edit func(*Chain)) {
	at, found := c.placeOfChain(topic)
	if !found {
		c.Chains = slices.Insert(c.Chains, at, &Chain{Topic: topic})
	}
	chain := c.Chains[at]
	if edit(chain); len(chain.Entries)+len(chain.Patches)+len(chain.Dictionaries) == 0 {
		c.Chains = slices.Delete(c.Chains, at, at+1)
	}
}

// Has reports whether an entry is at the top of the chain.
func (c *Chain) Has(id ObjectID) bool {
	return slices.ContainsFunc(c.Entries, func(e Entry) bool { return e.ID == id })
}

func (c *Chain) placeOfDictionary(id ObjectID) int {
	return slices.IndexFunc(c.Dictionaries, func(d Dictionary) bool { return d.ID == id })
}

// Admits reports whether an object of that era can still be committed. One that cannot, and is
// not in the catalog, is an orphan for good.
func (c *Catalog) Admits(era Era) bool { return era+1 >= c.Era }
