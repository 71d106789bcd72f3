package admin

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/mark"
	"github.com/sluice/sluice/internal/meta"
)

// Trim deletes the records before a position for good, in some partitions or in all.
func (s *Session) Trim(t *env.Task, name string, partitions []int32, before mark.Position, dryRun bool) (moves []Move, err error) {
	places, err := s.placesIn(kmsg.ACLOperationDelete, name, partitions)
	if err != nil {
		return nil, err
	}
	if s.state().TopicNamed(name).IsView() {
		return nil, refuse(ErrImpossible, "%s is a view, and stores nothing: trim its base", aTopic(name))
	}
	if err := cmp.Or(s.resolve(t, places, before), checkWithin(places)); err != nil {
		return nil, err
	}
	for _, p := range places {
		moves = append(moves, s.moveOf(p, &p.start))
	}
	if dryRun {
		return moves, nil
	}
	err = s.persist(t, func() error {
		return s.byOwner(t, keysOf(places), func(t *env.Task, broker meta.NodeID, owned []int) error {
			asked := kmsg.DeleteRecordsRequestTopic{Topic: name}
			for _, p := range pick(places, owned) {
				asked.Partitions = append(asked.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: p.index(), Offset: p.offset})
			}
			response, err := request[*kmsg.DeleteRecordsResponse](t, s, broker, &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{asked}})
			if err != nil {
				return err
			}
			for _, p := range only(response.Topics).Partitions {
				err = cmp.Or(err, partitionOutcome(name, p.Partition, p.ErrorCode, nil))
			}
			return err
		})
	})
	if err != nil {
		return nil, refuse(err, "%v; some partitions may have been trimmed", err)
	}
	return moves, nil
}
