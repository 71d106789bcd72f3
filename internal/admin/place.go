package admin

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/internal/meta"
)

// The timestamp with which ListOffsets asks for the end, and the offset with which it says "none".
const askEnd, noOffset = -1, -1

// place is a position, found in one partition. It lies past the end if that was asked for.
type place struct {
	topic              string
	key                meta.Key
	start, end, offset int64
}

func (p place) index() int32 { return int32(p.key.Index) }

// placesIn gives the partitions that are wanted, or all, in order and with nothing found yet.
func (s *Session) placesIn(operation kmsg.ACLOperation, name string, wanted []int32) (places []place, err error) {
	topic, err := s.topic(operation, name)
	if err != nil {
		return nil, err
	}
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	if len(wanted) == 0 {
		for index := range topic.Partitions {
			wanted = append(wanted, int32(index))
		}
	}
	for _, index := range wanted {
		if topic.Partition(meta.Index(index)) == nil {
			return nil, refuse(ErrInvalid, "%s has no partition %d: it has %d, numbered from 0", aTopic(name), index, len(topic.Partitions))
		}
		places = append(places, place{topic: name, key: meta.Key{Topic: topic.ID, Index: meta.Index(index)}})
	}
	return places, nil
}

// resolve finds a position in each place. The ends come first, so that a record which arrives
// meanwhile is not skipped for being later than a time.
func (s *Session) resolve(t *env.Task, places []place, to mark.Position) error {
	ends, err := s.listOffsets(t, places, askEnd)
	timed := ends
	if err == nil && to.Kind == mark.AtTime {
		timed, err = s.listOffsets(t, places, to.Number)
	}
	if err != nil {
		return err
	}
	for i := range places {
		p := &places[i]
		placement := s.state().Partition(p.key)
		if placement == nil {
			return unknownTopic(p.topic)
		}
		p.start, p.end, p.offset = min(int64(placement.Start), ends[i]), ends[i], to.Number
		switch {
		case to.Kind == mark.BeforeEnd:
			p.offset = p.end - to.Number
		case to.Kind == mark.AtTime && timed[i] == noOffset:
			p.offset = p.end
		case to.Kind == mark.AtTime:
			p.offset = min(timed[i], p.end)
		}
		p.offset = max(p.offset, p.start)
	}
	return nil
}

func keysOf(places []place) []meta.Key {
	keys := make([]meta.Key, len(places))
	for i, p := range places {
		keys[i] = p.key
	}
	return keys
}

// byTopic cuts places, in which those of a topic lie together, into one run for each.
func byTopic(places []place) (runs [][]place) {
	for len(places) > 0 {
		count := slices.IndexFunc(places, func(p place) bool { return p.topic != places[0].topic })
		if count < 0 {
			count = len(places)
		}
		runs, places = append(runs, places[:count]), places[count:]
	}
	return runs
}

func (s *Session) listOffsets(t *env.Task, places []place, timestamp int64) ([]int64, error) {
	offsets := make([]int64, len(places))
	return offsets, s.persist(t, func() error {
		return s.byOwner(t, keysOf(places), func(t *env.Task, broker meta.NodeID, owned []int) error {
			asked := &kmsg.ListOffsetsRequest{Version: 7, ReplicaID: -1}
			for _, run := range byTopic(pick(places, owned)) {
				topic := kmsg.ListOffsetsRequestTopic{Topic: run[0].topic}
				for _, p := range run {
					topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.index(), CurrentLeaderEpoch: -1, Timestamp: timestamp})
				}
				asked.Topics = append(asked.Topics, topic)
			}
			response, err := request[*kmsg.ListOffsetsResponse](t, s, broker, asked)
			if err != nil {
				return err
			}
			var found []int64
			for _, topic := range response.Topics {
				for _, p := range topic.Partitions {
					found, err = append(found, p.Offset), cmp.Or(err, partitionOutcome(topic.Topic, p.Partition, p.ErrorCode, nil))
				}
			}
			scatter(offsets, owned, found)
			return err
		})
	})
}

func checkWithin(places []place) error {
	for _, p := range places {
		if p.offset > p.end {
			return refuse(ErrInvalid, "%s partition %d ends at offset %d, before %d, so nothing was changed: write end, or choose partitions",
				aTopic(p.topic), p.index(), p.end, p.offset)
		}
	}
	return nil
}

// Move is a partition's start, or a group's place in it, before and after a change.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From is null if the group had no offset there.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	// Records counts those between the two, without the offsets in gaps. It is negative for a move back.
	// For a view it counts those of the base.
	Records int64 `json:"records"`
}

func (s *Session) moveOf(p place, from *int64) Move {
	move := Move{Topic: p.topic, Partition: p.index(), From: from, To: p.offset}
	if placement := s.state().Partition(p.key); placement != nil && from != nil {
		old, next := max(meta.Offset(*from), meta.Offset(p.start)), max(meta.Offset(p.offset), meta.Offset(p.start))
		if move.Records = placement.KeptIn(min(old, next), max(old, next)); next < old {
			move.Records = -move.Records
		}
	}
	return move
}
