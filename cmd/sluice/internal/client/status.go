package client

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/health"
)

// The exit statuses of a verdict.
const (
	warningStatus  program.Status = 3
	criticalStatus program.Status = 4
)

func newStatusCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "status",
		Short: "Say what is wrong, what is at risk, and what to do next",
		Long: `Judge the whole cluster, through any of its nodes. Each finding says what it puts at risk, and
gives the commands that come next.

Exit status:
  0  all is well, though there may be notices
  1  the node could not be asked, so nothing is known
  3  a warning: clients are served, but something needs a person
  4  critical: some clients are being refused`,
		Example: `  sluice status
  sluice status --admin broker2:9644 --json`,
		Args: program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var verdict verbatim[health.Status]
			err := port.call(command.Context(), http.MethodGet, "/v1/status", nil, &verdict)
			switch {
			case err != nil:
			case port.asJSON:
				err = terminal.PrintJSON(command.OutOrStdout(), verdict)
			default:
				err = printStatus(command, verdict.fields)
			}
			switch {
			case err != nil || verdict.fields.Health == health.OK:
				return err
			case verdict.fields.Health == health.Warning:
				return warningStatus
			}
			return criticalStatus
		},
	}
	port.addFlags(command)
	return command
}

func printStatus(command *cobra.Command, s health.Status) error {
	summary, out := terminal.NewTable(), command.OutOrStdout()
	summary.Row("Health", s.Health)
	master := "none answers"
	if s.ActiveMaster != 0 {
		master = fmt.Sprint("node ", s.ActiveMaster)
	}
	summary.Row("Cluster", s.Cluster)
	summary.Row("Active master", master)
	summary.Row("Brokers", fmt.Sprintf("%d of %d running", s.BrokersServing, s.Brokers))
	partitions := fmt.Sprintf("%d in %s", s.Partitions, terminal.Count(s.Topics, "topic"))
	if s.Unserved > 0 {
		partitions += fmt.Sprintf("; %d not served", s.Unserved)
	}
	summary.Row("Partitions", partitions)
	exposed, backlog := "nothing", "nothing"
	if risk := s.AtRisk; risk.ExposedRecords > 0 {
		exposed = fmt.Sprintf("%s (%s), which a power cut would cost", terminal.Count(risk.ExposedRecords, "record"), rounded(risk.ExposedBytes))
	}
	if risk := s.AtRisk; risk.UploadBacklogBytes > 0 {
		age := time.Duration(risk.UploadLagSeconds * float64(time.Second)).Round(time.Second)
		backlog = fmt.Sprintf("%s from the last %s, which losing the disks would cost", rounded(risk.UploadBacklogBytes), age)
	}
	if summary.Row("Not synced", exposed); s.RemoteTier {
		summary.Row("Not uploaded", backlog)
	}
	if s.Unserved > 0 {
		summary.Row(" ", "(of the partitions that are served)")
	}
	if err := terminal.Print(out, summary); err != nil {
		return err
	}
	var text strings.Builder
	for _, finding := range s.Findings {
		fmt.Fprintf(&text, "\n%s: %s\n  %s\n", strings.ToUpper(terminal.Escape(string(finding.Severity))), terminal.Escape(finding.Problem), terminal.Escape(finding.Risk))
		for _, next := range finding.Next {
			if next.Command == "" {
				fmt.Fprintf(&text, "  - %s\n", terminal.Escape(next.Why))
			} else {
				fmt.Fprintf(&text, "  - %s:\n      %s\n", terminal.Escape(next.Why), terminal.Escape(withOwnFlags(command, next.Command)))
			}
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

// withOwnFlags has a suggested command reach the cluster as this one has, so that it can be pasted.
// No flag holds a secret: those are read from files.
func withOwnFlags(command *cobra.Command, line string) string {
	words := strings.Fields(line)
	if len(words) < 2 || words[0] != "sluice" || words[1] == "serve" || strings.HasPrefix(line, "sluice tier restore ") ||
		strings.HasPrefix(line, "sluice directory add ") {
		return line
	}
	suggested, _, err := command.Root().Find(words[1:])
	if err != nil {
		return line
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if suggested.Flag(flag.Name) != nil && !strings.Contains(line, " --"+flag.Name+" ") {
			line += " " + flagText(flag)
		}
	})
	return line
}

func flagText(flag *pflag.Flag) string {
	if flag.NoOptDefVal == flag.Value.String() {
		return "--" + flag.Name
	}
	return "--" + flag.Name + " " + health.Word(flag.Value.String())
}
