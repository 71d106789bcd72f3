package kafka_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/auth"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/core/internal/kafka"
	"github.com/sluice/sluice/core/internal/memory"
	"github.com/sluice/sluice/core/internal/partition"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

const groupBrokerAddress = "broker:9092"

// groupRig is a server with a coordinator, the topics "orders" and "clicks", and no disk. It
// stands in for the master, the journal and the authoriser itself.
type groupRig struct {
	meta.Master
	t      *testing.T
	world  *world.World
	state  *meta.State
	denied map[groupRight]bool
	groups *group.Coordinator
}

type groupRight struct {
	operation kmsg.ACLOperation
	resource  auth.Resource
}

func newGroupRig(t *testing.T) *groupRig {
	r := &groupRig{t: t, world: world.New(1), state: meta.NewState(), denied: map[groupRight]bool{}}
	t.Cleanup(r.world.Close)
	for _, command := range []meta.Command{
		{Register: &meta.Register{Broker: meta.Broker{ID: 1, Host: "broker", Port: 9092}, Stores: []meta.StoreID{1}}},
		{CreateTopic: &meta.CreateTopic{Name: "orders", Partitions: 2}},
		{CreateTopic: &meta.CreateTopic{Name: "clicks", Partitions: 2}},
	} {
		_, err := r.state.Apply(command)
		require.NoError(t, err)
	}
	r.serve(r.world.AddMachine("broker").Start().Env)
	return r
}

func (r *groupRig) serve(e env.Env) {
	budget := memory.Split(64 << 20)
	server := kafka.NewServer(e, kafka.Config{Node: 1, Budget: budget, Authoriser: r})
	listener, err := e.Network.Listen(groupBrokerAddress, server, server.Limits())
	require.NoError(r.t, err)
	groups := group.New(e, r, 1, group.Limits{MemoryBytes: budget.Groups})
	groups.Start(r)
	r.groups = groups
	server.Start(r, partition.NewSet(e, r, partition.Config{Budget: budget}, nil), nil, groups)
	listener.Start()
}

func (r *groupRig) State() *meta.State { return r.state }

func (r *groupRig) Subscribe(func(meta.TopicID)) {}

func (r *groupRig) Append(_ []byte, done func(error)) {
	r.world.After(time.Millisecond, func() { done(nil) })
}

func (r *groupRig) Allows(_ auth.Principal, operation kmsg.ACLOperation, resource auth.Resource) bool {
	return !r.denied[groupRight{operation, resource}]
}

func (r *groupRig) deny(operation kmsg.ACLOperation, resource auth.Resource) {
	r.denied = map[groupRight]bool{{operation, resource}: true}
}

// askGroup sends one request on a connection of its own, and waits for the reply.
func askGroup[Response kmsg.Response](r *groupRig, request kmsg.Request) Response {
	r.t.Helper()
	var replies kafkawire.Replies
	var frame []byte
	peer := r.world.Network().Dial("client", groupBrokerAddress, world.PeerHandler{Data: replies.Add})
	defer peer.Close()
	peer.Write(kafkawire.Frame(request, 1))
	require.True(r.t, r.world.RunUntil(func() bool { frame = replies.Next(); return frame != nil }, time.Second), "the request is answered")
	response := request.ResponseKind()
	require.NoError(r.t, kafkawire.Decode(frame, 1, response))
	return response.(Response)
}

func ordersSubscription() []byte {
	return (&kmsg.ConsumerMemberMetadata{Topics: []string{"orders"}}).AppendTo(nil)
}

func (r *groupRig) join(version int16, member string, instance *string) *kmsg.JoinGroupResponse {
	return askGroup[*kmsg.JoinGroupResponse](r, &kmsg.JoinGroupRequest{
		Version: version, Group: "billing", MemberID: member, InstanceID: instance, SessionTimeoutMillis: 10_000, RebalanceTimeoutMillis: 10_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: ordersSubscription()}},
	})
}

func (r *groupRig) sync(version int16, member string) *kmsg.SyncGroupResponse {
	return askGroup[*kmsg.SyncGroupResponse](r, &kmsg.SyncGroupRequest{
		Version: version, Group: "billing", MemberID: member, Generation: 1,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: member, MemberAssignment: []byte("all")}},
	})
}

// form makes "billing" a stable group of the static member "ann", and returns her id.
func (r *groupRig) form() string {
	id := r.join(9, "", new("ann")).MemberID
	require.Zero(r.t, r.sync(5, id).ErrorCode)
	return id
}

func (r *groupRig) heartbeat(version int16, member string, instance *string) int16 {
	request := &kmsg.HeartbeatRequest{Version: version, Group: "billing", MemberID: member, InstanceID: instance, Generation: 1}
	return askGroup[*kmsg.HeartbeatResponse](r, request).ErrorCode
}

// groupOffset is one partition of a commit, or of the answer to a fetch.
type groupOffset struct {
	topic    string
	index    int32
	offset   int64
	epoch    int32
	metadata *string
	code     int16
}

func (r *groupRig) commit(request kmsg.OffsetCommitRequest, offsets ...groupOffset) (codes []int16) {
	for _, o := range offsets {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{Topic: o.topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: o.index, Offset: o.offset, LeaderEpoch: o.epoch, Metadata: o.metadata},
		}})
	}
	for _, topic := range askGroup[*kmsg.OffsetCommitResponse](r, &request).Topics {
		codes = append(codes, topic.Partitions[0].ErrorCode)
	}
	return codes
}

func commitWithoutMember(version int16, id string) kmsg.OffsetCommitRequest {
	return kmsg.OffsetCommitRequest{Version: version, Group: id, Generation: -1, RetentionTimeMillis: -1}
}

// fetch asks for both partitions of each topic, or with a nil list for everything.
func (r *groupRig) fetch(version int16, topics []string) (offsets []groupOffset, code int16) {
	request := &kmsg.OffsetFetchRequest{Version: version, Group: "billing", Groups: []kmsg.OffsetFetchRequestGroup{{Group: "billing"}}}
	if topics != nil {
		request.Topics, request.Groups[0].Topics = []kmsg.OffsetFetchRequestTopic{}, []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: []int32{0, 1}})
		request.Groups[0].Topics = append(request.Groups[0].Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: []int32{0, 1}})
	}
	response := askGroup[*kmsg.OffsetFetchResponse](r, request)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			offsets = append(offsets, groupOffset{topic.Topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata, p.ErrorCode})
		}
	}
	if version < 8 {
		return offsets, response.ErrorCode
	}
	for _, topic := range response.Groups[0].Topics {
		for _, p := range topic.Partitions {
			offsets = append(offsets, groupOffset{topic.Topic, p.Partition, p.Offset, p.LeaderEpoch, p.Metadata, p.ErrorCode})
		}
	}
	return offsets, response.Groups[0].ErrorCode
}

func (r *groupRig) deleteOffsets(topics ...string) (codes []int16, code int16) {
	request := &kmsg.OffsetDeleteRequest{Group: "billing"}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.OffsetDeleteRequestTopic{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)})
	}
	response := askGroup[*kmsg.OffsetDeleteResponse](r, request)
	for _, topic := range response.Topics {
		codes = append(codes, topic.Partitions[0].ErrorCode)
	}
	return codes, response.ErrorCode
}

func (r *groupRig) deleteGroups(ids ...string) (codes []int16) {
	for _, answer := range askGroup[*kmsg.DeleteGroupsResponse](r, &kmsg.DeleteGroupsRequest{Version: 2, Groups: ids}).Groups {
		codes = append(codes, answer.ErrorCode)
	}
	return codes
}

func (r *groupRig) describe(ids ...string) []kmsg.DescribeGroupsResponseGroup {
	return askGroup[*kmsg.DescribeGroupsResponse](r, &kmsg.DescribeGroupsRequest{Version: 5, Groups: ids, IncludeAuthorizedOperations: true}).Groups
}

func (r *groupRig) list(states, types []string) (ids []string) {
	for _, listed := range askGroup[*kmsg.ListGroupsResponse](r, &kmsg.ListGroupsRequest{Version: 5, StatesFilter: states, TypesFilter: types}).Groups {
		ids = append(ids, listed.Group)
	}
	return ids
}
