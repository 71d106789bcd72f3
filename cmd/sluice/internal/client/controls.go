package client

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// controls is the answer to every question and change below.
type controls struct{ verbatim[cluster.Controls] }

func (c controls) tables() []*terminal.Table {
	state := map[bool]string{false: "open", true: "closed"}
	gates, bars := terminal.NewTable("TOPIC", "PUBLISHING", "SUBSCRIBING", "GROUPS"), terminal.NewTable("BARRED-GROUP", "FROM")
	for _, gate := range c.fields.Gates {
		gates.Row(gate.Topic, state[gate.NoPublishing], state[gate.NoSubscribing], cmp.Or(strings.Join(gate.Groups, ","), "(all)"))
	}
	for _, bar := range c.fields.Bars {
		bars.Row(bar.Group, cmp.Or(bar.Topic, "(all topics)"))
	}
	if len(c.fields.Members) == 0 {
		return []*terminal.Table{gates, bars}
	}
	members := terminal.NewTable("GROUP", "PRINCIPAL", "CLIENT-ID", "HOST")
	for _, member := range c.fields.Members {
		members.Row(member.Group, member.Principal, member.ID, member.Host)
	}
	return []*terminal.Table{gates, bars, members}
}

// oneName is for an argument that goes into a route's path, which an empty one would change.
func oneName(what string) cobra.PositionalArgs {
	return cobra.MatchAll(program.Arguments(what), func(_ *cobra.Command, names []string) error {
		if names[0] == "" {
			return program.Usagef("%s is empty: give a name", what)
		}
		return nil
	})
}

// onControls completes a command that asks the admin port one thing, and prints the controls.
func onControls(command *cobra.Command, ask func(command *cobra.Command, port *adminPort, arguments []string) (controls, error)) *cobra.Command {
	var port adminPort
	port.addFlags(command)
	command.RunE = func(command *cobra.Command, arguments []string) error {
		now, err := ask(command, &port, arguments)
		if err != nil {
			return err
		}
		return port.print(command.OutOrStdout(), now)
	}
	return command
}

func newControlsCommand(parent string) *cobra.Command {
	return onControls(&cobra.Command{
		Use:     "controls",
		Short:   "List the topics that are closed or restricted, and the groups that are barred",
		Example: "  sluice " + parent + " controls",
		Args:    program.Arguments(),
	}, func(command *cobra.Command, port *adminPort, _ []string) (now controls, err error) {
		err = port.call(command.Context(), http.MethodGet, "/v1/controls", nil, &now)
		return now, err
	})
}

func topicControlCommands() []*cobra.Command {
	return []*cobra.Command{newGateCommand("close", "Close", true), newGateCommand("open", "Open", false), newTopicAllowCommand(), newControlsCommand("topic")}
}

func changeGate(command *cobra.Command, port *adminPort, topic string, change cluster.GateChange) (controls, error) {
	return sendJSON[controls](command.Context(), port, http.MethodPost, "/v1/topics/"+segment(topic)+"/gate", change)
}

func newGateCommand(verb, title string, closed bool) *cobra.Command {
	var publishing, subscribing bool
	command := onControls(&cobra.Command{
		Use:     verb + " TOPIC",
		Short:   title + " a topic to publishing, subscribing or both",
		Example: "  sluice topic " + verb + " logs\n  sluice topic " + verb + " logs --publishing",
		Args:    oneName("TOPIC"),
	}, func(command *cobra.Command, port *adminPort, topics []string) (controls, error) {
		var change cluster.GateChange
		if publishing || !subscribing {
			change.NoPublishing = &closed
		}
		if subscribing || !publishing {
			change.NoSubscribing = &closed
		}
		return changeGate(command, port, topics[0], change)
	})
	command.Flags().BoolVar(&publishing, "publishing", false, "only to producers")
	command.Flags().BoolVar(&subscribing, "subscribing", false, "only to consumers")
	return command
}

func newTopicAllowCommand() *cobra.Command {
	var all bool
	groups := []string{}
	command := onControls(&cobra.Command{
		Use:   "allow TOPIC --group GROUP...",
		Short: "Let only some groups read a topic",
		Long:  "Let only these groups read a topic, in place of any that were listed before. Readers in no group are refused too.",
		Example: `  sluice topic allow payments --group billing --group audit
  sluice topic allow payments --all`,
		Args: oneName("TOPIC"),
	}, func(command *cobra.Command, port *adminPort, topics []string) (controls, error) {
		if all == (len(groups) > 0) {
			return controls{}, program.Usagef("give either the groups that may read with --group, or --all")
		}
		return changeGate(command, port, topics[0], cluster.GateChange{Groups: &groups})
	})
	command.Flags().StringArrayVarP(&groups, "group", "g", groups, "a `GROUP` that may read (repeatable)")
	command.Flags().BoolVar(&all, "all", false, "drop the list, and let everybody read")
	return command
}

func groupControlCommands() []*cobra.Command {
	return []*cobra.Command{newBarCommand("bar", "Keep a group from a topic or from all, even if it is reading"),
		newBarCommand("unbar", "Lift a group's bar from a topic, or all its bars"), newControlsCommand("group")}
}

func newBarCommand(verb, summary string) *cobra.Command {
	var body struct {
		Topic string `json:"topic"`
	}
	command := onControls(&cobra.Command{
		Use:     verb + " GROUP",
		Short:   summary,
		Example: "  sluice group " + verb + " indexer --topic logs",
		Args:    oneName("GROUP"),
	}, func(command *cobra.Command, port *adminPort, groups []string) (controls, error) {
		return sendJSON[controls](command.Context(), port, http.MethodPost, "/v1/groups/"+segment(groups[0])+"/"+verb, body)
	})
	command.Flags().FuncP("topic", "t", "only this `TOPIC` or view", func(topic string) error {
		if topic == "" || body.Topic != "" {
			return errors.New("name one topic, or leave the flag out for all")
		}
		body.Topic = topic
		return nil
	})
	return command
}
