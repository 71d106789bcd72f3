package admin

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/units"
)

const (
	// browseMax ends a page.
	browseMax = 3 * time.Second
	// A position is looked up in browseStride partitions at once.
	browseStride = 32
	fetchBytes   = 128 * units.KiB
	fetchWait    = 500 * time.Millisecond
)

// Browse selects records, in order of partition and then of offset.
type Browse struct {
	Topic      string
	Partitions []int32
	// From is where to begin in each partition. Before the end, it does not count the offsets in gaps.
	From mark.Position
	// After is the Next of the page before.
	After string
	// Filter, if set, previews a view.
	Filter string
	Limit  int
	// FieldBytesMax cuts keys, values and headers short.
	FieldBytesMax int
}

// Browse reads without a group, and waits for no record that is yet to come.
func (s *Session) Browse(t *env.Task, asked Browse) (Records, error) {
	b := &browser{Browse: asked, page: Records{Items: []Record{}, Unserved: []int32{}}, deadline: s.env.Clock.Now().Add(browseMax)}
	places, err := s.placesIn(kmsg.ACLOperationRead, b.Topic, b.Partitions)
	if err != nil {
		return Records{}, err
	}
	index, offset, err := parseCursor(b.After)
	if err != nil {
		return Records{}, err
	}
	if b.Filter != "" {
		if t.Work(s.env.Workers, func() { b.matches, err = core.CompileFilter(b.Filter) }); err != nil {
			return Records{}, refuse(ErrInvalid, "filter: %v", err)
		}
	}
	places = slices.DeleteFunc(places, func(p place) bool {
		placement := s.state().Partition(p.key)
		unserved := p.index() >= index && placement != nil && !s.isServed(placement)
		if unserved {
			b.page.Unserved = append(b.page.Unserved, p.index())
		}
		return p.index() < index || unserved
	})
	for some := range slices.Chunk(places, browseStride) {
		if b.isFull() || s.env.Clock.Now() >= b.deadline {
			b.page.Next = fmt.Sprint(some[0].index())
			break
		}
		if err := s.resolve(t, some, b.From); err != nil {
			return Records{}, err
		}
		for _, p := range some {
			if p.index() == index && offset >= 0 {
				p.offset = offset
			} else if placement := s.state().Partition(p.key); b.From.Kind == mark.BeforeEnd && placement != nil {
				p.offset = int64(keptBefore(placement, meta.Offset(p.end), b.From.Number))
			}
			if err := s.read(t, b, p); err != nil || b.page.Next != "" {
				return b.page, err
			}
		}
	}
	return b.page, nil
}

// parseCursor takes "PARTITION:OFFSET", or "PARTITION" for where the position says.
func parseCursor(text string) (index int32, offset int64, err error) {
	if text == "" {
		return 0, noOffset, nil
	}
	first, second, both := strings.Cut(text, ":")
	number, err := strconv.ParseUint(first, 10, 31)
	if offset = noOffset; both && err == nil {
		offset, err = strconv.ParseInt(second, 10, 64)
	}
	if err != nil {
		return 0, 0, refuse(ErrInvalid, "after cannot be %.50q: give the next of the page before", text)
	}
	return int32(number), offset, nil
}

// keptBefore goes back from end by count offsets that are in no gap.
func keptBefore(p *meta.Partition, end meta.Offset, count int64) meta.Offset {
	offset := end - min(meta.Offset(count), end)
	for _, gap := range slices.Backward(p.Gaps) {
		if gap.First < end && gap.Last >= offset {
			offset -= min(gap.Last+1, end) - gap.First
		}
	}
	return max(offset, p.Start)
}

// read sets the page's Next unless it comes to the end of the place.
func (s *Session) read(t *env.Task, b *browser, p place) error {
	for first := true; ; first = false {
		placement := s.state().Partition(p.key)
		if placement == nil {
			return unknownTopic(p.topic)
		}
		if p.offset = int64(placement.FirstKept(meta.Offset(p.offset))); p.offset >= p.end {
			return nil
		}
		// However long the lookup has taken, a page that has nothing yet gets one fetch.
		if b.isFull() || s.env.Clock.Now() >= b.deadline && (!first || b.page.Scanned > 0) {
			b.page.Next = fmt.Sprintf("%d:%d", p.index(), p.offset)
			return nil
		}
		var fetched kmsg.FetchResponseTopicPartition
		err := s.persist(t, func() (err error) { fetched, err = s.fetch(t, p); return err })
		if err != nil {
			return err
		}
		if p.offset = max(p.offset, fetched.LogStartOffset); fetched.ErrorCode != 0 {
			t.Sleep(s.env.Clock, retryPause)
			continue
		}
		if t.Work(s.env.Workers, func() { p.offset, err = b.take(fetched.RecordBatches, p) }); err != nil {
			return fmt.Errorf("%s partition %d: %w", aTopic(p.topic), p.index(), err)
		}
	}
}

// fetch leaves it to its caller if retention has passed the offset.
func (s *Session) fetch(t *env.Task, p place) (none kmsg.FetchResponseTopicPartition, err error) {
	asked, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = p.index(), p.offset, fetchBytes
	asked.Version, asked.MinBytes, asked.MaxBytes, asked.MaxWaitMillis = 12, 1, fetchBytes, int32(fetchWait.Milliseconds())
	asked.Topics = []kmsg.FetchRequestTopic{{Topic: p.topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request[*kmsg.FetchResponse](t, s, s.owner(p.key), asked)
	if err != nil {
		return none, err
	}
	fetched := only(only(response.Topics).Partitions)
	switch fetched.ErrorCode {
	case kerr.OffsetOutOfRange.Code:
		return fetched, nil
	case kerr.TopicAuthorizationFailed.Code: // The right to read has been checked.
		return none, refuse(ErrDenied, "%s is closed to subscribing, or open only to listed groups: see 'sluice topic controls'", aTopic(p.topic))
	}
	return fetched, errors.Join(outcome(aTopic(p.topic), response.ErrorCode, nil), partitionOutcome(p.topic, p.index(), fetched.ErrorCode, nil))
}
