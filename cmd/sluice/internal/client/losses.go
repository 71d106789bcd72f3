package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/meta"
)

type ledger []verbatim[core.Loss]

func (l ledger) tables() []*terminal.Table {
	if len(l) == 0 {
		return []*terminal.Table{terminal.NewTable("No losses are recorded.")}
	}
	table := terminal.NewTable("ID", "TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "RECORDS-MAX", "CAUSE", "FROM", "TO", "STATE")
	for _, entry := range l {
		loss := entry.fields
		first, last := fmt.Sprint(loss.FirstOffset), fmt.Sprint(loss.LastOffset)
		if loss.LastOffset < loss.FirstOffset {
			first, last = "", ""
		}
		state := "new"
		if loss.Acknowledged {
			state = "acknowledged"
		}
		table.Row(loss.ID, loss.Topic, loss.Partition, first, last, loss.RecordsMax, loss.Cause, timestamp(loss.From), timestamp(loss.To), state)
	}
	legend := terminal.NewTable("CAUSE", "MEANING")
	for _, cause := range causes {
		if slices.ContainsFunc(l, func(entry verbatim[core.Loss]) bool { return entry.fields.Cause == string(cause.name) }) {
			legend.Row(cause.name, cause.meaning)
		}
	}
	return append([]*terminal.Table{table, legend}, l.resend()...)
}

// resend joins the new entries of each topic, since producers do not choose partitions by hand.
func (l ledger) resend() []*terminal.Table {
	var topics []string
	spans := map[string]core.Loss{}
	for _, entry := range l {
		loss := entry.fields
		if loss.Acknowledged || loss.Cause == string(meta.Rewound) {
			continue
		}
		span, seen := spans[loss.Topic]
		if !seen {
			topics = append(topics, loss.Topic)
		}
		if !seen || loss.From.Before(span.From) {
			span.From = loss.From
		}
		if loss.To.After(span.To) {
			span.To = loss.To
		}
		spans[loss.Topic] = span
	}
	if len(topics) == 0 {
		return nil
	}
	table := terminal.NewTable("SEND-AGAIN", "FROM", "TO")
	for _, topic := range topics {
		table.Row(topic, timestamp(spans[topic].From), timestamp(spans[topic].To))
	}
	return []*terminal.Table{table}
}

var causes = []struct {
	name    meta.Cause
	meaning string
}{
	{meta.UncleanStop, "the broker died while records could be acknowledged and not yet synced"},
	{meta.Damage, "records in a data directory were corrupt, unreadable or missing"},
	{meta.TierDamage, "an object in the tier was corrupt or missing, and no local copy was left"},
	{meta.Restored, "a restore skipped these offsets; only records that were not yet uploaded are lost"},
	{meta.FailedOver, "the partition reopened without its disk; only records that were not yet uploaded are lost"},
	{meta.Rewound, "a group partition reopened without its disk; later commits may be undone, and records read again"},
	{meta.Missed, "the source of an archived topic deleted these records before they were copied"},
}

func causesHelp() string {
	help := "Causes:"
	for _, cause := range causes {
		help += fmt.Sprintf("\n  %-16s%s", cause.name, cause.meaning)
	}
	return help
}

// timestamp is a time that --from and --to accept.
func timestamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format("2006-01-02T15:04:05.000Z")
}

func newLossesCommand() *cobra.Command {
	var port adminPort
	var onlyNew, acknowledge bool
	var ids []int64
	var through int64
	command := &cobra.Command{
		Use:   "losses [TOPIC...]",
		Short: "List and acknowledge what a crash or damage may have cost",
		Long: `List the loss ledger: every range of offsets that a crash, damage, a failover or a restore left
without readable records. RECORDS-MAX is the most records that the range can have held, and it may
have held none. To repair a loss, send again what was produced between FROM and TO.

Then acknowledge it: the entry stays, but 'sluice status' and the alerts no longer count it.
--acknowledge takes the entries that would be listed. It needs --through or --id, so that it
cannot take in one that came after you looked.

` + causesHelp(),
		Example: `  sluice losses --new
  sluice losses logs --json
  sluice losses --acknowledge --through 12
  sluice losses --acknowledge --id 3,4`,
		RunE: func(command *cobra.Command, topics []string) error {
			if acknowledge && len(ids) == 0 && through == 0 {
				return program.Usagef("--acknowledge needs --through ID or --id ID, as 'sluice losses' lists them")
			}
			losses := ledger{}
			if err := port.call(command.Context(), http.MethodGet, "/v1/losses", nil, &losses); err != nil {
				return err
			}
			if err := losses.checkIDs(ids, through); err != nil {
				return err
			}
			all := len(losses)
			losses = slices.DeleteFunc(losses, func(entry verbatim[core.Loss]) bool {
				l := entry.fields
				return len(topics) > 0 && !slices.Contains(topics, l.Topic) || onlyNew && !acknowledge && l.Acknowledged ||
					(len(ids) > 0 || through > 0) && l.ID > through && !slices.Contains(ids, l.ID)
			})
			var result report = append(ledger{}, losses...)
			switch {
			case acknowledge:
				done, err := port.acknowledge(command.Context(), losses)
				if result = done; err != nil {
					return err
				}
			case len(losses) == 0 && all > 0 && !port.asJSON:
				return terminal.Print(command.OutOrStdout(), terminal.NewTable("No such losses are recorded: 'sluice losses' lists all."))
			}
			return port.print(command.OutOrStdout(), result)
		},
	}
	port.addFlags(command)
	command.Flags().BoolVar(&onlyNew, "new", false, "only entries that nobody has acknowledged")
	command.Flags().Int64SliceVar(&ids, "id", nil, "only the entries with these `IDs`")
	command.Flags().Int64Var(&through, "through", 0, "only the entries up to this `ID`")
	command.Flags().BoolVar(&acknowledge, "acknowledge", false, "mark the entries as dealt with")
	return command
}

func (l ledger) checkIDs(ids []int64, through int64) error {
	if through != 0 {
		ids = append(slices.Clone(ids), through)
	}
	for _, id := range ids {
		if !slices.ContainsFunc(l, func(entry verbatim[core.Loss]) bool { return entry.fields.ID == id }) {
			return fmt.Errorf("the ledger has no entry %d: see 'sluice losses'", id)
		}
	}
	return nil
}

type acknowledgement cluster.Acknowledgement

func (a acknowledgement) tables() []*terminal.Table {
	table := terminal.NewTable()
	table.Row("Acknowledged now", a.Acknowledged)
	table.Row("Still new", a.Unacknowledged)
	return []*terminal.Table{table}
}

func (p *adminPort) acknowledge(ctx context.Context, entries ledger) (total acknowledgement, err error) {
	const idsMax = 2000
	if len(entries) == 0 {
		return total, errors.New("no entry has both such an id and such a topic, so none was acknowledged")
	}
	for part := range slices.Chunk(entries, idsMax) {
		var ids []int64
		for _, entry := range part {
			ids = append(ids, entry.fields.ID)
		}
		done, err := sendJSON[acknowledgement](ctx, p, http.MethodPost, "/v1/losses/acknowledge", map[string][]int64{"ids": ids})
		if err != nil {
			return total, err
		}
		total = acknowledgement{total.Acknowledged + done.Acknowledged, done.Unacknowledged}
	}
	return total, nil
}
