package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
)

// A source counts as stopped if it has not grown for quietPeriod, nor while the archive caught up.
const quietPeriod, archivePoll = 2 * time.Second, 250 * time.Millisecond

// promoted is the result of a promotion.
type promoted struct {
	Topic   string         `json:"topic"`
	Offsets []copiedOffset `json:"group_offsets"`
}

type copiedOffset struct {
	Group     string `json:"group"`
	Partition int32  `json:"partition"`
	Source    int64  `json:"source_offset"`
	Offset    int64  `json:"offset"`
}

func (p promoted) tables() []*terminal.Table {
	tables := sentence("Topic %s is writable.", p.Topic)
	if len(p.Offsets) == 0 {
		return tables
	}
	table := terminal.NewTable("GROUP", "PARTITION", "AT-SOURCE", "HERE")
	for _, o := range p.Offsets {
		table.Row(o.Group, o.Partition, o.Source, o.Offset)
	}
	return append(tables, table)
}

type promotion struct {
	*connection
	force  bool
	admin  *kadm.Client
	source *source
	result promoted
}

func newTopicPromoteCommand(c *connection) *cobra.Command {
	p := &promotion{connection: c}
	command := &cobra.Command{
		Use:   "promote TOPIC",
		Short: "Make an archived topic writable, and take over its groups",
		Long: `Wait until an archived topic has every record of its source, copy the source's group offsets, and
make the topic writable at its next offset. Stop the source's producers and consumers first.

It refuses a source that is still being written. A group that is further on here stays where it is.
The topic becomes writable last, so after any failure the command can be run again.`,
		Example: `  sluice topic promote orders
  sluice topic promote orders --force`,
		Args: program.Arguments("TOPIC"),
		RunE: p.run,
	}
	command.Flags().BoolVar(&p.force, "force", false, "leave behind what is written to the source from now on, and pass over groups that have members here")
	c.addSourceFlags(command)
	return command
}

func (p *promotion) run(command *cobra.Command, topics []string) error {
	ctx := command.Context()
	client, err := p.dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	p.admin, p.result = kadm.NewClient(client), promoted{topics[0], []copiedOffset{}}
	settings, err := p.settings(ctx)
	switch {
	case err != nil:
		return err
	case settings[meta.ArchiveSourceSetting] != "":
		p.source = p.openSource(settings[meta.ArchiveSourceSetting], cmp.Or(settings[meta.ArchiveTopicSetting], topics[0]))
		defer p.source.close()
		if err := p.promote(command); err != nil {
			return err
		}
	case settings[meta.ArchiveTopicSetting] == "":
		return fmt.Errorf("topic %q is not an archive: see 'sluice topic archive'", topics[0])
	default:
		tell(command, "It has been promoted before, so nothing was changed.")
	}
	return p.print(command.OutOrStdout(), p.result)
}

func (p *promotion) settings(ctx context.Context) (map[string]string, error) {
	settings := map[string]string{}
	return settings, p.ask(ctx, func(ctx context.Context) error {
		answers, err := p.admin.DescribeTopicConfigs(ctx, p.result.Topic)
		for _, answer := range answers {
			err = cmp.Or(err, aTopic.refused(answer.Name, answer.Err, answer.ErrMessage))
			for _, setting := range answer.Configs {
				settings[setting.Key] = strings.TrimSpace(setting.MaybeValue())
			}
		}
		return err
	})
}

// The offsets are copied while nobody can write here. Afterwards, one that lies beyond a trailing
// transaction marker could no longer be told from one that skips a new record.
func (p *promotion) promote(command *cobra.Command) error {
	ctx := command.Context()
	goal, err := p.source.ends(ctx)
	if err != nil {
		return fmt.Errorf("%w; if it is gone for good, run 'sluice topic alter %s --unset %s'", err, p.result.Topic, meta.ArchiveSourceSetting)
	}
	ends, err := p.awaitArchive(command, goal)
	if err != nil {
		return err
	}
	groups, err := p.source.groups(ctx)
	if err != nil {
		return err
	}
	for _, group := range groups {
		err := p.ask(ctx, func(ctx context.Context) error { return p.copyGroup(ctx, group, ends) })
		if errors.Is(err, errHasMembers) && p.force {
			tell(command, "Group %q has members here, and keeps its own offsets.", group.Name)
		} else if err != nil {
			return fmt.Errorf("the topic is still read-only: %w", err)
		}
	}
	if err := p.checkQuiet(ctx, goal); err != nil {
		return err
	}
	return p.ask(ctx, func(ctx context.Context) error {
		answers, err := p.admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: meta.ArchiveSourceSetting}}, p.result.Topic)
		for _, answer := range answers {
			err = cmp.Or(err, aTopic.refused(answer.Name, answer.Err, answer.ErrMessage))
		}
		return err
	})
}

func (p *promotion) checkQuiet(ctx context.Context, goal []int64) error {
	if p.force {
		return nil
	}
	now, err := p.source.ends(ctx)
	if err == nil && !slices.Equal(now, goal) {
		return fmt.Errorf("topic %q is still being written at %s: stop its producers, or give --force", p.source.topic, p.source.brokers)
	}
	return err
}

// awaitArchive gives the archive's ends, once it has every record before the goal.
func (p *promotion) awaitArchive(command *cobra.Command, goal []int64) (ends []int64, err error) {
	var behind atomic.Int64
	err = withProgress(command, func(ctx context.Context) error {
		for began := time.Now(); ; {
			var left int64
			if ends, left, err = p.compare(ctx, goal); err != nil {
				return err
			}
			behind.Store(left)
			if err := p.checkQuiet(ctx, goal); err != nil || left == 0 && (p.force || time.Since(began) >= quietPeriod) {
				return err
			}
			if err := sleep(ctx, archivePoll); err != nil {
				return err
			}
		}
	}, func(context.Context) string {
		if behind.Load() == 0 {
			return "Checking that the source has stopped."
		}
		return fmt.Sprintf("Waiting for an archiver to copy %s.", terminal.Count(behind.Load(), "more offset"))
	})
	return ends, err
}

// compare gives the archive's ends, and how many offsets it lacks of partitions that have records left.
func (p *promotion) compare(ctx context.Context, goal []int64) (ends []int64, left int64, err error) {
	var spans []span
	err = p.ask(ctx, func(ctx context.Context) error {
		return kafkaclient.Persist(ctx, func() (err error) {
			spans, err = listSpans(ctx, p.admin, []string{p.result.Topic}, nil)
			return err
		})
	})
	ends = make([]int64, max(len(spans), len(goal)))
	for _, span := range spans {
		ends[span.number] = span.end
	}
	for at := 0; at < len(goal) && err == nil; at++ {
		// One partition that lacks records is reason enough to wait, so the rest are not probed.
		lacks := left > 0 || at >= len(spans)
		if !lacks {
			lacks, err = p.source.hasRecords(ctx, env.UpstreamPosition{Partition: int32(at), Offset: ends[at]}, goal[at])
		}
		switch {
		case ends[at] > goal[at] && !p.force:
			err = cmp.Or(p.checkQuiet(ctx, goal),
				fmt.Errorf("partition %d ends at offset %d at the source and at %d here: it has been truncated or created anew there", at, goal[at], ends[at]))
		case at >= len(spans):
			left += max(1, goal[at])
		case lacks:
			left += max(0, goal[at]-ends[at])
		}
	}
	return ends, left, err
}

var errHasMembers = errors.New("has members here: stop them, or give --force to leave its offsets as they are")

func (p *promotion) copyGroup(ctx context.Context, group env.UpstreamGroup, ends []int64) error {
	committed, err := fetchCommitted(ctx, p.admin, group.Name)
	if err != nil {
		return err
	}
	var changed kadm.Offsets
	var copied []copiedOffset
	for _, theirs := range group.Offsets {
		if int(theirs.Partition) >= len(ends) {
			continue
		}
		ours, wanted := committedIn(committed, partitionID{p.result.Topic, theirs.Partition}), min(theirs.Offset, ends[theirs.Partition])
		if wanted > ours {
			changed.AddOffset(p.result.Topic, theirs.Partition, wanted, -1)
		}
		copied = append(copied, copiedOffset{group.Name, theirs.Partition, theirs.Offset, max(ours, wanted)})
	}
	err = kafkaclient.Persist(ctx, func() error {
		if len(changed) == 0 {
			return nil
		}
		return p.admin.CommitAllOffsets(ctx, group.Name, changed)
	})
	if errors.Is(err, kerr.UnknownMemberID) {
		return fmt.Errorf("group %q %w", group.Name, errHasMembers)
	}
	if err == nil {
		p.result.Offsets = append(p.result.Offsets, copied...)
	}
	return aGroup.refused(group.Name, err, "")
}
