package web

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
)

func init() {
	register(
		jsonRoute("GET /v1/groups", "List consumer groups", perResource, (*api).groups),
		jsonRoute("GET /v1/groups/{group}", "A group's members, readers, offsets and lag", perResource, (*api).group),
		jsonRoute("DELETE /v1/groups/{group}", "Delete a group that has no members, with its offsets", perResource, (*api).deleteGroup),
		jsonRoute("POST /v1/groups/{group}/reset", "Set where a group that has no members reads next", perResource, (*api).resetGroup),
		jsonRoute("POST /v1/groups/{group}/clone", "Copy a group's offsets to another", perResource, (*api).cloneGroup),
	)
}

type namedGroup struct {
	Group string `path:"group" json:"-"`
}

type groupsRequest struct {
	paging
	// Search is a text that the name must have, in either case.
	Search string `query:"search" json:"-"`
	// Lag has that of each group on the page found, which takes longer.
	Lag bool `query:"lag" json:"-"`
}

type groupList struct {
	page[admin.GroupSummary]
	// Silent lists the brokers that did not answer, whose groups are missing.
	Silent []core.NodeID `json:"silent_brokers"`
}

func (a *api) groups(ctx context.Context, in groupsRequest) (groupList, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (groupList, error) {
		all, silent := s.Groups(t, in.Search)
		some, err := pageOf(all, in.paging, func(g admin.GroupSummary) string { return g.Name })
		if in.Lag {
			s.AddLags(t, some.Items)
		}
		return groupList{some, silent}, err
	})
}

type groupRequest struct {
	namedGroup
	paging
}

type groupDescription struct {
	admin.Group
	// Page is what limit and after apply to.
	Page page[admin.GroupPartition] `json:"partitions"`
}

func (a *api) group(ctx context.Context, in groupRequest) (described groupDescription, err error) {
	if described.Group, err = act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Group, error) { return s.Group(t, in.Group) }); err != nil {
		return described, err
	}
	described.Page, err = pageOf(described.Partitions, in.paging, func(p admin.GroupPartition) string { return fmt.Sprintf("%s,%06d", p.Topic, p.Partition) })
	return described, err
}

func (a *api) deleteGroup(ctx context.Context, in namedGroup) (nothing, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (nothing, error) { return nothing{}, s.DeleteGroup(t, in.Group) })
}

type resetRequest struct {
	namedGroup
	// To is the next record to read: start, end, an offset, -COUNT, a time in RFC 3339 or an age such as 2h.
	To position `json:"to"`
	// Topics is left out for all that the group has committed to.
	Topics []string `json:"topics"`
	// Partitions is left out for all of each topic.
	Partitions []int32 `json:"partitions"`
	// DryRun changes nothing, and works while the group has members.
	DryRun bool `json:"dry_run"`
}

func (a *api) resetGroup(ctx context.Context, in resetRequest) ([]admin.Move, error) {
	if !in.To.given {
		return nil, badRequest(`give "to", the next record to read, such as "start" or "2h"`)
	}
	if isEmptyList(in.Topics) || isEmptyList(in.Partitions) {
		return nil, errNoneChosen
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) ([]admin.Move, error) {
		return s.Reset(t, admin.Reset{Group: in.Group, To: in.To.Position, Topics: in.Topics, Partitions: in.Partitions, DryRun: in.DryRun})
	})
}

type cloneRequest struct {
	namedGroup
	// To names the other group, which must have no members.
	To string `json:"to"`
	// Topics is left out for all that the group has committed to.
	Topics []string `json:"topics"`
	// Overwrite allows it although the other group has offsets in those partitions.
	Overwrite bool `json:"overwrite"`
	DryRun    bool `json:"dry_run"`
}

func (a *api) cloneGroup(ctx context.Context, in cloneRequest) ([]admin.Move, error) {
	if isEmptyList(in.Topics) {
		return nil, errNoneChosen
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) ([]admin.Move, error) {
		return s.Clone(t, admin.Clone{From: in.Group, To: in.To, Topics: in.Topics, Overwrite: in.Overwrite, DryRun: in.DryRun})
	})
}
