package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cmd/internal/program"
)

type cloning struct {
	mover
	topics    []string
	overwrite bool
}

func newGroupCloneCommand(c *connection) *cobra.Command {
	var clone cloning
	command := &cobra.Command{
		Use:   "clone GROUP TO",
		Short: "Give another group the offsets of this one",
		Long: `Copy a group's offsets, as they are at one moment, to another group. GROUP may go on
reading, and TO must have no members.`,
		Example: `  sluice group clone indexer indexer-v2
  sluice group clone indexer audit --topic logs --overwrite --dry-run`,
		Args: program.Arguments("GROUP", "TO"),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, groups []string) (report, error) {
			return clone.run(ctx, admin, groups[0], groups[1])
		}),
	}
	command.Flags().StringSliceVarP(&clone.topics, "topic", "t", nil, "only this `TOPIC` (repeatable)")
	command.Flags().BoolVar(&clone.overwrite, "overwrite", false, "replace offsets that TO has already")
	command.Flags().BoolVar(&clone.dryRun, "dry-run", false, "print what would change, and change nothing")
	return command
}

func (c *cloning) run(ctx context.Context, admin *kadm.Client, from, to string) (report, error) {
	if to == "" || to == from {
		return nil, program.Usagef("name another group to clone %q to", from)
	}
	theirs, err := fetchCommitted(ctx, admin, from)
	if err != nil {
		return nil, err
	}
	for _, topic := range c.topics {
		if len(theirs[topic]) == 0 {
			return nil, fmt.Errorf("group %q has no offset in topic %q", from, topic)
		}
	}
	ours, err := fetchCommitted(ctx, admin, to)
	if err != nil {
		return nil, err
	}
	var places []place
	var copies kadm.Offsets
	for _, offset := range theirs.Offsets().Sorted() {
		id := partitionID{offset.Topic, offset.Partition}
		if offset.At < 0 || len(c.topics) > 0 && !slices.Contains(c.topics, id.topic) {
			continue
		}
		if own := committedIn(ours, id); own >= 0 && own != offset.At && !c.overwrite {
			return nil, fmt.Errorf("group %q has offsets of its own in topic %q: give --overwrite to replace them", to, id.topic)
		}
		places = append(places, place{span{partitionID: id, end: offset.At}, offset.At})
		copies.Add(offset)
	}
	if len(places) == 0 {
		return nil, fmt.Errorf("group %q has committed to no topic: check its name", from)
	}
	current := func(place place) int64 { return committedIn(ours, place.partitionID) }
	// The copies have their epochs and metadata too.
	return c.move(places, current, func(kadm.Offsets) (verdict, error) { return commitOffsets(ctx, admin, to, copies) })
}
