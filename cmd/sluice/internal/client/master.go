package client

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

type master struct {
	ID core.NodeID `json:"id"`
	// State is "active", "standby", "not-voting", "unknown" while none is active, or else why the node is not running.
	State          string `json:"state"`
	Voter          bool   `json:"voter"`
	ClusterAddress string `json:"cluster_address"`
}

type masters []master

func (o overview) masters() (all masters) {
	for _, node := range o.fields.Nodes {
		if !node.Voter && !hasRole(node, cluster.MasterRole) {
			continue
		}
		m := master{ID: node.ID, State: "standby", Voter: node.Voter, ClusterAddress: node.ClusterAddress}
		switch {
		case node.ID == o.fields.ActiveMaster:
			m.State = "active"
		case !isRunning(node):
			m.State = node.State
		case !node.Voter:
			m.State = "not-voting"
		case o.fields.ActiveMaster == 0:
			m.State = "unknown"
		}
		all = append(all, m)
	}
	return all
}

func (all masters) tables() []*terminal.Table {
	table := terminal.NewTable("ID", "STATE", "VOTER", "CLUSTER-ADDRESS")
	for _, m := range all {
		table.Row(m.ID, m.State, m.Voter, m.ClusterAddress)
	}
	return []*terminal.Table{table}
}

func newMasterCommand() *cobra.Command {
	var port adminPort
	command := &cobra.Command{
		Use:   "master",
		Short: "List, switch over and remove the masters of a cluster",
		Long: `List, switch over and remove the masters of a cluster. --admin may name any of its nodes.
To add one, start a node with the role master.`,
	}
	port.addFlags(command)
	show := func(command *cobra.Command, now overview, err error) error {
		if err != nil {
			return err
		}
		if now.fields.ActiveMaster == 0 {
			tell(command, "No master answers node %d just now.", now.fields.Node)
		}
		return port.print(command.OutOrStdout(), now.masters())
	}
	command.AddCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the masters, and show which is active",
		Example: "  sluice master list --admin 127.0.0.1:9644",
		Args:    program.Arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			now, err := port.overview(command.Context())
			return show(command, now, err)
		},
	}, &cobra.Command{
		Use:   "transfer [ID]",
		Short: "Make another master the active one",
		Long:  "Make that master the active one, or without an id any other that is running. Clients go on meanwhile.",
		Example: `  sluice master transfer
  sluice master transfer 3`,
		Args: program.Arguments("[ID]"),
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			var to core.NodeID
			if len(arguments) > 0 {
				if to, err = parseNode(arguments[0]); err != nil {
					return err
				}
			}
			now, err := submit[overview](command.Context(), &port, "/v1/masters/transfer", order{To: to})
			return show(command, now, err)
		},
	}, &cobra.Command{
		Use:   "remove ID",
		Short: "Take a node's vote away",
		Long: `Take a node out of the masters, and leave it its other roles. To replace a master, start the new
one first. 'sluice broker remove' takes a node out of the cluster altogether.`,
		Example: "  sluice master remove 3",
		Args:    program.Arguments("ID"),
		RunE: onNode(func(command *cobra.Command, id core.NodeID) error {
			now, err := submit[overview](command.Context(), &port, fmt.Sprintf("/v1/masters/%d/remove", id), order{})
			return show(command, now, err)
		}),
	})
	return command
}
