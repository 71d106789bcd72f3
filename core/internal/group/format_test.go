package group

import (
	"encoding/hex"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/sim/world"
)

func drawUptime(t *rapid.T) uptime {
	return uptime(rapid.Int64Range(0, int64(uptimeMax)).Draw(t, "uptime"))
}

func drawText(t *rapid.T) string { return rapid.String().Draw(t, "text") }

func drawBytes(t *rapid.T) []byte { return []byte(drawText(t)) }

func drawTimeout(t *rapid.T) time.Duration {
	return time.Duration(rapid.Int32Min(1).Draw(t, "timeout")) * time.Millisecond
}

func drawKeys(t *rapid.T) (keys []meta.Key) {
	for range rapid.IntRange(0, 4).Draw(t, "keys") {
		topic := meta.TopicID(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "topic"))
		keys = append(keys, meta.Key{Topic: topic, Index: meta.Index(rapid.Int32Min(0).Draw(t, "index"))})
	}
	slices.SortFunc(keys, meta.Key.Compare)
	return slices.Compact(keys)
}

func drawRoster(t *rapid.T) roster {
	r := roster{generation: Generation(rapid.Int32Min(1).Draw(t, "generation")), protocolType: drawText(t), protocol: drawText(t)}
	for _, id := range rapid.SliceOfNDistinct(rapid.StringN(1, 8, -1), 0, 3, rapid.ID).Draw(t, "ids") {
		r.state, r.leader = rapid.SampledFrom([]State{CompletingRebalance, Stable}).Draw(t, "state"), id
		r.members = append(r.members, &member{
			Identity: Identity{ID: id, Instance: rapid.SampledFrom([]string{"", "of-" + id}).Draw(t, "instance")},
			Profile: Profile{
				drawText(t), drawText(t), drawText(t), drawTimeout(t), drawTimeout(t),
				[]Protocol{{r.protocol + "-other", drawBytes(t)}, {r.protocol, drawBytes(t)}},
			},
			assignment: drawBytes(t),
		})
	}
	return r
}

func drawConsumers(t *rapid.T) consumerRoster {
	r := consumerRoster{epoch: Generation(rapid.Int32Min(1).Draw(t, "epoch")), forced: meta.RebalanceSerial(rapid.Uint32().Draw(t, "forced"))}
	if held := drawKeys(t); len(held) > 1 {
		r.members = []*subscriber{{
			Identity: Identity{ID: "id" + drawText(t), Instance: drawText(t)},
			terms:    terms{Reader{drawText(t), drawText(t), drawText(t)}, drawText(t), drawTimeout(t), "range", []string{drawText(t)}, drawText(t)},
			epoch:    r.epoch, previous: r.epoch - 1, away: rapid.Bool().Draw(t, "away"), assigned: held[:1], revoking: held[1:], target: drawKeys(t),
		}}
	}
	return r
}

func drawRecord(t *rapid.T) record {
	kinds := []kind{kindTick, kindCommit, kindForget, kindDelete, kindRoster, kindConsumers}
	r := record{kind: rapid.SampledFrom(kinds).Draw(t, "kind"), clock: drawUptime(t), group: drawText(t)}
	r.partition = partitionOf(r.group)
	switch r.kind {
	case kindTick:
		r.group = ""
	case kindCommit:
		for _, key := range drawKeys(t) {
			r.offsets = append(r.offsets, Offset{
				key, meta.Epoch(rapid.Int32().Draw(t, "epoch")), meta.Offset(rapid.Int64().Draw(t, "offset")),
				drawText(t), drawUptime(t), drawUptime(t),
			})
		}
	case kindForget:
		r.keys = drawKeys(t)
	case kindRoster:
		r.roster = drawRoster(t)
	case kindConsumers:
		r.consumers = drawConsumers(t)
	}
	return r
}

func TestEveryRecordReadsBackAndNoPartOfOneDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := drawRecord(t)
		data := written.encode()
		read, err := decodeRecord(data)
		require.NoError(t, err)
		require.Equal(t, written, read)

		_, err = decodeRecord(data[:rapid.IntRange(0, len(data)-1).Draw(t, "length")])
		require.ErrorIs(t, err, wire.ErrMalformed)
	})
}

// unstarted is a coordinator that has loaded nothing.
func (r *rig) unstarted() *Coordinator { return New(r.env, r.master, node, r.limits) }

func TestASnapshotOfARestoredCoordinatorIsTheSame(t *testing.T) {
	r := newRig(t)
	rapid.Check(t, func(t *rapid.T) {
		replayed, restored := r.unstarted(), r.unstarted()
		for _, record := range rapid.SliceOfN(rapid.Custom(drawRecord), 0, 10).Draw(t, "records") {
			require.NoError(t, replayed.Replay(record.encode()))
		}
		require.NoError(t, restored.Restore(replayed.Snapshot()))
		require.Equal(t, replayed.Snapshot(), restored.Snapshot())
		require.Equal(t, replayed.memory, restored.memory)
	})
}

// The bytes are put together from the package comment. Whatever has been stored must stay readable.
func TestVersionOneKeepsItsMeaning(t *testing.T) {
	require.Equal(t, meta.Index(0xcbf43926%64), partitionOf("123456789"), "the check value of CRC-32")
	const group, topic = "4c" + "14" + "12313233343536373839", "07000000000000000000000000000000"
	key := meta.Key{Topic: meta.TopicID{7}, Index: 3}
	ann := &member{
		Identity: Identity{"a", "i"}, assignment: []byte("z"),
		Profile: Profile{"u", "c", "h", time.Millisecond, 2 * time.Millisecond, []Protocol{{"p", []byte("m")}}},
	}
	bob := &subscriber{
		Identity: Identity{"a", "i"}, terms: terms{Reader{"u", "c", "h"}, "r", time.Millisecond, "", []string{"t"}, "p"},
		epoch: 4, previous: 2, assigned: []meta.Key{key},
	}
	for stored, want := range map[string]record{
		"0202" + "4c14": {kind: kindTick},
		"0204" + group + "02" + topic + "06" + "54" + "01" + "026d" + "1000": {kind: kindCommit, offsets: []Offset{{key, -1, 42, "m", 8, 0}}},
		"0206" + group + "02" + topic + "06":                                 {kind: kindForget, keys: []meta.Key{key}},
		"0208" + group:                                                       {kind: kindDelete},
		"020e" + group + "0a0e02" + "02610269027502630268027200" + "0270" + "020274" + "02080400" + "02" + topic + "0206" + "0000": {
			kind: kindConsumers, consumers: consumerRoster{5, 7, []*subscriber{bob}},
		},
		"020a" + group + "060a027402700261" + "02" + "02610269027502630268" + "0204" + "020270026d" + "027a" + "0e": {
			kind: kindRoster, roster: roster{Stable, 5, "t", "p", "a", []*member{ann}, 7},
		},
	} {
		want.partition, want.clock, want.group = 38, 10, "123456789"
		require.Equal(t, stored, hex.EncodeToString(want.encode()))
	}
}

func TestDataOfANewerSluiceIsRefusedByName(t *testing.T) {
	c, newer := newRig(t).unstarted(), new(wire.Writer)
	wire.Put(newer, formatVersion+1)
	const advice = "format version 2, and this Sluice reads up to 1: run a newer Sluice"
	require.ErrorContains(t, c.Replay(newer.Record()), advice)
	require.ErrorContains(t, c.Restore(newer.Record()), advice)
	require.ErrorContains(t, c.Restore(bundle([][]byte{newer.Record()})), advice)
}

func storedGroup(generation Generation) record {
	ann := &member{Identity: Identity{ID: "ann"}, Profile: Profile{"", "", "", sessionTimeout, rebalanceTimeout, offering("range")}}
	return record{
		kind: kindRoster, partition: partitionOf(billing), group: billing,
		roster: roster{Stable, generation, consumerProtocol, "range", "ann", []*member{ann}, 0},
	}
}

func TestARosterThatNoGroupCouldGoOnFromIsRefused(t *testing.T) {
	c := newRig(t).unstarted()
	for name, spoil := range map[string]func(*record){
		"another partition": func(r *record) { r.partition++ },
		"no such leader":    func(r *record) { r.roster.leader = "bob" },
		"unknown protocol":  func(r *record) { r.roster.protocol = "sticky" },
		"a member twice":    func(r *record) { r.roster.members = slices.Repeat(r.roster.members, 2) },
		"empty yet not":     func(r *record) { r.roster.state = Empty },
	} {
		stored := storedGroup(1)
		spoil(&stored)
		require.ErrorIs(t, c.Replay(stored.encode()), wire.ErrMalformed, name)
	}
	require.Empty(t, c.groups())
}

func TestTheLastGenerationIsFollowedByTheFirst(t *testing.T) {
	r := newRig(t)
	r.disk.synced = [][]byte{storedGroup(math.MaxInt32).encode()}
	r.restart()
	ann := r.client("ann")
	ann.request.Member.ID = "ann"
	require.Equal(t, Generation(1), ann.join().wait().Generation)
}

// Whatever is accepted must be something that a coordinator can run, save and load again.
func FuzzRestoreAndReplay(f *testing.F) {
	seed := newRig(f)
	ann, bob := staticPair(seed)
	seed.store(ann.caller(), seed.at("orders", 0, 1), seed.at("clicks", 2, 3))
	snapshot := seed.Snapshot()
	seed.forget(billing, seed.key("clicks", 2)).wait()
	ann.leave()
	bob.leave()
	require.Nil(f, seed.delete(billing).wait())
	seed.readerPair()
	for _, data := range seed.disk.synced {
		f.Add(snapshot, data)
	}

	f.Fuzz(func(t *testing.T, snapshot, data []byte) {
		r := newRig(t)
		trial := r.unstarted()
		if trial.Restore(snapshot) == nil {
			r.disk.snapshot = snapshot
		}
		if trial.Replay(data) == nil {
			r.disk.synced = [][]byte{data}
		}
		r.machine.Crash(world.ProcessKill)
		r.boot()
		for _, g := range r.groups() {
			c := r.client("cat")
			c.request.Group = g.id
			c.join()
		}
		r.world.RunFor(2 * sweepInterval)
		r.compact()
		r.restart()
		require.Equal(t, r.disk.snapshot, r.Snapshot())
	})
}
