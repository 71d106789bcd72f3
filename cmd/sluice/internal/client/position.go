package client

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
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

// place is a position, found in one partition. It lies past the end if that was asked for.
type place struct {
	span
	offset int64
}

// resolve finds the position in the given partitions of each topic, or in all of them.
func (p *position) resolve(ctx context.Context, client *kgo.Client, topics []string, only []int32) ([]place, error) {
	var spans []span
	err := kafkaclient.Persist(ctx, func() (err error) {
		spans, err = listSpans(ctx, client, topics, only)
		return err
	})
	if err != nil {
		return nil, err
	}
	var byTime map[partitionID]int64
	if p.Kind == mark.AtTime {
		partitions := make([]partitionID, len(spans))
		for i, span := range spans {
			partitions[i] = span.partitionID
		}
		if byTime, err = listOffsets(ctx, client, partitions, p.Number); err != nil {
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
			if offset = byTime[span.partitionID]; offset < 0 { // No record is that late.
				offset = span.end
			}
		}
		places[i] = place{span, max(offset, span.start)}
	}
	return places, nil
}

// truncate makes each of the places end at the position, unless it ends before.
func (p *position) truncate(ctx context.Context, client *kgo.Client, places []place, topics []string, only []int32) error {
	found, err := p.resolve(ctx, client, topics, only)
	ends := map[partitionID]int64{}
	for _, end := range found {
		ends[end.partitionID] = end.offset
	}
	for i, place := range places {
		places[i].end = min(place.end, ends[place.partitionID])
	}
	return err
}
