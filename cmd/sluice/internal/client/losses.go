package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

const defaultAdmin = "127.0.0.1:9644"

// loss is an entry of the ledger. It keeps the broker's own JSON, so that --json also shows
// fields that a newer broker has added.
type loss struct {
	lossFields
	original json.RawMessage
}

type lossFields struct {
	Topic       string    `json:"topic"`
	Partition   int32     `json:"partition"`
	FirstOffset int64     `json:"first_offset"`
	LastOffset  int64     `json:"last_offset"`
	Cause       string    `json:"cause"`
	RecordsMax  int64     `json:"records_max"`
	From        time.Time `json:"from"`
	To          time.Time `json:"to"`
}

func (l *loss) UnmarshalJSON(data []byte) error {
	l.original = slices.Clone(data)
	return json.Unmarshal(data, &l.lossFields)
}

func (l loss) MarshalJSON() ([]byte, error) { return l.original, nil }

type ledger []loss

func (l ledger) tables() []*terminal.Table {
	if len(l) == 0 {
		return []*terminal.Table{terminal.NewTable("No losses are recorded.")}
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "RECORDS-MAX", "CAUSE", "FROM", "TO")
	for _, loss := range l {
		table.Row(loss.Topic, loss.Partition, loss.FirstOffset, loss.LastOffset, loss.RecordsMax, loss.Cause,
			timestamp(loss.From), timestamp(loss.To))
	}
	return []*terminal.Table{table}
}

// timestamp is a time that --from and --to accept.
func timestamp(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format("2006-01-02T15:04:05.000Z")
}

func newLossesCommand() *cobra.Command {
	var c common
	var address string
	command := &cobra.Command{
		Use:   "losses [TOPIC...]",
		Short: "List the records that a crash or damage may have cost",
		Long: `List the loss ledger: every range of offsets that an unclean stop or damage left without
readable records. RECORDS-MAX is the most records that the range can have held, and it may
have held none. To repair a loss, send again what was produced between FROM and TO.`,
		Example: `  sluice losses
  sluice losses logs --admin 127.0.0.1:9644 --json`,
		RunE: func(command *cobra.Command, topics []string) error {
			ctx, cancel := context.WithTimeout(command.Context(), c.timeout.Duration)
			defer cancel()
			losses, err := fetchLedger(ctx, address)
			if err != nil {
				return err
			}
			losses = slices.DeleteFunc(losses, func(l loss) bool { return len(topics) > 0 && !slices.Contains(topics, l.Topic) })
			return c.print(command.OutOrStdout(), losses)
		},
	}
	c.addFlags(command)
	command.Flags().StringVar(&address, "admin", defaultAdmin, "`HOST:PORT` or URL of the broker's admin port")
	return command
}

func fetchLedger(ctx context.Context, address string) (ledger, error) {
	url := strings.TrimSuffix(address, "/") + "/v1/losses"
	if !strings.Contains(address, "://") {
		url = "http://" + url
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, program.Usagef("--admin %q is not an address: write HOST:PORT", address)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no admin port answers at %s (%w): start one with 'sluice serve', or check --admin",
			address, kafkaclient.Cause(err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return nil, fmt.Errorf("%s answered %s: %s", url, response.Status, strings.TrimSpace(string(message)))
	}
	losses := ledger{}
	if err := json.NewDecoder(response.Body).Decode(&losses); err != nil {
		return nil, fmt.Errorf("%s did not answer with a loss ledger (%w): check --admin", url, kafkaclient.Cause(err))
	}
	return append(ledger{}, losses...), nil
}
