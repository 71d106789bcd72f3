package client

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/internal/check"
)

// produceTo is a request with records for one partition.
func produceTo(version, acks int16, topic string, partition int32, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: acks,
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: records}}}}}
}

// fetchFrom is a request for one partition, with no session and no wait.
func fetchFrom(version int16, topic string, partition int32, offset int64, bytesMax int32) *kmsg.FetchRequest {
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, bytesMax
	request.Version, request.Topics = version, []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	return request
}

// offsetAt is a request for one partition's offset at a time, or for latestOffset or earliestOffset.
func offsetAt(version int16, topic string, partition int32, millis int64) *kmsg.ListOffsetsRequest {
	wanted := kmsg.NewListOffsetsRequestTopicPartition()
	wanted.Partition, wanted.Timestamp = partition, millis
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1,
		Topics: []kmsg.ListOffsetsRequestTopic{{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{wanted}}}}
}

func committing(p *check.Partition, offset check.Offset, metadata string) kmsg.OffsetCommitRequestTopic {
	return kmsg.OffsetCommitRequestTopic{Topic: p.Topic.Name,
		Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: p.Index, Offset: offset, LeaderEpoch: -1, Metadata: &metadata}}}
}
