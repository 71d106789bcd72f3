package admin

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/internal/wait"
)

// byOwner runs body once for each broker, side by side, with the places in keys of its partitions.
func (s *Session) byOwner(t *env.Task, keys []meta.Key, body func(t *env.Task, broker meta.NodeID, places []int) error) error {
	owned := map[meta.NodeID][]int{}
	for i, key := range keys {
		owned[s.owner(key)] = append(owned[s.owner(key)], i)
	}
	failures := make([]error, len(owned))
	wait.Each(t, s.env.Tasks, slices.Sorted(maps.Keys(owned)), func(t *env.Task, i int, broker meta.NodeID) {
		failures[i] = body(t, broker, owned[broker])
	})
	return cmp.Or(failures...)
}

// inquireAll gives the answers of the brokers that are running, and the ids of those that gave none.
func (s *Session) inquireAll(t *env.Task, q inquiry.Question) (answers []inquiry.Answer, silent []meta.NodeID) {
	brokers := s.brokers()
	answers, failures := make([]inquiry.Answer, len(brokers)), make([]error, len(brokers))
	wait.Each(t, s.env.Tasks, brokers, func(t *env.Task, i int, broker meta.NodeID) { answers[i], failures[i] = s.deputy.Inquire(t, broker, q) })
	silent = []meta.NodeID{}
	for i, err := range failures {
		if err != nil {
			silent = append(silent, brokers[i])
		}
	}
	return answers, silent
}

func pick[T any](items []T, places []int) []T {
	picked := make([]T, len(places))
	for i, at := range places {
		picked[i] = items[at]
	}
	return picked
}

// scatter undoes pick, unless the answer has another length than the question.
func scatter[T any](into []T, places []int, picked []T) {
	if len(picked) == len(places) {
		for i, at := range places {
			into[at] = picked[i]
		}
	}
}
