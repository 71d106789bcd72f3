package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/core/internal/source"
	"github.com/sluice/sluice/internal/meta"
)

// offsetsTopicName is where Kafka keeps committed offsets. Ours are in a journal, but clients and
// tools expect the topic, so it is listed as internal, is always empty, and cannot be changed.
const offsetsTopicName = "__consumer_offsets"

// offsetsTopicID has the serial number zero, which no created topic has.
var offsetsTopicID = meta.TopicID{'o', 'f', 'f', 's', 'e', 't', 's'}

var errOffsetsTopic = refuse(kerr.InvalidTopicException, "%s is internal, and cannot be written to, altered or deleted", offsetsTopicName)

// offsetsTopic is led by the owner of the first group partition, so that all brokers agree.
func (s *Server) offsetsTopic(operation kmsg.ACLOperation) (*meta.Topic, error) {
	if operation != kmsg.ACLOperationRead && operation != kmsg.ACLOperationDescribe && operation != kmsg.ACLOperationDescribeConfigs {
		return nil, errOffsetsTopic
	}
	owners := s.master.State().GroupOwners
	if len(owners) == 0 {
		return nil, errUnknownPartition
	}
	return &meta.Topic{ID: offsetsTopicID, Name: offsetsTopicName, Partitions: []*meta.Partition{{Node: owners[0]}}}, nil
}

// emptySource is the one partition of the offsets topic.
type emptySource struct {
	placement meta.Partition
	watchers  source.Watchers
}

func (e *emptySource) Placement() *meta.Partition { return &e.placement }
func (e *emptySource) Watchers() *source.Watchers { return &e.watchers }
func (*emptySource) End() meta.Offset             { return 0 }

func (*emptySource) Watermark() meta.Offset { return 0 }

func (*emptySource) Tail(*env.Task) (meta.Offset, error) { return 0, nil }

func (*emptySource) Lag(*env.Task, meta.Offset) (source.Lag, error) { return source.Lag{}, nil }

func (*emptySource) Read(offset meta.Offset, _ int, _ *source.Reply, done func(source.Records, error)) {
	if offset != 0 {
		done(source.Records{}, source.ErrOutOfRange)
		return
	}
	done(source.Records{}, nil)
}

func (*emptySource) FirstAt(*env.Task, meta.Timestamp) (batch.Found, bool, error) {
	return batch.Found{}, false, nil
}

func (*emptySource) Latest(*env.Task) (batch.Found, bool, error) { return batch.Found{}, false, nil }
