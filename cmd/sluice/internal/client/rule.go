package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/units"
)

func newRuleCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "rule",
		Short: "Limit how fast clients read and write",
		Long: `Limit how fast clients read and write. A rule holds on every broker from the moment it is set.

Each limit comes from the most specific rule that applies and sets it: one that names a group comes
first, then a principal, a client id, a topic, and last one that names nothing.`,
		Example: `  sluice rule set backfill --group indexer --read-rate 10MiB
  sluice rule list`,
	}
	port.addFlags(command)
	command.AddCommand(newRuleSetCommand(&port), &cobra.Command{
		Use:     "list",
		Short:   "List the rules",
		Example: "  sluice rule list",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			var all flowRules
			if err := port.call(command.Context(), http.MethodGet, "/v1/rules", nil, &all); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), all)
		},
	}, &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a rule",
		Example: "  sluice rule delete backfill",
		Args:    oneName("NAME"),
		RunE: func(command *cobra.Command, names []string) error {
			if err := port.call(command.Context(), http.MethodDelete, "/v1/rules/"+segment(names[0]), nil, new(struct{})); err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), changes{{names[0], "deleted"}})
		},
	})
	return command
}

func newRuleSetCommand(port *adminPort) *cobra.Command {
	var rule cluster.Rule
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Add a rule, or replace the one of that name",
		Long: `Add a rule, or replace the one of that name. It applies where all of --group, --principal,
--client-id and --topic that are given match. With none of them it is a default for each client.

The clients that a rule matches share its rates, across all brokers. A fetch names no group, so
groups with the same principal, client id and host cannot be told apart.`,
		Example: `  sluice rule set backfill --group indexer --read-rate 10MiB
  sluice rule set daytime --read-rate 50MiB --above-lag 1000000 --during 08:00-20:00 --zone Europe/Berlin
  sluice rule set idle --backoff 3=500ms --backoff 20=2s --view-pause 200ms
  sluice rule set shipper --client-id fluentd --write-rate 5MiB --each`,
		Args: oneName("NAME"),
		RunE: func(command *cobra.Command, names []string) error {
			rule.Name = names[0]
			if err := rule.Check(); err != nil {
				return program.Usagef("%v", err)
			}
			set, err := sendJSON[verbatim[cluster.Rule]](command.Context(), port, http.MethodPut, "/v1/rules/"+rule.Name, rule)
			if err != nil {
				return err
			}
			return port.print(command.OutOrStdout(), flowRules{set})
		},
	}
	addRuleFlags(command.Flags(), &rule)
	return command
}

func sendJSON[Result, Body any](ctx context.Context, port *adminPort, method, path string, body Body) (result Result, err error) {
	encoded, err := json.Marshal(body)
	if err == nil {
		err = port.call(ctx, method, path, encoded, &result)
	}
	return result, err
}

type flowRules []verbatim[cluster.Rule]

func (all flowRules) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "APPLIES-TO", "WHEN", "LIMITS")
	for _, rule := range all {
		table.Row(rule.fields.Name, ruleScope(rule.fields), ruleTimes(rule.fields), strings.Join(ruleLimits(rule.fields), ", "))
	}
	return []*terminal.Table{table}
}

func ruleScope(rule cluster.Rule) string {
	var parts []string
	for _, part := range [][2]string{{"group", rule.Group}, {"principal", rule.Principal}, {"client-id", rule.ClientID}, {"topic", rule.Topic}} {
		if part[1] != "" {
			parts = append(parts, part[0]+"="+part[1])
		}
	}
	return cmp.Or(strings.Join(parts, " "), "(default)")
}

func ruleTimes(rule cluster.Rule) string {
	if len(rule.During) == 0 {
		return "always"
	}
	var windows []string
	for _, window := range rule.During {
		windows = append(windows, window.String())
	}
	return strings.Join(windows, ",") + " " + cmp.Or(rule.Zone, "UTC")
}

func ruleLimits(rule cluster.Rule) (limits []string) {
	add := func(format string, arguments ...any) { limits = append(limits, fmt.Sprintf(format, arguments...)) }
	pause := func(millis int64) time.Duration { return time.Duration(millis) * time.Millisecond }
	rate := func(bytes int64) string {
		switch {
		case bytes == cluster.Unlimited:
			return unlimitedRate
		case bytes == 0:
			return "nothing"
		case rule.PerClient():
			return units.Bytes(bytes).Rounded() + "/s each"
		}
		return units.Bytes(bytes).Rounded() + "/s"
	}
	if rule.AboveLag > 0 && rule.ReadRate != nil {
		add("read %s above lag %d", rate(*rule.ReadRate), rule.AboveLag)
	} else if rule.ReadRate != nil {
		add("read %s", rate(*rule.ReadRate))
	}
	if rule.WriteRate != nil {
		add("write %s", rate(*rule.WriteRate))
	}
	if rule.PauseMillis != nil {
		add("pause %s", pause(*rule.PauseMillis))
	}
	if rule.ViewPauseMillis != nil {
		add("view pause %s", pause(*rule.ViewPauseMillis))
	}
	for _, step := range rule.Backoff {
		add("back off %s after %d empty", pause(step.PauseMillis), step.Empty)
	}
	if rule.ColdLagBytes != nil {
		add("cold lag %s", units.Bytes(*rule.ColdLagBytes).Rounded())
	}
	return limits
}
