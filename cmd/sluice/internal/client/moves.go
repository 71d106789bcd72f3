package client

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// move is a partition's start, or a group's place in it, before and after a command.
type move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      *int64 `json:"from"`
	To        int64  `json:"to"`
}

type moves []move

func (m moves) tables() []*terminal.Table {
	table := terminal.NewTable("TOPIC", "PARTITION", "FROM", "TO")
	for _, move := range m {
		table.Row(move.Topic, move.Partition, optional(move.From), move.To)
	}
	return []*terminal.Table{table}
}

// mover is what "topic trim" and "group reset" share: each moves one offset per partition.
type mover struct {
	to     position
	only   []int32
	dryRun bool
}

func (m *mover) addFlags(command *cobra.Command, name, usage string) {
	command.Flags().Var(&m.to, name, usage)
	command.Flags().Int32SliceVarP(&m.only, "partition", "p", nil, "only partition `N` (repeatable)")
	command.Flags().BoolVar(&m.dryRun, "dry-run", false, "print what would change, and change nothing")
	cobra.CheckErr(command.MarkFlagRequired(name))
}

// verdict says whether the broker answered for a partition, and with what error.
type verdict func(partitionID) (answered bool, err error)

// move submits the places as new offsets, and reports those that the broker took.
func (m *mover) move(places []place, current func(place) int64, submit func(kadm.Offsets) (verdict, error)) (report, error) {
	var offsets kadm.Offsets
	for _, place := range places {
		if place.offset > place.end {
			return nil, fmt.Errorf("%s ends at offset %d, before %d, so nothing was changed: write end, or choose a --partition",
				place.partitionID, place.end, place.offset)
		}
		offsets.AddOffset(place.topic, place.number, place.offset, -1)
	}
	judge := verdict(func(partitionID) (bool, error) { return true, nil })
	var err error
	if !m.dryRun {
		if judge, err = submit(offsets); err != nil {
			return nil, kafkaclient.Explain(err, "")
		}
	}
	var done moves
	for _, place := range places {
		switch answered, refusal := judge(place.partitionID); {
		case !answered:
			err = fmt.Errorf("the broker's answer leaves out %s", place.partitionID)
		case refusal != nil:
			err = fmt.Errorf("%s: %w", place.partitionID, kafkaclient.Explain(refusal, ""))
		default:
			done = append(done, move{place.topic, place.number, known(current(place)), place.offset})
		}
	}
	if len(done) == 0 {
		return nil, err
	}
	return done, err
}

// known turns Kafka's -1 for "none" into JSON's null.
func known(number int64) *int64 {
	if number < 0 {
		return nil
	}
	return &number
}

func optional(number *int64) string {
	if number == nil {
		return ""
	}
	return fmt.Sprint(*number)
}
