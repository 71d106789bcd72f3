package client

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/internal/mix"
)

const (
	mobGroup   = "mob"
	mobOffsets = "mob offsets"
	mobActsMax = 5
	// Each of these is a little more than the broker allows one group.
	mobInvitations, mobMembers = 1010, 10
)

// beMob presses on the limits of a group of its own. Like a rude client it expects nothing, and
// the others must finish once it has gone.
func beMob(a *actor) {
	for range mobActsMax {
		if a.rest(a.r.Duration(time.Second, a.mix.Storm/3)); a.stopping {
			break
		}
		mix.OneOf(a.r, floodInvitations, joinHeavily, joinHeavily, commitHeavily)(a)
	}
	for {
		response, _, ok := ask[*kmsg.DeleteGroupsResponse](a, &kmsg.DeleteGroupsRequest{Groups: []string{mobOffsets}})
		if ok && slices.Contains([]int16{0, kerr.GroupIDNotFound.Code}, response.Groups[0].ErrorCode) {
			return
		}
		a.backOff()
	}
}

// heavyBytes fills most of the largest request that the broker takes from a group's member.
func heavyBytes(a *actor) int { return int(min(a.mix.Node.MemoryBytes/180, 1000*units.KiB)) }

func mobJoin(instance *string, metadataBytes int) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{Version: 9, Group: mobGroup, InstanceID: instance, ProtocolType: "sim",
		SessionTimeoutMillis: int32(sessionTimeout.Milliseconds()), RebalanceTimeoutMillis: int32(rebalanceTimeout.Milliseconds()),
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: protocol, Metadata: make([]byte, metadataBytes)}}}
}

func floodInvitations(a *actor) {
	a.toss(slices.Repeat([]kmsg.Request{mobJoin(nil, 0)}, mobInvitations)...)
}

// joinHeavily leads a group, gives itself a large assignment, and never answers the rebalance
// that more large members then start.
func joinHeavily(a *actor) {
	leader := "leader"
	joined, _, ok := ask[*kmsg.JoinGroupResponse](a, mobJoin(&leader, heavyBytes(a)))
	if !ok || joined.ErrorCode != 0 {
		return
	}
	ask[*kmsg.SyncGroupResponse](a, &kmsg.SyncGroupRequest{Version: 4, Group: mobGroup, Generation: joined.Generation, MemberID: joined.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: make([]byte, heavyBytes(a))}}})
	for i := range a.r.IntN(2) * mobMembers {
		instance := fmt.Sprint("follower", i)
		a.toss(mobJoin(&instance, heavyBytes(a)))
	}
}

// commitHeavily has many large commits wait for the journal at once.
func commitHeavily(a *actor) {
	partitions := a.partitions()
	for i := 0; i < mobMembers && len(partitions) > 0; i++ {
		a.toss(&kmsg.OffsetCommitRequest{Version: 8, Group: mobOffsets, Generation: -1,
			Topics: []kmsg.OffsetCommitRequestTopic{committing(partitions[0], 0, strings.Repeat(" ", paddingMax))}})
	}
}
