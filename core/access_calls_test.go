package core_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/internal/auth"
)

const (
	mayRead, mayWrite, mayCreate, mayDelete = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate, kmsg.ACLOperationDelete
	mayAlter, mayDescribe, mayAll           = kmsg.ACLOperationAlter, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll
	mayAlterConfigs, mayDescribeConfigs     = kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationDescribeConfigs
)

var onOrders, onReaders, onCluster = auth.Topic(orders.topic), auth.Group("readers"), core.ClusterResource()

type right struct {
	operation kmsg.ACLOperation
	what      core.Resource
}

// guardedCall is a request, and the rights of which it needs all. One that needs none is for
// anybody who has logged in.
type guardedCall struct {
	request kmsg.Request
	rights  []right
}

func needs(operation kmsg.ACLOperation, what core.Resource, request kmsg.Request, more ...right) guardedCall {
	return guardedCall{request, append(more, right{operation, what})}
}

// guardedCalls ends with those that destroy what the others act on.
func guardedCalls(s *story) []guardedCall {
	id, spare := s.describe(orders.topic).TopicID, s.create("spare", 1)
	byID := at(13, fetchRequest(0, orders))
	byID.Topics[0].TopicID = id
	name, group, ofOrders := orders.topic, onReaders.Name, make([]kmsg.OffsetDeleteRequestTopicPartition, 1)
	return []guardedCall{
		{request: kmsg.NewPtrDescribeClusterRequest()},
		{request: &kmsg.ListGroupsRequest{}},
		{request: &kmsg.MetadataRequest{Version: 12}},
		needs(mayWrite, onOrders, produceRequest(orders, 1, s.batch("more").Encode())),
		needs(mayRead, onOrders, fetchRequest(0, orders)),
		needs(mayRead, onOrders, byID),
		needs(mayDescribe, onOrders, lookUpRequest(orders, latest)),
		needs(mayDescribe, onOrders, epochRequest(orders, 0)),
		needs(mayDescribe, onOrders, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &name}}}),
		needs(mayDescribe, onOrders, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}),
		needs(mayDescribe, auth.Topic("absent"), &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{{Topic: new("absent")}}}),
		needs(mayDescribeConfigs, onOrders, settingsRequest(name)),
		needs(mayAlterConfigs, onOrders, alterRequest(name, "retention.ms=1000000")),
		needs(mayAlterConfigs, onOrders, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name}}}),
		needs(mayAlter, onOrders, growRequest(name, 2)),
		needs(mayCreate, auth.Topic("new"), createRequest("new", 1)),
		needs(mayCreate, auth.Topic("slice"), createRequest("slice", -1, "view.of=orders", `view.filter=key == "a"`), right{mayRead, onOrders}),
		needs(mayCreate, auth.Topic("copy"), createRequest("copy", 1, "archive.source=broker:9092"), right{mayAlter, onCluster}),
		needs(mayAlterConfigs, auth.Topic("copy"), alterRequest("copy", "archive.source=other:9092"), right{mayAlter, onCluster}),
		needs(kmsg.ACLOperationIdempotentWrite, onCluster, &kmsg.InitProducerIDRequest{}),
		needs(mayDescribe, onCluster, &kmsg.DescribeLogDirsRequest{Version: 4}),
		needs(mayDescribeConfigs, onCluster, &kmsg.DescribeClientQuotasRequest{}),
		needs(mayDescribeConfigs, onCluster, &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}}}),
		needs(mayDescribe, onCluster, describeACLsRequest(aclsOf("root"))),
		needs(mayAlter, onCluster, &kmsg.CreateACLsRequest{Version: 3, Creations: []kmsg.CreateACLsRequestCreation{creation(allowing("eve", mayAll, onOrders))}}),
		needs(mayAlter, onCluster, &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{aclsOf("eve")}}),
		needs(mayDescribe, onCluster, &kmsg.DescribeUserSCRAMCredentialsRequest{}),
		needs(mayAlter, onCluster, &kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{upsertion("eve")}}),
		needs(mayDescribe, onReaders, &kmsg.FindCoordinatorRequest{CoordinatorKey: group}),
		needs(mayRead, onReaders, commitRequest(orders, 2, 0), right{mayRead, onOrders}),
		needs(mayDescribe, onReaders, &kmsg.OffsetFetchRequest{Version: 2, Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: name, Partitions: []int32{0}}}},
			right{mayDescribe, onOrders}),
		needs(mayDescribe, onReaders, &kmsg.DescribeGroupsRequest{Groups: []string{group}}),
		needs(mayDescribe, onReaders, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}),
		needs(mayRead, auth.Group("members"), at(5, joinRequest())),
		needs(mayRead, onReaders, &kmsg.SyncGroupRequest{Group: group}),
		needs(mayRead, onReaders, &kmsg.HeartbeatRequest{Group: group}),
		needs(mayRead, onReaders, &kmsg.LeaveGroupRequest{Group: group}),
		needs(mayRead, auth.Group(consumerJoinRequest().Group), consumerJoinRequest(), right{mayDescribe, onOrders}),
		needs(mayDelete, onReaders, &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: name, Partitions: ofOrders}}}, right{mayRead, onOrders}),
		needs(mayDelete, onReaders, &kmsg.DeleteGroupsRequest{Groups: []string{group}}),
		needs(mayDelete, onOrders, trimRequest(orders, 1)),
		needs(mayDelete, auth.Topic("new"), &kmsg.DeleteTopicsRequest{TopicNames: []string{"new"}}),
		needs(mayDelete, auth.Topic("spare"), &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: spare}}}),
	}
}

// refusalsIn gathers, from anywhere in a response, the kinds of resource on which a right was refused.
func refusalsIn(value reflect.Value) (kinds []kmsg.ACLResourceType) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			kinds = append(kinds, refusalsIn(value.Index(i))...)
		}
	case reflect.Struct:
		if code := value.FieldByName("ErrorCode"); code.IsValid() {
			kinds = map[int16][]kmsg.ACLResourceType{kerr.TopicAuthorizationFailed.Code: {onOrders.Type},
				kerr.GroupAuthorizationFailed.Code: {onReaders.Type}, kerr.ClusterAuthorizationFailed.Code: {onCluster.Type}}[int16(code.Int())]
		}
		for _, field := range value.Fields() {
			kinds = append(kinds, refusalsIn(field)...)
		}
	}
	return kinds
}

func (c *client) refusals(request kmsg.Request) []kmsg.ACLResourceType {
	return refusalsIn(reflect.ValueOf(ask[kmsg.Response](c, request)))
}

// everything is what root sees of all that a refused call might have changed.
func (s *story) everything() []any {
	users, _ := s.node.Users()
	return []any{users, ask[*kmsg.MetadataResponse](s.client, &kmsg.MetadataRequest{Version: 12}), s.readAll(orders), s.committed(orders),
		ask[kmsg.Response](s.client, settingsRequest(orders.topic)), ask[kmsg.Response](s.client, settingsRequest("copy")),
		ask[kmsg.Response](s.client, &kmsg.ListGroupsRequest{}), ask[kmsg.Response](s.client, describeACLsRequest(aclsOf("eve")))}
}

func TestEveryCallMeetsAnonymousUnentitledAndEntitledCallers(t *testing.T) {
	s := newGuardedStory(t, withRemoteTier)
	s.create(orders.topic, 1)
	s.produce(orders, 1, "first", "second")
	s.commit(orders, 1, 0)
	s.addUser("ann")
	ann := s.as("ann")
	// These three are how one logs in.
	checked := []int16{kmsg.ApiVersions.Int16(), kmsg.SASLHandshake.Int16(), kmsg.SASLAuthenticate.Int16()}
	for _, g := range guardedCalls(s) {
		about, before := fmt.Sprint(kmsg.NameForKey(g.request.Key()), " with ", g.rights), s.everything()
		checked = append(checked, g.request.Key())

		anonymous := s.connect()
		anonymous.post(g.request)
		s.until(func() bool { return anonymous.closed })
		require.Empty(t, anonymous.frames, about)

		var exact []core.ACL
		for _, r := range g.rights {
			exact = append(exact, allowing("ann", r.operation, r.what))
			require.NotEmpty(t, ann.refusals(g.request), "with no right at all: %s", about)
			// Every right there is, but for that one and those that stand for it.
			s.grant(allowing("ann", mayAll, auth.Topic("*")), allowing("ann", mayAll, auth.Group("*")), allowing("ann", mayAll, onCluster),
				denying("ann", r.operation, r.what), denying("ann", mayCreate, onCluster), denying("ann", mayWrite, auth.Topic("*")))
			require.Contains(t, ann.refusals(g.request), r.what.Type, "without %v: %s", r, about)
			s.revoke(core.ACLFilter{Principal: "User:ann"})
		}
		require.Equal(t, before, s.everything(), about)

		s.grant(exact...)
		require.Empty(t, ann.refusals(g.request), about)
		s.revoke(core.ACLFilter{Principal: "User:ann"})
	}
	for _, api := range s.advertised() {
		require.True(t, slices.Contains(checked, api.ApiKey), "%s needs a row in guardedCalls", kmsg.NameForKey(api.ApiKey))
	}
}

func TestListingsLeaveOutWhatMayNotBeDescribed(t *testing.T) {
	s := newGuardedStory(t)
	s.create(orders.topic, 1)
	s.create("clicks", 1)
	s.commit(orders, 0, 0)
	s.member()
	s.addUser("ann")
	s.grant(allowing("ann", mayRead, onOrders), allowing("ann", mayRead, onReaders))
	ann := s.as("ann")
	topics := ask[*kmsg.MetadataResponse](ann, &kmsg.MetadataRequest{Version: 8, IncludeTopicAuthorizedOperations: true}).Topics
	require.Len(t, topics, 1)
	require.Equal(t, orders.topic, *topics[0].Topic)
	require.EqualValues(t, 1<<mayRead|1<<mayDescribe, topics[0].AuthorizedOperations)
	require.Equal(t, []kmsg.ListGroupsResponseGroup{{Group: "readers"}}, ask[*kmsg.ListGroupsResponse](ann, &kmsg.ListGroupsRequest{}).Groups)
	require.NotContains(t, s.log.String(), "refused a right")
}
