package upstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
)

// groupsPerRequest bounds a response, which holds the groups' offsets for all their topics.
const groupsPerRequest = 100

func (s *session) groups(ctx context.Context, topic string) ([]env.UpstreamGroup, error) {
	names, err := s.groupNames(ctx)
	if err != nil {
		return nil, err
	}
	var groups []env.UpstreamGroup
	for some := range slices.Chunk(names, groupsPerRequest) {
		request := kmsg.NewPtrOffsetFetchRequest()
		for _, name := range some {
			group := kmsg.NewOffsetFetchRequestGroup()
			group.Group = name
			request.Groups = append(request.Groups, group)
		}
		response, err := request.RequestWith(ctx, s.client)
		if err != nil {
			return nil, err
		}
		for _, group := range response.Groups {
			offsets, err := committed(group, topic)
			if err != nil {
				return nil, fmt.Errorf("group %q: %w", group.Group, err)
			}
			if len(offsets) > 0 {
				groups = append(groups, env.UpstreamGroup{Name: group.Group, Offsets: offsets})
			}
		}
	}
	slices.SortFunc(groups, func(a, b env.UpstreamGroup) int { return cmp.Compare(a.Name, b.Name) })
	return groups, nil
}

func (s *session) groupNames(ctx context.Context) (names []string, err error) {
	for _, shard := range s.client.RequestSharded(ctx, kmsg.NewPtrListGroupsRequest()) {
		if shard.Err != nil {
			return nil, shard.Err
		}
		response := shard.Resp.(*kmsg.ListGroupsResponse)
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return nil, err
		}
		for _, group := range response.Groups {
			names = append(names, group.Group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil // Two brokers list a group that is moving between them.
}

func committed(group kmsg.OffsetFetchResponseGroup, topic string) (offsets []env.UpstreamPosition, err error) {
	if group.ErrorCode == kerr.GroupIDNotFound.Code {
		return nil, nil // It was deleted since it was listed, or is of a kind that has no offsets.
	}
	if err := kerr.ErrorForCode(group.ErrorCode); err != nil {
		return nil, err
	}
	for _, answered := range group.Topics {
		if answered.Topic != topic {
			continue
		}
		for _, partition := range answered.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return nil, err
			}
			if partition.Offset >= 0 {
				offsets = append(offsets, env.UpstreamPosition{Partition: partition.Partition, Offset: partition.Offset})
			}
		}
	}
	slices.SortFunc(offsets, func(a, b env.UpstreamPosition) int { return cmp.Compare(a.Partition, b.Partition) })
	return offsets, nil
}
