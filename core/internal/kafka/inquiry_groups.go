package kafka

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/group"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
)

// Groups describes those that this broker coordinates.
func (s *Server) Groups(t *env.Task, which inquiry.Groups) (groups []inquiry.Group, err error) {
	var listed []group.Summary
	var refusal *kerr.Error
	if which.ID != nil {
		listed = []group.Summary{{ID: *which.ID}}
	} else if listed, refusal = s.groups.List(); refusal != nil {
		return nil, refusal
	}
	for i, summary := range listed {
		if i%surveyStride == surveyStride-1 {
			t.Sleep(s.env.Clock, 0)
		}
		g, refusal := s.inquireGroup(t, summary.ID, which)
		if refusal != nil && which.ID != nil {
			return nil, refusal
		}
		if g != nil {
			groups = append(groups, *g)
		}
	}
	return groups, nil
}

func (s *Server) inquireGroup(t *env.Task, id string, which inquiry.Groups) (*inquiry.Group, *kerr.Error) {
	d, refusal := s.groups.Describe(id)
	if refusal != nil || d.State == group.Dead {
		return nil, refusal
	}
	g := &inquiry.Group{ID: id, Type: d.Type, State: d.State.String(), Assignor: d.Protocol, MemberCount: len(d.Members)}
	if which == (inquiry.Groups{}) {
		return g, nil
	}
	foreign := func(key meta.Key) bool { return which.Topic != nil && key.Topic != *which.Topic }
	for _, m := range d.Members {
		held := slices.DeleteFunc(slices.Clone(m.Partitions), foreign)
		if which.Topic == nil || len(held) > 0 || s.isAmong(*which.Topic, m.Topics) {
			g.Members = append(g.Members, inquiry.Member{ID: m.ID, Instance: m.Instance, Partitions: held,
				Client: inquiry.Client{Principal: m.Principal, ClientID: m.ClientID, Host: strings.TrimPrefix(m.ClientHost, "/")}})
		}
	}
	for _, c := range d.Committers {
		if held := slices.DeleteFunc(slices.Clone(c.Partitions), foreign); len(held) > 0 {
			g.Committers = append(g.Committers, inquiry.Member{Client: inquiry.Client(c.Reader), Partitions: held})
		}
	}
	t.Wait(func(wake func()) {
		s.groups.Fetch(id, func(offsets group.Offsets, err *kerr.Error) {
			for offset := range offsets.All() {
				if !foreign(offset.Key) {
					g.Offsets = append(g.Offsets, inquiry.Position{Key: offset.Key, Offset: meta.Offset(s.resumeFrom(offset).Offset)})
				}
			}
			refusal = err
			s.env.Clock.After(0, wake)
		})
	})
	if refusal != nil || which.Topic != nil && len(g.Members)+len(g.Offsets) == 0 {
		return nil, refusal
	}
	return g, nil
}

func (s *Server) isAmong(id meta.TopicID, names []string) bool {
	topic := s.master.State().Topic(id)
	return topic != nil && slices.Contains(names, topic.Name)
}
