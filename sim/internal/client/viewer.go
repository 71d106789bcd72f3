package client

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
	"github.com/sluice/sluice/sim/world"
)

const viewsMax = 4

func drawFilter(r mix.Dice) (string, func(kafkawire.Record) bool) {
	a, b := 1+r.IntN(kinds), r.Size(1, kinds)
	switch r.IntN(5) {
	case 0:
		return fmt.Sprintf(`headers.kind in ["%d", "%d"] && key startsWith "eu-"`, a, b),
			func(r kafkawire.Record) bool {
				return (kindOf(r) == a || kindOf(r) == b) && bytes.HasPrefix(r.Key, []byte("eu-"))
			}
	case 1:
		return fmt.Sprintf(`headers.kind != "%d"`, b), func(r kafkawire.Record) bool { return kindOf(r) != 0 && kindOf(r) != b }
	case 2:
		return fmt.Sprintf(`int(headers.kind) > %d`, a), func(r kafkawire.Record) bool { return kindOf(r) > a }
	}
	return fmt.Sprintf(`headers.kind == "%d"`, a), func(r kafkawire.Record) bool { return kindOf(r) == a }
}

// viewer makes views, reads them and deletes them. Two may work on the same one.
type viewer struct {
	*actor
	offsets map[viewed]check.Offset
}

type viewed struct {
	view      *check.View
	partition *check.Partition
}

func beViewer(a *actor) {
	v := viewer{a, map[viewed]check.Offset{}}
	for !v.stopping {
		view := v.choose()
		if view == nil {
			v.rest(time.Second)
			continue
		}
		at := viewed{view, mix.OneOf(v.r, view.Base.Partitions...)}
		for range v.r.Size(1, 12) {
			if _, ok := v.fetch(at, v.r.Size(100, 64*units.KiB), v.r.Duration(50*time.Millisecond, 2*time.Second)); !ok {
				break
			}
		}
		switch v.r.IntN(12) {
		case 0:
			delete(v.offsets, at)
		case 1:
			v.deleteView(view)
		case 2, 3:
			v.lookUp(at, mix.OneOf(v.r, latestOffset, world.Epoch().Add(time.Duration(v.r.Int64N(int64(v.world.Now())))).UnixMilli()))
		}
		v.rest(v.r.Duration(50*time.Millisecond, 5*time.Second))
	}
}

func (v viewer) choose() *check.View {
	partitions := slices.DeleteFunc(v.partitions(), func(p *check.Partition) bool { return p.Topic.Doomed })
	if count := len(v.history.Views); len(partitions) > 0 && count < viewsMax && (count == 0 || v.r.Chance(0.3)) {
		view := &check.View{Name: fmt.Sprint("view", count), Base: mix.OneOf(v.r, partitions...).Topic,
			Visibility: mix.OneOf(v.r, check.InMemory, check.InMemory, check.OnceWritten, check.OnceSynced)}
		if view.Filter, view.Matches = drawFilter(v.r); v.history.IsRemote() && v.r.Chance(0.15) {
			view.Visibility = check.OnceTiered
		}
		v.history.Views = append(v.history.Views, view)
		v.create(view)
	}
	if views := slices.DeleteFunc(slices.Clone(v.history.Views), func(view *check.View) bool { return view.Base.Doomed }); len(views) > 0 {
		return mix.OneOf(v.r, views...)
	}
	return nil
}

// create makes one try, and is repeated whenever the view turns out not to be there.
func (v viewer) create(view *check.View) {
	if view.Base.Doomed {
		return
	}
	asked := kmsg.CreateTopicsRequestTopic{Topic: view.Name, NumPartitions: -1, ReplicationFactor: -1}
	for _, s := range []setting{{"view.of", view.Base.Name}, {"view.filter", view.Filter}, {"visibility", view.Visibility.String()}} {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: s.name, Value: &s.value})
	}
	v.world.Tracef(v.name, "creates %s as %s, visible at %s", view, view.Filter, view.Visibility)
	ask[*kmsg.CreateTopicsResponse](v.actor, &kmsg.CreateTopicsRequest{Version: v.version(4, 7), Topics: []kmsg.CreateTopicsRequestTopic{asked}})
}

func (a *actor) deleteView(view *check.View) {
	a.world.Tracef(a.name, "deletes %s", view)
	ask[*kmsg.DeleteTopicsResponse](a, &kmsg.DeleteTopicsRequest{Version: a.version(0, 5), TopicNames: []string{view.Name}})
}

// accepts backs off unless the code is success.
func (v viewer) accepts(at viewed, code int16) bool {
	if code == kerr.UnknownTopicOrPartition.Code {
		v.create(at.view)
	} else if v.expect(check.Intact, "a read of a view", code, kerr.NotLeaderForPartition, kerr.KafkaStorageError, kerr.OffsetOutOfRange) {
		return true
	}
	v.backOff()
	return false
}

// fetch reports whether the view has said that there is no more.
func (v viewer) fetch(at viewed, bytesMax int, wait time.Duration) (ended, ok bool) {
	if v.clustered() && !v.turnTo(v.latestLeader(at.partition)) {
		v.backOff()
		return false, false
	}
	offset := v.offsets[at]
	request := fetchFrom(v.version(4, 12), at.view.Name, at.partition.Index, offset, int32(bytesMax))
	request.MinBytes, request.MaxWaitMillis = mix.OneOf[int32](v.r, 1, 1, 1, 2000), int32(wait.Milliseconds())
	response, sent, ok := ask[*kmsg.FetchResponse](v.actor, request)
	if !ok {
		return false, false
	}
	answer := response.Topics[0].Partitions[0]
	if answer.ErrorCode == kerr.OffsetOutOfRange.Code {
		at.view.OutOfRange(at.partition, offset)
		v.offsets[at], _ = v.listOffset(at.partition, earliestOffset)
		v.offsets[at] = max(v.offsets[at], 0)
	}
	if !v.accepts(at, answer.ErrorCode) {
		return false, false
	}
	batches, err := kafkawire.ReadBatches(answer.RecordBatches)
	if v.offsets[at] = v.history.Viewed(at.view, at.partition, offset, batches, sent.life); err != nil || answer.HighWatermark < v.offsets[at] {
		v.history.Violate(check.Intact, "%s read %s from %d to %d, and was told that it ends at %d: %v", v.name, at.view, offset, v.offsets[at], answer.HighWatermark, err)
	}
	v.world.Tracef(v.name, "read: %s/%d from %d to %d, end %d", at.view.Name, at.partition.Index, offset, v.offsets[at]-1, answer.HighWatermark)
	if len(batches) > 0 {
		v.noteDelivery()
	}
	return answer.HighWatermark == v.offsets[at], true
}

func (v viewer) lookUp(at viewed, millis int64) (check.Offset, bool) {
	response, _, ok := ask[*kmsg.ListOffsetsResponse](v.actor, offsetAt(v.version(1, 7), at.view.Name, at.partition.Index, millis))
	if !ok || !v.accepts(at, response.Topics[0].Partitions[0].ErrorCode) {
		return -1, false
	}
	return response.Topics[0].Partitions[0].Offset, true
}

// auditViews reads one partition of each view to its end, after the base's has been drained.
func auditViews(a *actor, refreshLedger func()) {
	v := viewer{a, map[viewed]check.Offset{}}
	for _, view := range a.history.Views {
		if view.Base.Doomed {
			continue
		}
		at := viewed{view, mix.OneOf(a.r, view.Base.Partitions...)}
		tail := v.insist(at, latestOffset)
		for ended := false; !ended; {
			ended, _ = v.fetch(at, units.MiB, 50*time.Millisecond)
		}
		if view.Visibility < check.OnceTiered { // The others' levels have long been reached.
			view.Ended(at.partition, min(tail, v.offsets[at]))
		}
		if times := at.partition.Times(); len(times) > 0 && view.Visibility < check.OnceTiered {
			millis := max(0, mix.OneOf(a.r, times...))
			got := v.insist(at, millis)
			start := insist(a, at.partition, earliestOffset)
			refreshLedger()
			a.history.ViewLookup(view, at.partition, millis, got, start)
		}
		insist(a, at.partition, earliestOffset)
	}
}

func (v viewer) insist(at viewed, millis int64) check.Offset {
	for {
		if offset, ok := v.lookUp(at, millis); ok {
			return offset
		}
	}
}
