package kafka

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/meta"
)

// describeLogDirs gives a partition's size as the bytes of its batches, without the store's
// headers and padding. A null list of topics asks for all.
func (s *Server) describeLogDirs(c *call, request *kmsg.DescribeLogDirsRequest) {
	if !s.allows(c, kmsg.ACLOperationDescribe, auth.Cluster()) {
		c.reply(&kmsg.DescribeLogDirsResponse{ErrorCode: errorCode(errClusterDenied)})
		return
	}
	asked := map[meta.Key]bool{}
	for _, named := range request.Topics {
		if topic := s.master.State().TopicNamed(named.Topic); topic != nil {
			for _, index := range named.Partitions {
				asked[meta.Key{Topic: topic.ID, Index: meta.Index(index)}] = true
			}
		}
	}
	directories := s.partitions.Status()
	s.env.Tasks.Go(func(t *env.Task) {
		response := kmsg.NewPtrDescribeLogDirsResponse()
		for _, directory := range directories {
			answer := kmsg.NewDescribeLogDirsResponseDir()
			answer.Dir = directory.Disk.Name()
			if cmp.Or(directory.WriteErr, directory.ReadErr) != nil {
				answer.ErrorCode = kerr.KafkaStorageError.Code
			}
			if space, err := env.Await(t, directory.Disk.Space); err == nil {
				answer.TotalBytes, answer.UsableBytes = space.TotalBytes, space.FreeBytes
			}
			answer.Topics = s.logDirTopics(t, slices.DeleteFunc(s.partitions.In(directory.Disk), func(p *partition.Partition) bool {
				return request.Topics != nil && !asked[p.Key]
			}))
			response.Dirs = append(response.Dirs, answer)
		}
		c.reply(response)
	})
}

func (s *Server) logDirTopics(t *env.Task, partitions []*partition.Partition) (topics []kmsg.DescribeLogDirsResponseDirTopic) {
	for _, p := range partitions {
		size, err := p.Size(t)
		topic := s.master.State().Topic(p.Key.Topic)
		if err != nil || topic == nil {
			continue
		}
		if len(topics) == 0 || topics[len(topics)-1].Topic != topic.Name {
			topics = append(topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: topic.Name})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: int32(p.Key.Index), Size: size})
	}
	return topics
}
