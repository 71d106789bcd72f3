package core_test

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/frame"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wire"
)

// These tests take the first sample, raise one of its versions, and put the checksums right again.
const (
	laterVersion = 9
	laterVarint  = 2 * laterVersion
	newerAdvice  = "a newer Sluice"
)

// renewal raises a version in a file, in place if it can. It gives the file as it was if that has none.
type renewal func(t *testing.T, name string, data []byte) []byte

// renewed changes each file whose path matches, and lists those in which there was something to change.
func (all sample) renewed(t *testing.T, pattern string, renew renewal) (newer sample, changed []string) {
	newer = maps.Clone(all)
	for _, name := range all.paths("") {
		if matches, _ := path.Match(pattern, name); matches {
			if newer[name] = renew(t, name, bytes.Clone(all[name])); !bytes.Equal(newer[name], all[name]) {
				changed = append(changed, name)
			}
		}
	}
	require.NotEmpty(t, changed, "the sample has this format")
	return newer, changed
}

func (s *story) readsToTheEnd(of place) bool {
	for next := int64(0); ; {
		fetched := s.fetchPatiently(of, next)
		if fetched.ErrorCode != 0 {
			return false
		}
		records := s.records(fetched)
		if len(records) == 0 {
			return true
		}
		next = records[len(records)-1].Offset + 1
	}
}

// stillHolds requires that nothing under the prefix has been changed, added or removed.
func (s *story) stillHolds(all sample, prefix string) {
	s.t.Helper()
	now := s.stored()
	delete(all, sampleFacts)
	require.Equal(s.t, all.paths(prefix), now.paths(prefix))
	for _, name := range all.paths(prefix) {
		require.True(s.t, bytes.Equal(all[name], now[name]), "%s has been changed", name)
	}
}

func TestANodeDoesNotStartOnANewerFormat(t *testing.T) {
	first := firstSample(t)
	const everything = ""
	for name, format := range map[string]struct {
		files     string
		renew     renewal
		untouched string
	}{
		"the node's identity":       {"first/raft.store", renewIdentity, everything},
		"the master's frames":       {"first/raft-*.log", renewFrames, everything},
		"a journal's rounds":        {"first/raft-*.log", inEntries(func(_ frame.Kind, round []byte) { round[0] = laterVarint }), everything},
		"the master's snapshot":     {"first/raft-*.log", inRecords(true, raiseVarint), everything},
		"the master's updates":      {"first/raft-*.log", inRecords(false, raiseVarint), everything},
		"the metadata's state":      {"first/raft-*.log", inRecords(true, replacing(`{"version":1,"cluster"`, `{"version":9,"cluster"`)), everything},
		"the metadata's commands":   {"first/raft-*.log", inRecords(false, replacing(`{"version":1,`, `{"version":9,`)), everything},
		"the groups' snapshot":      {"first/groups-*.log", inRecords(true, raiseVarint), "first/groups"},
		"the groups' records":       {"first/groups-*.log", inRecords(false, raiseVarint), "first/groups"},
		"a store's identity":        {"second/data.store", renewIdentity, "second/"},
		"a store's frames":          {"second/data-*.log", renewFrames, "second/"},
		"a store's checkpoints":     {"second/data-*.log", inEntries(raiseCheckpoint), "second/"},
		"a topic's own store":       {"*/topic*.store", renewIdentity, "own"},
		"the bucket's layout":       {"bucket/cluster.json", replacingAll(`"version":1`, `"version":9`), sampleBucket},
		"the journal in the bucket": {"bucket/meta/*/*", inGzip(`{"version":1,"kind"`, `{"version":9,"kind"`), sampleBucket},
	} {
		t.Run(name, func(t *testing.T) {
			newer, changed := first.renewed(t, format.files, format.renew)
			if format.untouched == "own" {
				format.untouched = strings.TrimSuffix(changed[0], ".store")
			}
			s := newer.lay(t)
			require.ErrorContains(t, s.refusedStart(), newerAdvice)
			s.stillHolds(newer, format.untouched)
		})
	}
}

func TestANewerVerifierIsNotTakenForAWrongPassword(t *testing.T) {
	// In base64, a first byte of 1 begins with A, and one of 9 with C.
	raise := inEntries(func(_ frame.Kind, round []byte) { replacing(`"sealed":"A`, `"sealed":"C`)(round) })
	newer, _ := firstSample(t).renewed(t, "first/raft-*.log", raise)
	s := newer.lay(t)
	for range 2 {
		require.ErrorContains(t, s.refusedStart(), newerAdvice)
	}
	s.stillHolds(newer, "second/")
}

func TestNoClusterIsRestoredFromANewerFormat(t *testing.T) {
	first := firstSample(t)
	for name, format := range map[string]struct {
		files string
		renew renewal
	}{
		"the bucket's layout":     {"bucket/cluster.json", replacingAll(`"version":1`, `"version":9`)},
		"the journal's entries":   {"bucket/meta/*/*", inGzip(`{"version":1,"kind"`, `{"version":9,"kind"`)},
		"the metadata's state":    {"bucket/meta/*/*", inGzip(`{"version":1,"cluster"`, `{"version":9,"cluster"`)},
		"the metadata's commands": {"bucket/meta/*/*", inGzip(`{"version":1,"by"`, `{"version":9,"by"`)},
	} {
		t.Run(name, func(t *testing.T) {
			newer, _ := first.renewed(t, format.files, format.renew)
			s := newer.lay(t)
			require.ErrorContains(t, s.tryRestore(true), newerAdvice)
			s.stillHolds(newer, sampleBucket)
			require.Empty(t, s.disk.Files())
		})
	}
}

// These are read only when they are needed, so the node starts and serves the rest.
func TestNewerIndexesAndObjectsAreNeitherServedNorLostNorReplaced(t *testing.T) {
	first := firstSample(t)
	for name, format := range map[string]struct {
		files, topic string
		renew        renewal
	}{
		"a segment's index": {"*/data-*.idx", orders.topic, renewIndex(first)},
		"an object's index": {"bucket/data/*/*", "paged", ofKind("blocks", renewObjectIndex)},
		"a catalog's page":  {"bucket/data/*/*", "paged", ofKind("page", renewObjectIndex)},
		"a block":           {"bucket/data/*/*", "paged", ofKind("blocks", renewBlocks)},
		"a dictionary":      {"bucket/data/*/*", "lines", ofKind("dictionary", func(_ *testing.T, _ string, data []byte) []byte { return renewBlock(data) })},
	} {
		t.Run(name, func(t *testing.T) {
			newer, changed := first.renewed(t, format.files, format.renew)
			s := newer.lay(t)
			s.startAsRoot()
			losses := s.node.Losses()
			tierHasACopy := !strings.HasPrefix(format.files, sampleBucket)
			require.Equal(t, tierHasACopy, s.readsToTheEnd(place{format.topic, 0}))
			require.Contains(t, s.log.String(), newerAdvice)
			s.pass(3 * time.Hour)
			require.Equal(t, losses, s.node.Losses())
			now := s.stored()
			for _, name := range changed {
				require.True(t, bytes.Equal(newer[name], now[name]), "%s has been changed", name)
			}
		})
	}
}

func TestGroupsWaitForANewerCopyAndDoNotBeginAfresh(t *testing.T) {
	newer, changed := firstSample(t).renewed(t, "bucket/data/*/*", ofKind("groups", renewGroupsCopy))
	s := newer.lay(t)
	require.NoError(t, s.tryRestore(false))
	s.start()
	s.pass(3 * time.Hour)
	require.Contains(t, s.log.String(), newerAdvice)
	require.NotZero(t, ask[*kmsg.OffsetCommitResponse](s.as("root"), commitRequest(orders, 1, 0)).Topics[0].Partitions[0].ErrorCode)
	last := changed[len(changed)-1]
	require.Equal(t, newer[last], s.stored()[last])
}

func TestNewerStrandedRecordsAreNotReadAndStay(t *testing.T) {
	newer, changed := firstSample(t).renewed(t, "*/*"+core.StrandedSuffix, replacingAll("SLS1", "SLS9"))
	require.ErrorContains(t, core.ReadStranded(bytes.NewReader(newer[changed[0]]), nil), newerAdvice)
	s := newer.lay(t)
	s.start()
	s.stop()
	s.stillHolds(newer, changed[0])
}

func raiseVarint(record []byte) { record[0] = laterVarint }

func raiseCheckpoint(kind frame.Kind, payload []byte) {
	if kind == frame.Checkpoint {
		raiseVarint(payload)
	}
}

// replacing takes texts of the same length.
func replacing(old, with string) func([]byte) {
	return func(data []byte) { copy(data, bytes.ReplaceAll(data, []byte(old), []byte(with))) }
}

func replacingAll(old, with string) renewal {
	return func(_ *testing.T, _ string, data []byte) []byte { replacing(old, with)(data); return data }
}

func renewIdentity(_ *testing.T, _ string, file []byte) []byte {
	for at := 0; at < len(file); at += env.BlockBytes {
		binary.LittleEndian.PutUint32(file[at+16:], laterVersion)
		binary.LittleEndian.PutUint32(file[at:], frame.Checksum(0, file[at+4:at+44]))
	}
	return file
}

func segmentOf(t *testing.T, name string) frame.Segment {
	number, err := strconv.Atoi(strings.TrimSuffix(name[strings.LastIndexByte(name, '-')+1:], path.Ext(name)))
	require.NoError(t, err)
	return frame.Segment(number)
}

func eachFrame(t *testing.T, name string, file []byte, visit func(frame.Header, []byte)) {
	for at := 0; at < len(file); at += env.BlockBytes {
		if header, err := frame.ReadHeader(file[at:], 0, frame.At(segmentOf(t, name), int64(at))); err == nil {
			visit(header, file[at:at+header.Size])
		}
	}
}

func renewFrames(t *testing.T, name string, file []byte) []byte {
	eachFrame(t, name, file, func(_ frame.Header, data []byte) {
		binary.LittleEndian.PutUint32(data[4:], laterVersion)
		binary.LittleEndian.PutUint32(data, frame.Checksum(0, data[4:frame.HeaderBytes]))
	})
	return file
}

func inEntries(edit func(kind frame.Kind, payload []byte)) renewal {
	return func(t *testing.T, name string, file []byte) []byte {
		eachFrame(t, name, file, func(header frame.Header, data []byte) {
			header.Chain = 0
			for at := frame.HeaderBytes; at < len(data); {
				entry, payload, ok := frame.ReadEntry(data[at:], header.Store, header.Position.Add(at))
				require.True(t, ok)
				edit(entry.Kind, payload)
				entry.Put(data[at:], payload, header.Store, header.Position.Add(at))
				header.Chain, at = header.Chain.With(data[at:]), at+frame.EntryBytes(entry.Size)
			}
			header.Put(data)
		})
		return file
	}
}

// inRecords edits a journal's snapshots, or else its other records.
func inRecords(snapshots bool, edit func(record []byte)) renewal {
	return inEntries(func(_ frame.Kind, round []byte) {
		in := wire.NewReader(round)
		_, _, isSnapshot := wire.Get[int](in), wire.Get[int64](in), in.Bool()
		for range in.Count() {
			if record := in.Bytes(); isSnapshot == snapshots {
				edit(record)
			}
		}
	})
}

func renewIndex(all sample) renewal {
	return func(t *testing.T, name string, file []byte) []byte {
		store := meta.StoreID(binary.LittleEndian.Uint64(all[path.Dir(name)+"/data.store"][20:]))
		binary.LittleEndian.PutUint32(file, laterVersion)
		binary.LittleEndian.PutUint32(file[60:], frame.Checksum(frame.Salt(store, frame.At(segmentOf(t, name), 0)), file[:60]))
		return file
	}
}

func inGzip(old, with string) renewal {
	return func(t *testing.T, _ string, data []byte) []byte {
		in, err := gzip.NewReader(bytes.NewReader(data))
		require.NoError(t, err)
		text, err := io.ReadAll(in)
		if require.NoError(t, err); !bytes.Contains(text, []byte(old)) {
			return data
		}
		replacing(old, with)(text)
		var packed bytes.Buffer
		out, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, err = out.Write(text)
		require.NoError(t, errors.Join(err, out.Close()))
		return packed.Bytes()
	}
}

func ofKind(kind string, renew renewal) renewal {
	return func(t *testing.T, name string, data []byte) []byte {
		if found, _ := core.InspectObject(path.Base(name), data); found.Kind != kind {
			return data
		}
		return renew(t, name, data)
	}
}

func renewObjectIndex(t *testing.T, name string, data []byte) []byte {
	footer := data[len(data)-12:]
	index := data[len(data)-12-int(binary.LittleEndian.Uint32(footer[4:])) : len(data)-12]
	raiseVarint(index)
	binary.LittleEndian.PutUint32(footer, frame.Checksum(frame.Checksum(0, []byte(path.Base(name))), index))
	_, err := core.InspectObject(path.Base(name), data)
	require.ErrorContains(t, err, newerAdvice)
	return data
}

func renewBlocks(t *testing.T, name string, data []byte) []byte {
	found, err := core.InspectObject(path.Base(name), data)
	require.NoError(t, err)
	for _, block := range found.Blocks {
		renewBlock(data[block.At : block.At+block.Bytes])
	}
	return data
}

func renewBlock(block []byte) []byte {
	end := len(block) - 4
	block[0] = laterVersion
	binary.BigEndian.PutUint32(block[end:], frame.Checksum(0, block[:end]))
	return block
}

func renewGroupsCopy(t *testing.T, _ string, data []byte) []byte {
	snapshot, err := io.ReadAll(s2.NewReader(bytes.NewReader(data[4:])))
	require.NoError(t, err)
	raiseVarint(snapshot)
	packed := bytes.NewBuffer(data[:4:4])
	out := s2.NewWriter(packed, s2.WriterBlockSize(64<<10))
	_, err = out.Write(snapshot)
	require.NoError(t, errors.Join(err, out.Close()))
	return packed.Bytes()
}
