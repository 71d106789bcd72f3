package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
)

// partitionsPerRequest stays well below the 10,000 metadata records that Kafka allows a request.
const partitionsPerRequest = 2000

func (r *run) chunks(topics []string) iter.Seq[[]string] {
	return slices.Chunk(topics, max(1, partitionsPerRequest/r.partitions))
}

// persist gives one step of setting up or tidying a --timeout of its own.
func (r *run) persist(ctx context.Context, step string, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	if err := kafkaclient.Persist(ctx, func() error { return request(ctx) }); err != nil {
		return fmt.Errorf("%s: %w", step, kafkaclient.Cause(err))
	}
	return nil
}

// createTopics returns when every partition is served. A first batch that met a partition still
// opening would be retried, and without idempotence the second could overtake it.
func (r *run) createTopics(ctx context.Context) error {
	for names := range r.chunks(r.topicNames) {
		answers, err := r.admin.CreateTopics(ctx, int32(r.partitions), -1, r.settings.Settings(), names...)
		for _, answer := range answers.Sorted() {
			if answer.Err == nil {
				r.created = append(r.created, answer.Topic)
			}
			err = cmp.Or(err, kafkaclient.Explain(answer.Err, answer.ErrMessage))
		}
		if err != nil {
			return fmt.Errorf("create topics: %w", err)
		}
		if err := r.persist(ctx, "wait for the new topics", func(ctx context.Context) error {
			ends, err := r.admin.ListEndOffsets(ctx, names...)
			if err == nil && len(ends) < len(names) {
				return kerr.UnknownTopicOrPartition
			}
			return cmp.Or(err, ends.Error())
		}); err != nil {
			return err
		}
	}
	return nil
}

// awaitMembers keeps rebalances out of the measurement, where they would repeat records.
func (r *run) awaitMembers(ctx context.Context, g *group) error {
	return r.persist(ctx, "wait for group "+g.name+" to form", func(ctx context.Context) error {
		described, err := r.admin.DescribeGroups(ctx, g.name)
		if found := described[g.name]; err == nil && (found.State != "Stable" || len(found.Members) != r.members) {
			return kerr.CoordinatorLoadInProgress
		}
		return err
	})
}

// deleteAll runs after an interrupt too, so it takes no context.
func (r *run) deleteAll() error {
	for _, g := range r.readers {
		// A group that never formed cannot be deleted, and holds nothing.
		_ = r.persist(context.Background(), "delete "+g.name, func(ctx context.Context) error {
			_, err := r.admin.DeleteGroups(ctx, g.name)
			return err
		})
	}
	for names := range r.chunks(r.created) {
		if err := r.persist(context.Background(), "delete the topics "+r.prefix+"-*", func(ctx context.Context) error {
			answers, err := r.admin.DeleteTopics(ctx, names...)
			return cmp.Or(err, answers.Error())
		}); err != nil {
			return err
		}
	}
	return nil
}
