package client

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// trimmed is a partition's start before and after.
type trimmed struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

type trimmedList []trimmed

func (l trimmedList) tables() []*terminal.Table {
	table := terminal.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, t := range l {
		table.Row(t.Topic, t.Partition, t.From, t.To)
	}
	return []*terminal.Table{table}
}

type trim struct {
	before position
	only   []int32
	dryRun bool
}

func newTopicTrimCommand(c *connection) *cobra.Command {
	var t trim
	command := &cobra.Command{
		Use:   "trim TOPIC --before POSITION",
		Short: "Delete a topic's oldest records",
		Long:  "Delete the records before a position, for good, and print how each partition's start moved.\n\n" + positionHelp,
		Example: `  sluice topic trim logs --before 7d --dry-run
  sluice topic trim logs --before 1500 --partition 0
  sluice topic trim logs --before end`,
		Args: program.Arguments("TOPIC"),
		RunE: c.operate(t.run),
	}
	command.Flags().Var(&t.before, "before", "the first record to keep")
	command.Flags().Int32SliceVarP(&t.only, "partition", "p", nil, "only partition `N` (repeatable)")
	command.Flags().BoolVar(&t.dryRun, "dry-run", false, "print what would change, and change nothing")
	cobra.CheckErr(command.MarkFlagRequired("before"))
	return command
}

// run reports the partitions that the broker has trimmed, and fails for the others.
func (t *trim) run(ctx context.Context, client *kgo.Client, topics []string) (report, error) {
	places, err := t.before.resolve(ctx, client, topics, t.only)
	if err != nil {
		return nil, err
	}
	var offsets kadm.Offsets
	for _, place := range places {
		if place.offset > place.end {
			return nil, fmt.Errorf("%s ends at offset %d, before %d, so nothing was changed: write end, or choose a --partition",
				place.partitionID, place.end, place.offset)
		}
		offsets.AddOffset(place.topic, place.number, place.offset, -1)
	}
	var answers kadm.DeleteRecordsResponses
	if !t.dryRun {
		if answers, err = kadm.NewClient(client).DeleteRecords(ctx, offsets); err != nil {
			return nil, kafkaclient.Explain(err, "")
		}
	}
	var done trimmedList
	for _, place := range places {
		switch answer, answered := answers.Lookup(place.topic, place.number); {
		case !answered && !t.dryRun:
			err = fmt.Errorf("the broker's answer leaves out %s", place.partitionID)
		case answer.Err != nil:
			err = fmt.Errorf("%s: %w", place.partitionID, kafkaclient.Explain(answer.Err, ""))
		default:
			done = append(done, trimmed{place.topic, place.number, place.start, place.offset})
		}
	}
	if len(done) == 0 {
		return nil, err
	}
	return done, err
}
