package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/mark"
)

const positionHelp = `A POSITION is one of:
  start, end              the oldest record, or just past the newest
  1500                    that offset
  -10                     10 offsets before the end
  2026-03-01T12:00:00Z    the first record at or after that time
  15m, 2h, 7d             the first record at most that old`

// position is a flag that names a place in a partition.
type position struct {
	text string
	mark.Position
}

func (p *position) Set(text string) (err error) {
	p.text = text
	p.Position, err = mark.Parse(text, time.Now())
	return err
}

func (p *position) String() string { return p.text }
func (*position) Type() string     { return "POSITION" }

type partitionID struct {
	topic  string
	number int32
}

func (p partitionID) String() string {
	return fmt.Sprintf("topic %q partition %d", p.topic, p.number)
}

// span is the offsets that a partition holds. Not every offset in it need have a record.
type span struct {
	partitionID
	start, end int64
}

// place is a position, found in one partition. It lies past the end if that was asked for.
type place struct {
	span
	offset int64
}

// resolve finds the position in the given partitions of each topic, or in all of them.
func (p *position) resolve(ctx context.Context, admin *kadm.Client, topics []string, only []int32) ([]place, error) {
	var spans []span
	err := kafkaclient.Persist(ctx, func() (err error) {
		spans, err = listSpans(ctx, admin, topics, only)
		return err
	})
	if err != nil {
		return nil, err
	}
	var byTime kadm.ListedOffsets
	if p.Kind == mark.AtTime {
		if byTime, err = admin.ListOffsetsAfterMilli(ctx, p.Number, topics...); err != nil {
			return nil, err
		}
	}
	places := make([]place, len(spans))
	for i, span := range spans {
		offset := p.Number
		switch p.Kind {
		case mark.BeforeEnd:
			offset = span.end - p.Number
		case mark.AtTime:
			if offset, err = listed(byTime, span.partitionID); err != nil {
				return nil, err
			}
		}
		places[i] = place{span, max(offset, span.start)}
	}
	return places, nil
}

// truncate makes each of the places end at the position, unless it ends before.
func (p *position) truncate(ctx context.Context, admin *kadm.Client, places []place, topics []string, only []int32) error {
	found, err := p.resolve(ctx, admin, topics, only)
	ends := map[partitionID]int64{}
	for _, end := range found {
		ends[end.partitionID] = end.offset
	}
	for i, place := range places {
		places[i].end = min(place.end, ends[place.partitionID])
	}
	return err
}

func listSpans(ctx context.Context, admin *kadm.Client, topics []string, only []int32) ([]span, error) {
	partitions, err := listPartitions(ctx, admin, topics, only)
	if err != nil {
		return nil, err
	}
	starts, err := admin.ListStartOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	ends, err := admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return nil, err
	}
	spans := make([]span, len(partitions))
	for i, partition := range partitions {
		spans[i].partitionID = partition
		if spans[i].start, err = listed(starts, partition); err != nil {
			return nil, err
		}
		if spans[i].end, err = listed(ends, partition); err != nil {
			return nil, err
		}
	}
	return spans, nil
}

func listed(offsets kadm.ListedOffsets, partition partitionID) (int64, error) {
	offset, found := offsets.Lookup(partition.topic, partition.number)
	if !found {
		return 0, fmt.Errorf("the broker gave no offset for %s", partition)
	}
	return offset.Offset, aTopic.refused(partition.topic, offset.Err, "")
}

func listPartitions(ctx context.Context, admin *kadm.Client, topics []string, only []int32) ([]partitionID, error) {
	details, err := describeTopics(ctx, admin, topics)
	if err != nil {
		return nil, err
	}
	var partitions []partitionID
	for _, topic := range details.Sorted() {
		if err := hasPartitions(topic.Topic, len(topic.Partitions), only...); err != nil {
			return nil, err
		}
		for _, partition := range topic.Partitions.Sorted() {
			// kadm lists the offsets of whole topics, so this one would fail that even if it is not chosen.
			// The code's own text speaks of an election, which sends people to wait for a disk that is gone.
			if errors.Is(partition.Err, kerr.LeaderNotAvailable) {
				return nil, kafkaclient.Explain(partition.Err,
					fmt.Sprintf("no broker serves %s: see 'sluice status'", partitionID{topic.Topic, partition.Partition}))
			}
			if len(only) == 0 || slices.Contains(only, partition.Partition) {
				partitions = append(partitions, partitionID{topic.Topic, partition.Partition})
			}
		}
	}
	return partitions, nil
}

func hasPartitions(topic string, count int, numbers ...int32) error {
	for _, number := range numbers {
		if number < 0 || int(number) >= count {
			return fmt.Errorf("topic %q has no partition %d: it has %s, numbered from 0",
				topic, number, terminal.Count(count, "partition"))
		}
	}
	return nil
}

// describeTopics fails unless every topic exists.
func describeTopics(ctx context.Context, admin *kadm.Client, topics []string) (kadm.TopicDetails, error) {
	details, err := admin.ListTopicsWithInternal(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, topic := range topics {
		detail, found := details[topic]
		if !found {
			detail.Err = kerr.UnknownTopicOrPartition
		}
		if detail.Err != nil {
			return nil, aTopic.refused(topic, detail.Err, "")
		}
	}
	return details, nil
}
