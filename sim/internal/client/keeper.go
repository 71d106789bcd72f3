package client

import (
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

const (
	// Lingering is a little more than the time between two of the broker's sweeps for old offsets.
	Lingering      = time.Hour + time.Minute
	briefRetention = 10 * time.Second
	paddingMax     = 4000
)

// keeper stores offsets in a group that has no members, as stream processors and operators do.
type keeper struct {
	*actor
	groupName string
	group     *check.Group
}

func newKeeper(a *actor, group string) keeper { return keeper{a, group, a.useGroup(group)} }

func (k keeper) run() {
	for !k.stopping {
		k.rest(k.r.Duration(20*time.Millisecond, k.mix.Storm/10))
		partitions := k.partitions()
		if len(partitions) == 0 {
			continue
		}
		switch p := mix.OneOf(k.r, partitions...); k.r.IntN(8) {
		case 0:
			k.forget(p)
		case 1:
			k.deleteGroup()
		case 2:
			k.inspect()
		case 3, 4:
			k.committed(k.groupName)
		default:
			k.commit(p, 0)
		}
	}
	// What it has padded may be memory that the members need in order to finish.
	for !k.deleteGroup() {
		k.backOff()
	}
}

// commit stores offset zero, which lies in no gap. The metadata tells one commit from another.
func (k keeper) commit(p *check.Partition, retention time.Duration) bool {
	commit := k.history.Committing(k.group, p, 0, retention)
	request := &kmsg.OffsetCommitRequest{Version: k.version(2, 4), Group: k.groupName, Generation: -1, RetentionTimeMillis: retention.Milliseconds()}
	if retention == 0 {
		request.Version, request.RetentionTimeMillis = k.version(2, 9), -1
	}
	if !k.stopping && k.r.Chance(0.3) {
		commit.Metadata += strings.Repeat(" ", k.r.Size(1, paddingMax))
	}
	request.Topics = []kmsg.OffsetCommitRequestTopic{committing(p, 0, commit.Metadata)}
	response, _, ok := ask[*kmsg.OffsetCommitResponse](k.actor, request)
	if !ok {
		return false
	}
	code := response.Topics[0].Partitions[0].ErrorCode
	return k.settle(!k.gone(p, code) && k.granted("a commit", code), commit)
}

func (k keeper) forget(p *check.Partition) {
	deletion := k.history.Committing(k.group, p, check.NoOffset, 0)
	response, _, ok := ask[*kmsg.OffsetDeleteResponse](k.actor, &kmsg.OffsetDeleteRequest{Group: k.groupName,
		Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: p.Topic.Name, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: p.Index}}}}})
	if ok {
		k.settle(response.ErrorCode == kerr.GroupIDNotFound.Code ||
			k.granted("a deletion of an offset", response.ErrorCode) && response.Topics[0].Partitions[0].ErrorCode == 0, deletion)
	}
}

func (k keeper) deleteGroup() bool {
	var deletions []*check.Commit
	for _, p := range k.partitions() {
		deletions = append(deletions, k.history.Committing(k.group, p, check.NoOffset, 0))
	}
	response, _, ok := ask[*kmsg.DeleteGroupsResponse](k.actor, &kmsg.DeleteGroupsRequest{Version: k.version(0, 2), Groups: []string{k.groupName}})
	if !ok {
		return false
	}
	code := response.Groups[0].ErrorCode
	return k.settle(code == kerr.GroupIDNotFound.Code || k.granted("a deletion of a group", code), deletions...)
}

func (k keeper) settle(acknowledged bool, commits ...*check.Commit) bool {
	if acknowledged {
		for _, commit := range commits {
			k.history.Committed(commit)
		}
		k.noteDelivery()
	}
	return acknowledged
}

// inspect looks at the members' groups in whatever state they are, and removes a static member.
func (k keeper) inspect() {
	ask[*kmsg.ListGroupsResponse](k.actor, &kmsg.ListGroupsRequest{Version: k.version(0, 4)})
	ask[*kmsg.DescribeGroupsResponse](k.actor, &kmsg.DescribeGroupsRequest{Version: k.version(0, 5), Groups: k.groups})
	instance := fmt.Sprint("member", k.r.IntN(k.mix.Workload.Members+1))
	ask[*kmsg.LeaveGroupResponse](k.actor, &kmsg.LeaveGroupRequest{Version: k.version(3, 5), Group: mix.OneOf(k.r, k.groups...),
		Members: []kmsg.LeaveGroupRequestMember{{InstanceID: &instance}}})
}

// Linger starts a client that commits some offsets for a short time, and after Lingering expects
// those to be gone and all others to be there.
func (c *Crowd) Linger() {
	c.spawn("lingerer", func(a *actor) {
		partitions := c.partitions()
		if len(partitions) == 0 {
			return
		}
		brief, lasting := partitions[0], partitions[len(partitions)-1]
		keepers := []keeper{newKeeper(a, "brief"), newKeeper(a, "mixed")}
		keepers[1].insist(lasting, 0)
		for _, k := range keepers {
			k.insist(brief, briefRetention)
		}
		a.hangUp()
		a.sleep(Lingering)
		for _, k := range keepers {
			if a.lastCommitted(k.groupName)[brief] != check.NoOffset {
				c.history.Violate(check.Committed, "group %s has kept an offset of %s for %s, and was to for %s", k.groupName, brief, Lingering, briefRetention)
			}
		}
		for _, group := range c.groups {
			a.lastCommitted(group)
		}
	})
}

func (k keeper) insist(p *check.Partition, retention time.Duration) {
	for !k.commit(p, retention) {
		k.backOff()
	}
}
