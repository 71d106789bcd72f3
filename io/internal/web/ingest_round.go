package web

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/units"
)

const (
	roundBytesMax = units.MiB
	readBytesMax  = 32 * units.KiB
	// copies is how many times a record is in memory at once: in its batch, sealed, and in a request.
	copies = 3
	// A batch adds batchHeaderBytes to its records, and a record at most recordHeaderBytes to its fields.
	batchHeaderBytes, recordHeaderBytes = 61, 21
	// It takes lineBytes to remember a record's line, and rangeBytes for a range of offsets in the receipt.
	lineBytes, rangeBytes = 8, 128
)

// batch is one partition's part of a round.
type batch struct {
	records         []byte
	lines           []int64
	firstAt, latest int64
}

// add takes the next line, which has no record if it is nil.
func (in *ingestion) add(r *record) error {
	if in.uncutBytes = 0; r == nil {
		in.line++
		return nil
	}
	b, size := in.batches[r.partition], recordHeaderBytes+len(r.fields)
	if b != nil && batchHeaderBytes+len(b.records)+size > in.target.BatchBytesMax || in.roundBytes > 0 && in.roundBytes+int64(size) > roundBytesMax {
		if err := in.store(); err != nil {
			return err
		}
	}
	if b = in.batches[r.partition]; b == nil {
		b = &batch{firstAt: r.millis, latest: r.millis}
		in.batches[r.partition], in.roundBytes = b, in.roundBytes+batchHeaderBytes
	}
	delta, index, before := r.millis-b.firstAt, int32(len(b.lines)), len(b.records)
	b.records = kbin.AppendVarint(b.records, int32(1+kbin.VarlongLen(delta)+kbin.VarintLen(index)+len(r.fields)))
	b.records = append(kbin.AppendVarint(kbin.AppendVarlong(append(b.records, 0), delta), index), r.fields...)
	in.line++
	b.lines, b.latest = append(b.lines, in.line), max(b.latest, r.millis)
	in.roundBytes += int64(len(b.records) - before + lineBytes)
	return in.makeRoom()
}

// makeRoom ends the round early if memory is short, so that only one line is ever held while waiting.
func (in *ingestion) makeRoom() error {
	need := func() int64 {
		bytes := requestBytes + copies*(in.roundBytes+in.uncutBytes) + rangeBytes*int64(len(in.outcome.Offsets))
		return (bytes + readBytesMax - 1) / readBytesMax * readBytesMax
	}
	if in.charge.try(need()) {
		return nil
	}
	if err := in.store(); err != nil {
		return err
	}
	return in.charge.await(in.ctx, need())
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (b *batch) seal() []byte {
	const atLength, atCRC = 8, 17
	count := int32(len(b.lines))
	data := (&kmsg.RecordBatch{PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: count - 1, FirstTimestamp: b.firstAt, MaxTimestamp: b.latest,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: count, Records: b.records}).AppendTo(make([]byte, 0, batchHeaderBytes+len(b.records)))
	binary.BigEndian.PutUint32(data[atLength:], uint32(len(data)-atLength-4))
	binary.BigEndian.PutUint32(data[atCRC:], crc32.Checksum(data[atCRC+4:], castagnoli))
	return data
}

// store ends the round, and enters in the outcome what became of each of its lines.
func (in *ingestion) store() error {
	var sent []*admin.Batch
	for _, partition := range slices.Sorted(maps.Keys(in.batches)) {
		sent = append(sent, &admin.Batch{Partition: partition, Bytes: in.batches[partition].seal()})
	}
	var failure error
	var stored []int64
	firstFailed := in.line + 1
	for _, s := range in.send(sent) {
		lines := in.batches[s.Partition].lines
		if s.Err == nil {
			in.enter(offsetRange{s.Partition, s.Base, s.Base + int64(len(lines)) - 1})
			stored = append(stored, lines...)
			continue
		}
		if failure, firstFailed = cmp.Or(failure, s.Err), min(firstFailed, lines[0]); errors.Is(s.Err, admin.ErrNoAnswer) {
			failure, in.outcome.Uncertain = s.Err, append(in.outcome.Uncertain, lines...)
		}
	}
	if in.outcome.Through = firstFailed - 1; failure != nil {
		in.outcome.AlsoStored = append(in.outcome.AlsoStored, slices.DeleteFunc(stored, func(line int64) bool { return line < firstFailed })...)
		slices.Sort(in.outcome.AlsoStored)
		slices.Sort(in.outcome.Uncertain)
	}
	clear(in.batches)
	in.roundBytes = 0
	return failure
}

func (in *ingestion) send(batches []*admin.Batch) []*admin.Batch {
	if len(batches) == 0 {
		return nil
	}
	var begun atomic.Bool
	_, err := act(in.ctx, in.api, func(t *env.Task, s *admin.Session) (nothing, error) {
		begun.Store(true)
		s.Append(t, in.target, in.maker.acks, batches)
		return nothing{}, nil
	})
	if err == nil {
		return batches
	}
	if begun.Load() {
		err = fmt.Errorf("%w: the node has stopped", admin.ErrNoAnswer)
	}
	// The loop may still have the originals.
	failed := make([]*admin.Batch, len(batches))
	for i, b := range batches {
		failed[i] = &admin.Batch{Partition: b.Partition, Err: err}
	}
	return failed
}

func (in *ingestion) enter(stored offsetRange) {
	o := &in.outcome
	o.Stored += stored.Last - stored.First + 1
	if at, known := in.latest[stored.Partition]; known && o.Offsets[at].Last+1 == stored.First {
		o.Offsets[at].Last = stored.Last
		return
	}
	in.latest[stored.Partition], o.Offsets = len(o.Offsets), append(o.Offsets, stored)
}
