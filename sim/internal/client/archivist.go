package client

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

// ArchiveName is that of the one topic that the history does not follow.
const ArchiveName = "archive"

const archiveSource, archivePartitions = "source:9092", 2

// archivist writes to another cluster, reads the archive of that, and in the end promotes it.
type archivist struct {
	admin
	source *world.Upstream
	// written has all that each partition of the source has held, and matched counts those that
	// the archive has been compared with.
	written [archivePartitions][]world.UpstreamRecord
	matched [archivePartitions]int
}

func beArchivist(a *actor) {
	v := &archivist{admin: newAdmin(a), source: a.world.AddUpstream(archiveSource)}
	v.source.CreateTopic(ArchiveName, archivePartitions)
	a.archive = &check.Topic{Name: ArchiveName}
	a.archive.Grow(archivePartitions)
	source := archiveSource
	create := &kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: ArchiveName, NumPartitions: archivePartitions,
		ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: meta.ArchiveSourceSetting, Value: &source}}}}}
	for !change(v.admin, a.archive, create, kerr.TopicAlreadyExists, func(r *kmsg.CreateTopicsResponse) int16 { return r.Topics[0].ErrorCode }) {
		a.backOff()
	}
	for until := time.Duration(a.r.Int64N(int64(2 * a.mix.Storm))); !a.stopping && a.world.Now() < until; {
		p := mix.OneOf(a.r, a.archive.Partitions...)
		v.feed(p)
		v.compare(p)
		a.rest(a.r.Duration(10*time.Millisecond, 2*time.Second))
	}
	v.source.SetFailureRate(0)
	v.compareAll()
	v.promote()
	for !a.stopping {
		a.rest(a.mix.Storm)
	}
	clear(v.matched[:])
	v.compareAll()
}

func (v *archivist) feed(p *check.Partition) {
	if v.r.Chance(0.1) {
		v.source.SetFailureRate(mix.OneOf(v.r, 0, 0, 0.3, 1))
	}
	records := make([]world.UpstreamRecord, v.r.Size(1, 40))
	for i := range records {
		records[i] = world.UpstreamRecord{Millis: world.Epoch().Add(v.world.Now()).UnixMilli(), Value: fmt.Append(nil, v.r.Uint64())}
	}
	base := v.source.Append(ArchiveName, p.Index, records...)
	held := v.source.Records(ArchiveName, p.Index)
	v.written[p.Index] = append(v.written[p.Index], held[len(held)-len(records):]...)
	if v.matched[p.Index] > 0 && v.r.Chance(0.1) {
		p.Trimming(base)
		v.source.Trim(ArchiveName, p.Index, base)
	}
	if v.r.Chance(0.2) {
		v.source.Skip(ArchiveName, p.Index, int64(v.r.Size(1, 100)))
	}
}

func (v *archivist) compareAll() {
	for _, p := range v.archive.Partitions {
		for v.matched[p.Index] < len(v.written[p.Index]) {
			if !v.compare(p) {
				v.backOff()
			}
		}
	}
}

// compare reads on from the last record that matched, and reports whether it found more.
func (v *archivist) compare(p *check.Partition) (more bool) {
	wanted, matched := v.written[p.Index], &v.matched[p.Index]
	var from check.Offset
	if *matched > 0 {
		from = wanted[*matched-1].Offset + 1
	}
	if !v.turnTo(v.latestLeader(p)) {
		return false
	}
	response, _, ok := ask[*kmsg.FetchResponse](v.actor, fetchFrom(12, ArchiveName, p.Index, from, 64*units.KiB))
	if !ok {
		return false
	}
	answer := response.Topics[0].Partitions[0]
	v.expect(check.Copied, "a fetch of the archive", answer.ErrorCode, kerr.NotLeaderForPartition, kerr.KafkaStorageError)
	batches, err := kafkawire.ReadBatches(answer.RecordBatches)
	if err != nil {
		v.history.Violate(check.Intact, "%s read %s from %d: %v", v.name, p, from, err)
	}
	for _, batch := range batches {
		for _, got := range batch.Records {
			if got.Offset < from || *matched == len(wanted) {
				continue
			}
			for ; *matched < len(wanted)-1 && wanted[*matched].Offset < got.Offset; *matched++ {
				v.history.Missed(p, wanted[*matched].Offset)
			}
			if want := wanted[*matched]; got.Offset != want.Offset || got.Millis != want.Millis || !bytes.Equal(got.Value, want.Value) {
				v.history.Violate(check.Copied, "%s has %+v where its source has %+v", p, got, want)
			}
			*matched, more = *matched+1, true
		}
	}
	return more
}

// promote expects a write to be taken, beyond all that the source had.
func (v *archivist) promote() {
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic,
		ResourceName: ArchiveName, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: meta.ArchiveSourceSetting, Op: kmsg.IncrementalAlterConfigOpDelete}}}}}
	for !change(v.admin, v.archive, request, nil, func(r *kmsg.IncrementalAlterConfigsResponse) int16 { return r.Resources[0].ErrorCode }) {
		v.backOff()
	}
	for _, p := range v.archive.Partitions {
		base, ok := v.write(p)
		for ; !ok; base, ok = v.write(p) {
			v.backOff()
		}
		if slices.ContainsFunc(v.written[p.Index], func(r world.UpstreamRecord) bool { return r.Offset >= base }) {
			v.history.Violate(check.Copied, "%s was promoted and took a record at %d, which its source has used", p, base)
		}
	}
}

func (v *archivist) write(p *check.Partition) (base check.Offset, ok bool) {
	if !v.turnTo(v.leader(p)) {
		return 0, false
	}
	batch := kafkawire.Batch{Records: []kafkawire.Record{{Millis: -1, Value: []byte("promoted")}}}
	response, _, ok := ask[*kmsg.ProduceResponse](v.actor, produceTo(9, -1, ArchiveName, p.Index, batch.Encode()))
	if !ok {
		return 0, false
	}
	answer := response.Topics[0].Partitions[0]
	return answer.BaseOffset, v.expect(check.Copied, "a write after a promotion", answer.ErrorCode, kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.PolicyViolation)
}
