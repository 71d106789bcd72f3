package web

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/meta"
)

func init() {
	register(
		jsonRoute("GET /v1/topics", "List topics and views, with their sizes", perResource, (*api).topics),
		jsonRoute("POST /v1/topics", "Create a topic, or an archive of one in another cluster", perResource, (*api).createTopic),
		jsonRoute("POST /v1/views", "Create a view, which is then a topic to the other routes", perResource, (*api).createView),
		jsonRoute("GET /v1/topics/{topic}", "Describe a topic or a view", perResource, (*api).topic),
		jsonRoute("DELETE /v1/topics/{topic}", "Delete a topic and its records for good, or a view", perResource, (*api).deleteTopic),
		jsonRoute("GET /v1/topics/{topic}/settings", "Every setting, with its default and its meaning", perResource, (*api).topicSettings),
		jsonRoute("PATCH /v1/topics/{topic}/settings", "Change some settings, and leave the rest", perResource, (*api).configureTopic),
		jsonRoute("GET /v1/topics/{topic}/partitions", "The partitions, with their offsets and sizes", perResource, (*api).partitions),
		jsonRoute("POST /v1/topics/{topic}/partitions", "Add partitions", perResource, (*api).growTopic),
		jsonRoute("POST /v1/topics/{topic}/trim", "Delete the oldest records for good", perResource, (*api).trimTopic),
		jsonRoute("POST /v1/topics/{topic}/promote", "Make an archive writable, and take over its source's groups", perResource, (*api).promoteTopic),
		jsonRoute("GET /v1/topics/{topic}/consumers", "The groups and readers that consume it", perResource, (*api).consumers),
	)
}

type ofTopic struct {
	Topic string `path:"topic" json:"-"`
}

type topicsRequest struct {
	paging
	// Kind is "topic", "view" or "archive", or empty for all.
	Kind string `query:"kind" json:"-"`
	// Search is a text that the name must have, in either case.
	Search string `query:"search" json:"-"`
}

func (a *api) topics(ctx context.Context, in topicsRequest) (page[admin.Topic], error) {
	if !slices.Contains([]string{"", "topic", "view", "archive"}, in.Kind) {
		return page[admin.Topic]{}, badRequest("kind cannot be %.50q: choose topic, view or archive", in.Kind)
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) (page[admin.Topic], error) {
		names, err := pageOf(s.TopicNames(in.Kind, in.Search), in.paging, func(name string) string { return name })
		return page[admin.Topic]{s.Topics(t, names.Items), names.Total, names.Next}, err
	})
}

func (a *api) topic(ctx context.Context, in ofTopic) (admin.Topic, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Topic, error) { return s.Topic(t, in.Topic) })
}

// changeTopic answers with the topic as it then is, or with its name for who may not describe it.
func (a *api) changeTopic(ctx context.Context, name string, change func(*env.Task, *admin.Session) error) (admin.Topic, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Topic, error) {
		if err := change(t, s); err != nil {
			return admin.Topic{}, err
		}
		if topics := s.Topics(t, []string{name}); len(topics) > 0 {
			return topics[0], nil
		}
		return admin.Topic{Name: name, Settings: map[string]string{}}, nil
	})
}

type createTopicRequest struct {
	Name string `json:"name"`
	// Partitions is left out for the brokers' default. An archive grows to match its source.
	Partitions *int32 `json:"partitions"`
	// Settings makes it an archive if it has archive.source.
	Settings map[string]string `json:"settings"`
	// DryRun only checks.
	DryRun bool `json:"dry_run"`
}

func (a *api) createTopic(ctx context.Context, in createTopicRequest) (admin.Topic, error) {
	partitions, settings := int32(-1), map[string]string{}
	if in.Settings[meta.ArchiveSourceSetting] != "" {
		partitions, settings = 1, map[string]string{"retention.ms": "-1", meta.ArchiveTopicSetting: in.Name}
	}
	if maps.Copy(settings, in.Settings); in.Partitions != nil {
		partitions = *in.Partitions
	}
	return a.changeTopic(ctx, in.Name, func(t *env.Task, s *admin.Session) error {
		return s.Create(t, in.Name, partitions, settings, in.DryRun)
	})
}

type createViewRequest struct {
	Name string `json:"name"`
	// Of names the base topic.
	Of       string            `json:"of"`
	Filter   string            `json:"filter"`
	Settings map[string]string `json:"settings"`
	// DryRun only checks.
	DryRun bool `json:"dry_run"`
}

func (a *api) createView(ctx context.Context, in createViewRequest) (admin.Topic, error) {
	if in.Of == "" || in.Filter == "" {
		return admin.Topic{}, badRequest(`a view needs "of", its base topic, and "filter"`)
	}
	settings := map[string]string{}
	maps.Copy(settings, in.Settings)
	settings[meta.ViewOfSetting], settings[meta.ViewFilterSetting] = in.Of, in.Filter
	return a.createTopic(ctx, createTopicRequest{Name: in.Name, Settings: settings, DryRun: in.DryRun})
}

func (a *api) deleteTopic(ctx context.Context, in ofTopic) (nothing, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (nothing, error) { return nothing{}, s.Delete(t, in.Topic) })
}

func (a *api) topicSettings(ctx context.Context, in ofTopic) ([]admin.Setting, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) ([]admin.Setting, error) { return s.Settings(t, in.Topic) })
}

type configureRequest struct {
	ofTopic
	// Settings has null for one that is to have its default again.
	Settings map[string]*string `json:"settings"`
}

func (a *api) configureTopic(ctx context.Context, in configureRequest) (admin.Topic, error) {
	if len(in.Settings) == 0 {
		return admin.Topic{}, badRequest(`no setting is named: send {"settings": {"NAME": "VALUE"}}`)
	}
	return a.changeTopic(ctx, in.Topic, func(t *env.Task, s *admin.Session) error { return s.Configure(t, in.Topic, in.Settings) })
}

type partitionsRequest struct {
	ofTopic
	paging
}

func (a *api) partitions(ctx context.Context, in partitionsRequest) (none page[admin.Partition], err error) {
	limit, err := limitOf(in.Limit, pageItemsDefault, pageItemsMax)
	if err != nil {
		return none, err
	}
	first := 0
	if in.After != "" {
		last, err := strconv.ParseUint(in.After, 10, 30)
		if first = int(last) + 1; err != nil {
			return none, badRequest("after cannot be %.50q: give a partition's number", in.After)
		}
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) (found page[admin.Partition], err error) {
		if found.Items, found.Total, err = s.Partitions(t, in.Topic, first, limit); first+limit < found.Total {
			found.Next = strconv.Itoa(first + limit - 1)
		}
		return found, err
	})
}

type growRequest struct {
	ofTopic
	// Total is how many the topic is to have, so that the request can be sent again.
	Total int32 `json:"total"`
}

func (a *api) growTopic(ctx context.Context, in growRequest) (admin.Topic, error) {
	return a.changeTopic(ctx, in.Topic, func(t *env.Task, s *admin.Session) error { return s.Grow(t, in.Topic, in.Total) })
}

type trimRequest struct {
	ofTopic
	// Before is the first record to keep: start, end, an offset, -COUNT, a time in RFC 3339 or an age such as 2h.
	Before position `json:"before"`
	// Partitions is left out for all.
	Partitions []int32 `json:"partitions"`
	DryRun     bool    `json:"dry_run"`
}

// errNoneChosen keeps a selection that has come out empty from meaning everything.
var errNoneChosen = badRequest("a list of topics or partitions is empty: leave it out to mean all")

func isEmptyList[T any](list []T) bool { return list != nil && len(list) == 0 }

func (a *api) trimTopic(ctx context.Context, in trimRequest) ([]admin.Move, error) {
	if !in.Before.given {
		return nil, badRequest(`give "before", the first record to keep, such as "7d" or "end"`)
	}
	if isEmptyList(in.Partitions) {
		return nil, errNoneChosen
	}
	return act(ctx, a, func(t *env.Task, s *admin.Session) ([]admin.Move, error) {
		return s.Trim(t, in.Topic, in.Partitions, in.Before.Position, in.DryRun)
	})
}

type promoteRequest struct {
	ofTopic
	// Force leaves behind what is written to the source from now on, and passes over groups that have members here.
	Force bool `json:"force"`
}

func (a *api) promoteTopic(ctx context.Context, in promoteRequest) (admin.Promotion, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Promotion, error) { return s.Promote(t, in.Topic, in.Force) })
}

func (a *api) consumers(ctx context.Context, in ofTopic) (admin.Consumers, error) {
	return act(ctx, a, func(t *env.Task, s *admin.Session) (admin.Consumers, error) { return s.Consumers(t, in.Topic) })
}
