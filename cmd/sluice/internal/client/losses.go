package client

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/meta"
)

// loss is an entry of the ledger.
type loss struct {
	Topic       string    `json:"topic"`
	Partition   int32     `json:"partition"`
	FirstOffset int64     `json:"first_offset"`
	LastOffset  int64     `json:"last_offset"`
	Cause       string    `json:"cause"`
	RecordsMax  int64     `json:"records_max"`
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
}

type ledger []verbatim[loss]

func (l ledger) tables() []*terminal.Table {
	if len(l) == 0 {
		return []*terminal.Table{terminal.NewTable("No losses are recorded.")}
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "RECORDS-MAX", "CAUSE", "FROM", "TO")
	for _, entry := range l {
		loss := entry.fields
		first, last := fmt.Sprint(loss.FirstOffset), fmt.Sprint(loss.LastOffset)
		if loss.LastOffset < loss.FirstOffset {
			first, last = "", ""
		}
		table.Row(loss.Topic, loss.Partition, first, last, loss.RecordsMax, loss.Cause, timestamp(loss.From), timestamp(loss.To))
	}
	legend := terminal.NewTable("CAUSE", "MEANING")
	for _, cause := range causes {
		if slices.ContainsFunc(l, func(entry verbatim[loss]) bool { return entry.fields.Cause == string(cause.name) }) {
			legend.Row(cause.name, cause.meaning)
		}
	}
	return []*terminal.Table{table, legend}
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
	command := &cobra.Command{
		Use:   "losses [TOPIC...]",
		Short: "List the records that a crash or damage may have cost",
		Long: `List the loss ledger: every range of offsets that a crash, damage, a failover or a restore left
without readable records. RECORDS-MAX is the most records that the range can have held, and it may
have held none. To repair a loss, send again what was produced between FROM and TO.

` + causesHelp(),
		Example: `  sluice losses
  sluice losses logs --admin 127.0.0.1:9644 --json`,
		RunE: func(command *cobra.Command, topics []string) error {
			losses := ledger{}
			if err := port.call(command.Context(), http.MethodGet, "/v1/losses", nil, &losses); err != nil {
				return err
			}
			losses = slices.DeleteFunc(losses, func(l verbatim[loss]) bool { return len(topics) > 0 && !slices.Contains(topics, l.fields.Topic) })
			return port.print(command.OutOrStdout(), append(ledger{}, losses...))
		},
	}
	port.addFlags(command)
	return command
}
