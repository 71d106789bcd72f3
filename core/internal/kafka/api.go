package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/assert"
)

// api is one kind of request, with the versions that are advertised.
type api struct {
	key         kmsg.Key
	least, most int16
	handle      func(*Server, *call, kmsg.Request)
}

// The floors are low because some clients ignore them, and librdkafka turns features off unless
// it sees version 0. That is also why Produce is advertised from 0 and served only from 3.
var apis []api

func init() {
	apis = []api{
		{key: kmsg.Produce, least: 0, most: 12},
		serve(kmsg.Fetch, 4, 17, (*Server).fetch),
		serve(kmsg.ListOffsets, 1, 7, (*Server).listOffsets),
		serve(kmsg.Metadata, 0, 13, (*Server).metadata),
		serve(kmsg.OffsetCommit, 2, 9, (*Server).offsetCommit),
		serve(kmsg.OffsetFetch, 1, 9, (*Server).offsetFetch),
		serve(kmsg.FindCoordinator, 0, 6, (*Server).findCoordinator),
		serve(kmsg.JoinGroup, 0, 9, (*Server).joinGroup),
		serve(kmsg.Heartbeat, 0, 4, (*Server).heartbeat),
		serve(kmsg.LeaveGroup, 0, 5, (*Server).leaveGroup),
		serve(kmsg.SyncGroup, 0, 5, (*Server).syncGroup),
		serve(kmsg.DescribeGroups, 0, 5, (*Server).describeGroups),
		serve(kmsg.ListGroups, 0, 5, (*Server).listGroups),
		serve(kmsg.SASLHandshake, 0, 1, (*Server).saslHandshake),
		serve(kmsg.ApiVersions, 0, 4, (*Server).apiVersions),
		serve(kmsg.CreateTopics, 0, 7, (*Server).createTopics),
		serve(kmsg.DeleteTopics, 0, 6, (*Server).deleteTopics),
		serve(kmsg.DeleteRecords, 0, 2, (*Server).deleteRecords),
		serve(kmsg.InitProducerID, 0, 5, (*Server).initProducerID),
		serve(kmsg.OffsetForLeaderEpoch, 2, 4, (*Server).offsetForLeaderEpoch),
		serve(kmsg.DescribeACLs, 0, 3, (*Server).describeACLs),
		serve(kmsg.CreateACLs, 0, 3, (*Server).createACLs),
		serve(kmsg.DeleteACLs, 0, 3, (*Server).deleteACLs),
		serve(kmsg.DescribeConfigs, 0, 4, (*Server).describeConfigs),
		serve(kmsg.AlterConfigs, 0, 2, (*Server).alterConfigs),
		serve(kmsg.DescribeLogDirs, 1, 4, (*Server).describeLogDirs),
		serve(kmsg.SASLAuthenticate, 0, 2, (*Server).saslAuthenticate),
		serve(kmsg.CreatePartitions, 0, 3, (*Server).createPartitions),
		serve(kmsg.DeleteGroups, 0, 2, (*Server).deleteGroups),
		serve(kmsg.IncrementalAlterConfigs, 0, 1, (*Server).incrementalAlterConfigs),
		serve(kmsg.OffsetDelete, 0, 0, (*Server).offsetDelete),
		serve(kmsg.DescribeClientQuotas, 0, 1, (*Server).describeClientQuotas),
		serve(kmsg.DescribeUserSCRAMCredentials, 0, 0, (*Server).describeUserCredentials),
		serve(kmsg.AlterUserSCRAMCredentials, 0, 0, (*Server).alterUserCredentials),
		serve(kmsg.DescribeCluster, 0, 2, (*Server).describeCluster),
		serve(kmsg.ConsumerGroupHeartbeat, 0, 1, (*Server).consumerGroupHeartbeat),
		serve(kmsg.ConsumerGroupDescribe, 0, 1, (*Server).consumerGroupDescribe),
	}
}

func serve[R kmsg.Request](key kmsg.Key, least, most int16, handle func(*Server, *call, R)) api {
	return api{key, least, most, func(s *Server, c *call, request kmsg.Request) {
		typed, ok := request.(R)
		assert.That(ok, "a handler is listed under its own key")
		handle(s, c, typed)
	}}
}

func apiFor(key kmsg.Key) *api {
	for i := range apis {
		if apis[i].key == key {
			return &apis[i]
		}
	}
	return nil
}
