package group

import (
	"bytes"
	"fmt"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

const formatVersion = 1

type kind int8

const (
	kindTick kind = iota + 1
	kindCommit
	kindForget
	kindDelete
	kindRoster
	kindAdopt
	kindConsumers
)

// record is one entry of the journal. The package comment gives its format.
type record struct {
	kind      kind
	partition meta.Index
	clock     uptime
	group     string

	offsets   []Offset   // of a commit
	keys      []meta.Key // of a forget
	roster    roster
	consumers consumerRoster
	// An adopt has the epoch, and the snapshot of the partition or nothing.
	epoch meta.Epoch
	part  []byte
}

func (r record) encode() []byte {
	w := new(wire.Writer)
	wire.Put(w, formatVersion)
	wire.Put(w, r.kind)
	wire.Put(w, r.partition)
	wire.Put(w, r.clock)
	if r.kind != kindTick && r.kind != kindAdopt {
		w.Text(r.group)
	}
	switch r.kind {
	case kindCommit:
		putList(w, r.offsets, putOffset)
	case kindForget:
		putList(w, r.keys, putKey)
	case kindRoster:
		putRoster(w, r.roster)
	case kindConsumers:
		putConsumers(w, r.consumers)
	case kindAdopt:
		wire.Put(w, r.epoch)
		w.Bytes(r.part)
	}
	return w.Record()
}

// decodeRecord shares no memory with data.
func decodeRecord(data []byte) (record, error) {
	in := wire.NewReader(data)
	if err := checkVersion(in); err != nil {
		return record{}, err
	}
	r := record{kind: wire.Get[kind](in), partition: wire.Get[meta.Index](in), clock: getUptime(in)}
	if r.kind != kindTick && r.kind != kindAdopt {
		r.group = in.Text()
		expect(in, r.partition == partitionOf(r.group))
	}
	expect(in, r.partition >= 0 && r.partition < meta.GroupPartitions)
	switch r.kind {
	case kindTick:
	case kindAdopt:
		r.epoch, r.part = wire.Get[meta.Epoch](in), bytes.Clone(in.Bytes())
	case kindCommit:
		r.offsets = getList(in, getOffset)
		expect(in, ascending(r.offsets, compareOffsets))
	case kindForget:
		r.keys = getList(in, getKey)
		expect(in, ascending(r.keys, meta.Key.Compare))
	case kindDelete:
	case kindRoster:
		r.roster = getRoster(in)
	case kindConsumers:
		r.consumers = getConsumers(in)
	default:
		in.Fail()
	}
	return r, in.Close()
}

func checkVersion(in *wire.Reader) error {
	version := wire.Get[int](in)
	if version > formatVersion {
		return fmt.Errorf("the data has format version %d, and this Sluice reads up to %d: run a newer Sluice", version, formatVersion)
	}
	expect(in, version > 0)
	return nil
}

func putKey(w *wire.Writer, key meta.Key) {
	w.Fixed(key.Topic[:])
	wire.Put(w, key.Index)
}

func getKey(in *wire.Reader) (key meta.Key) {
	in.Fixed(key.Topic[:])
	key.Index = wire.Get[meta.Index](in)
	expect(in, key.Index >= 0)
	return key
}

func putOffset(w *wire.Writer, o Offset) {
	putKey(w, o.Key)
	wire.Put(w, o.Offset)
	wire.Put(w, o.Epoch)
	w.Text(o.Metadata)
	wire.Put(w, o.committed)
	wire.Put(w, o.retention)
}

func getOffset(in *wire.Reader) Offset {
	return Offset{
		Key: getKey(in), Offset: wire.Get[meta.Offset](in), Epoch: wire.Get[meta.Epoch](in), Metadata: in.Text(),
		committed: getUptime(in), retention: getUptime(in),
	}
}

func getUptime(in *wire.Reader) uptime {
	reading := wire.Get[uptime](in)
	expect(in, reading >= 0 && reading <= uptimeMax)
	return reading
}

func putList[T any](w *wire.Writer, list []T, put func(*wire.Writer, T)) {
	wire.Put(w, len(list))
	for _, item := range list {
		put(w, item)
	}
}

func getList[T any](in *wire.Reader, get func(*wire.Reader) T) (list []T) {
	for range in.Count() {
		list = append(list, get(in))
	}
	return list
}

// expect marks the record as malformed unless it holds what only our own writer would put there.
func expect(in *wire.Reader, holds bool) {
	if !holds {
		in.Fail()
	}
}

func ascending[T any](list []T, compare func(a, b T) int) bool {
	for i := 1; i < len(list); i++ {
		if compare(list[i-1], list[i]) >= 0 {
			return false
		}
	}
	return true
}
