package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/units"
)

func newTierStatusCommand() *cobra.Command {
	var port brokerPort
	command := &cobra.Command{
		Use:   "status",
		Short: "Show where each topic's records are",
		Long: `Show the tier, what holds up its uploads if anything does, and for each topic:

  LOCAL          what the data directories keep, as it came
  STORED         what the tier keeps, compressed
  RATIO          how many times smaller that is than it came
  BACKLOG        what is due for upload
  NOT-UPLOADED   the age of the oldest record that the tier lacks
  PUTS, GETS     requests for the topic's own objects, since the broker started

Slow topics share objects, whose requests count only in the total. In a cluster the brokers are
added up. With --broker, all but STORED and RATIO is that of one.`,
		Example: `  sluice tier status
  sluice tier status --broker 2 --json`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var status tierStatus
			if err := port.call(command.Context(), http.MethodGet, port.at("/v1/tier"), nil, &status); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), status)
		},
	}
	port.addFlags(command, "`ID` of one broker (default: all, added up)")
	return command
}

type tierStatus struct{ verbatim[core.TierStatus] }

func (p *adminPort) tierStatus(ctx context.Context) (status tierStatus, err error) {
	err = p.call(ctx, http.MethodGet, "/v1/tier", nil, &status)
	return status, err
}

func rounded(bytes int64) string { return units.Bytes(bytes).Rounded() }

func (s tierStatus) title() string {
	if s.fields.Remote {
		return s.fields.Name
	}
	return s.fields.Name + " (the default tier, which is no second copy)"
}

func (s tierStatus) backlog() string {
	var bytes int64
	for _, topic := range s.fields.Topics {
		bytes += topic.UploadBacklogBytes
	}
	text := rounded(bytes) + " to upload"
	if s.fields.MovingBytes > 0 {
		text += ", and " + rounded(s.fields.MovingBytes) + " to move from the default tier"
	}
	return text
}

func (s tierStatus) tables() []*terminal.Table {
	summary, r := terminal.NewTable(), s.fields.Requests
	summary.Row("Tier", s.title())
	if s.fields.Problem != "" {
		summary.Row("Problem", s.fields.Problem)
		summary.Row("Note", "STORED leaves out the shared objects that cannot be read now")
	}
	summary.Row("Backlog", s.backlog())
	summary.Row("Requests", fmt.Sprintf("%s, %s, %s, %s; %d failed", terminal.Count(r.Puts, "put"), terminal.Count(r.Gets, "get"),
		terminal.Count(r.Deletes, "delete"), terminal.Count(r.Lists, "list"), r.Failures))
	topics := terminal.NewTable("TOPIC", "LOCAL", "STORED", "RATIO", "BACKLOG", "NOT-UPLOADED", "PUTS", "GETS")
	for _, t := range slices.SortedFunc(slices.Values(s.fields.Topics), func(a, b core.TopicTier) int { return cmp.Compare(a.Topic, b.Topic) }) {
		var ratio, age string
		if t.CompressionRatio > 0 {
			ratio = fmt.Sprintf("%.1f", t.CompressionRatio)
		}
		if t.UploadLagSeconds > 0 {
			age = time.Duration(t.UploadLagSeconds * float64(time.Second)).Round(time.Second).String()
		}
		topics.Row(t.Topic, rounded(t.LocalBytes), rounded(t.StoredBytes), ratio, rounded(t.UploadBacklogBytes), age, t.Requests.Puts, t.Requests.Gets)
	}
	return []*terminal.Table{summary, topics}
}

func (p *adminPort) uploadProgress(ctx context.Context) string {
	return p.tierProgress(ctx, tierStatus.backlog)
}

func (p *adminPort) readProgress(ctx context.Context) string {
	return p.tierProgress(ctx, func(s tierStatus) string {
		return terminal.Count(s.fields.Requests.Gets, "get") + " since the broker started"
	})
}

func (p *adminPort) tierProgress(ctx context.Context, figure func(tierStatus) string) string {
	switch status, err := p.tierStatus(ctx); {
	case err != nil:
		return "Waiting: " + err.Error()
	case status.fields.Problem != "":
		return fmt.Sprintf("Waiting: %s. Problem: %s", figure(status), status.fields.Problem)
	default:
		return "Waiting: " + figure(status) + "."
	}
}
