package client

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

// overview is the cluster as the node at --admin knows it.
type overview struct{ verbatim[cluster.Overview] }

func (p *adminPort) overview(ctx context.Context) (o overview, err error) {
	err = p.call(ctx, http.MethodGet, "/v1/cluster", nil, &o)
	return o, err
}

// order is the body of a change to the cluster.
type order struct {
	State     string      `json:"state,omitempty"`
	Directory string      `json:"directory,omitempty"`
	DryRun    bool        `json:"dry_run,omitempty"`
	Force     bool        `json:"force,omitempty"`
	To        core.NodeID `json:"to,omitempty"`
}

func submit[T any](ctx context.Context, p *adminPort, path string, o order) (T, error) {
	return sendJSON[T](ctx, p, http.MethodPost, path, o)
}

func brokerPath(id core.NodeID, action string) string {
	return fmt.Sprintf("/v1/brokers/%d/%s", id, action)
}

func parseNode(text string) (core.NodeID, error) {
	id, err := strconv.ParseInt(text, 10, 32)
	if err != nil || id < 1 {
		return 0, program.Usagef("%q is not a node's id: see 'sluice broker list'", text)
	}
	return core.NodeID(id), nil
}

// onNode is the body of a command whose first argument is a node's id.
func onNode(work func(*cobra.Command, core.NodeID) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		id, err := parseNode(arguments[0])
		if err != nil {
			return err
		}
		return work(command, id)
	}
}

// node is the zero value if there is no such node.
func (o overview) node(id core.NodeID) cluster.NodeStatus {
	if at := slices.IndexFunc(o.fields.Nodes, func(node cluster.NodeStatus) bool { return node.ID == id }); at >= 0 {
		return o.fields.Nodes[at]
	}
	return cluster.NodeStatus{}
}

func isRunning(node cluster.NodeStatus) bool {
	return !slices.Contains([]string{"offline", "lost", "removed"}, node.State)
}

// withRole lists the nodes that have a role, and have not been removed.
func (o overview) withRole(role cluster.Roles) []cluster.NodeStatus {
	return slices.DeleteFunc(slices.Clone(o.fields.Nodes), func(node cluster.NodeStatus) bool {
		return !hasRole(node, role)
	})
}

func hasRole(node cluster.NodeStatus, role cluster.Roles) bool {
	return slices.Contains(node.Roles, role.String()) && node.State != "removed"
}

func (o overview) summary() *terminal.Table {
	summary := terminal.NewTable()
	summary.Row("Cluster", o.fields.Cluster)
	if o.fields.ActiveMaster == 0 {
		summary.Row("Active master", fmt.Sprintf("none answers node %d, so the rest may be out of date", o.fields.Node))
	} else {
		summary.Row("Active master", o.fields.ActiveMaster)
	}
	if len(o.fields.Settings) > 0 {
		summary.Row("Settings", settingsText(o.fields.Settings))
	}
	if o.fields.Unserved > 0 {
		summary.Row("Unserved", terminal.Count(o.fields.Unserved, "partition"))
	}
	if o.fields.Moving > 0 {
		summary.Row("Moving", terminal.Count(o.fields.Moving, "partition"))
	}
	return summary
}

func (o overview) tables() []*terminal.Table {
	nodes := terminal.NewTable("ID", "ROLES", "STATE", "ADDRESS", "PARTITIONS", "GROUP-PARTITIONS", "SETTINGS")
	directories := terminal.NewTable("ID", "DIRECTORY", "STATE", "PARTITIONS", "LOAD")
	for _, node := range o.fields.Nodes {
		nodes.Row(node.ID, strings.Join(node.Roles, ","), node.State, node.Address, node.Partitions, node.GroupPartitions, settingsText(node.Settings))
		for _, d := range node.Directories {
			if !isRunning(node) {
				d.State, d.BytesPerSecond = node.State, 0 // The master has only what it last heard.
			}
			directories.Row(node.ID, d.Name, d.State, d.Partitions, rounded(d.BytesPerSecond)+"/s")
		}
	}
	return []*terminal.Table{o.summary(), nodes, directories}
}

func settingsText(settings map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		pairs = append(pairs, name+"="+settings[name])
	}
	return strings.Join(pairs, " ")
}

// awaitMoves asks until left has nothing more to say, and meanwhile tells what it does say.
func (p *adminPort) awaitMoves(command *cobra.Command, left func(overview) (string, error)) (last overview, err error) {
	err = withProgress(command, func(ctx context.Context) (err error) {
		for ; err == nil; err = sleep(ctx, drainPoll) {
			if last, err = p.overview(ctx); err != nil {
				break
			}
			if rest, err := left(last); rest == "" || err != nil {
				return err
			}
		}
		return fmt.Errorf("%w; the cluster goes on with the moves: see 'sluice broker list'", err)
	}, func(ctx context.Context) string {
		now, err := p.overview(ctx)
		if err != nil || now.fields.ActiveMaster == 0 {
			return "Waiting for a master."
		}
		rest, _ := left(now) // The work reports that.
		return strings.TrimSpace("Waiting. " + rest)
	})
	return last, err
}
