package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/inquiry"
)

type groupDescription struct {
	admin.Group
	All []admin.GroupPartition `json:"partitions"`
}

func (d groupDescription) tables() []*terminal.Table {
	summary := terminal.NewTable()
	summary.Row("Group", d.Name)
	if d.Frozen {
		d.State += ", frozen"
	}
	summary.Row("State", d.State)
	summary.Row("Protocol", d.Protocol)
	summary.Row("Assignor", d.Assignor)
	summary.Row("Coordinator", d.Coordinator)
	summary.Row("Members", d.MemberCount)
	if lag := lagCells(d.Lag); lag[1] != "" {
		summary.Row("Lag", fmt.Sprintf("%s, the oldest %s", lag[:2]...))
	} else {
		summary.Row("Lag", lag[0])
	}
	tables := []*terminal.Table{summary}
	if len(d.Members) > 0 {
		members := terminal.NewTable("MEMBER", "INSTANCE", "CLIENT", "PRINCIPAL", "HOST", "PARTITIONS")
		for _, m := range d.Members {
			members.Row(cmp.Or(m.ID, "(assigns its own)"), m.Instance, m.ClientID, m.Principal, m.Host, m.Partitions)
		}
		tables = append(tables, members)
	}
	partitions := terminal.NewTable("TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OLDEST", "IN", "CLIENT")
	for _, p := range d.All {
		lag, committed := lagCells(p.Lag), optional(p.Committed)
		if p.Expired {
			committed += " (expired)"
		}
		partitions.Row(p.Topic, p.Partition, committed, optional(p.End), lag[0], lag[1], lag[2], p.ClientID)
	}
	return append(append(tables, partitions), readerTables(d.Readers)...)
}

// lagCells gives the records, the age of the oldest, and where that is.
func lagCells(lag *admin.Lag) []any {
	if lag == nil {
		return []any{"", "", ""}
	}
	records, age := fmt.Sprint(lag.Records), ""
	if lag.Estimate {
		records = "~" + records
	}
	if lag.Unknown > 0 {
		records += "+"
	}
	if lag.Seconds != nil && lag.Records > 0 {
		age = time.Duration(min(*lag.Seconds, 1e9) * float64(time.Second)).Round(time.Second).String()
	}
	return []any{records, age, lag.Place}
}

func readerTables(readers []admin.Reader) []*terminal.Table {
	if len(readers) == 0 {
		return nil
	}
	table := terminal.NewTable("READER", "PRINCIPAL", "HOST", "TOPIC", "GROUPS", "PARTITIONS", "LAG", "LAST-FETCH", "HELD-BACK")
	for _, r := range readers {
		var held string
		if r.Held != nil {
			held = fmt.Sprintf("%s (%s)", r.Held.Reason, ago(r.Held.At))
			if r.Held.Rule != "" {
				held = fmt.Sprintf("rule %s: %s", r.Held.Rule, held)
			}
		}
		table.Row(r.ClientID, r.Principal, r.Host, r.Topic, strings.Join(r.Groups, ","), r.Partitions, lagCells(&r.Lag)[0], ago(r.LastSeen), held)
	}
	return []*terminal.Table{table}
}

func ago(moment time.Time) string {
	return max(0, time.Since(moment)).Round(time.Second).String() + " ago"
}

// segment escapes a name for a path, in which one of only dots would be a step.
func segment(name string) string { return strings.ReplaceAll(url.PathEscape(name), ".", "%2E") }

func newGroupDescribeCommand(c *connection) *cobra.Command {
	command := &cobra.Command{
		Use:   "describe GROUP",
		Short: "Show a group's members, offsets and lag, and what holds it back",
		Long: `Show a group's members and offsets; its lag in records, with the age of the oldest and whether that
is in memory, on disk or in the tier; and its readers, with the rule that last held each back.

It asks the admin port. With --brokers and no --admin it speaks only the Kafka protocol, in which lag
counts offsets, those in a gap or outside a view too.`,
		Example: `  sluice group describe indexer
  sluice group describe indexer --json | jq .lag.records`,
		Args: program.Arguments("GROUP"),
	}
	port := c.alsoAdmin(command)
	command.RunE = func(command *cobra.Command, groups []string) error {
		if onlyBrokersGiven(command) {
			return c.administer(func(ctx context.Context, client *kadm.Client, _ []string) (report, error) {
				described, err := describeByOffsets(ctx, client, groups[0])
				if err == nil && !c.asJSON {
					tell(command, "Lag counts offsets here. With --admin it counts records, and shows their age and what holds readers back.")
				}
				return described, err
			})(command, groups)
		}
		described, err := port.describeGroup(command.Context(), groups[0])
		if err == nil {
			err = c.print(command.OutOrStdout(), described)
		}
		if slices.ContainsFunc(described.Readers, func(r admin.Reader) bool { return len(r.Groups) > 1 }) {
			tell(command, "A reader with several groups comes under the rules and bars of them all. Give each group its own client id.")
		}
		if err == nil && described.Lag.Unknown > 0 {
			err = fmt.Errorf("the lag leaves out %s that no broker serves: see 'sluice broker list'", terminal.Count(described.Lag.Unknown, "partition"))
		}
		return err
	}
	return command
}

func (p *adminPort) describeGroup(ctx context.Context, name string) (described groupDescription, err error) {
	if name == "" {
		return described, program.Usagef("the group's name is empty")
	}
	described.All = []admin.GroupPartition{}
	for after := ""; ; {
		var answer struct {
			admin.Group
			Page struct {
				Items []admin.GroupPartition `json:"items"`
				Next  string                 `json:"next"`
			} `json:"partitions"`
		}
		if err := p.call(ctx, http.MethodGet, "/v1/groups/"+segment(name)+"?limit=1000&after="+url.QueryEscape(after), nil, &answer); err != nil {
			return described, err
		}
		described.Group, described.All = answer.Group, append(described.All, answer.Page.Items...)
		if after = answer.Page.Next; after == "" {
			described.Lag = cmp.Or(described.Lag, &admin.Lag{})
			return described, nil
		}
	}
}

// describeByOffsets returns the whole group, and an error if the lag of some partition is unknown.
func describeByOffsets(ctx context.Context, client *kadm.Client, name string) (report, error) {
	lags, err := client.Lag(ctx, name)
	if err != nil {
		return nil, err
	}
	group, found := lags[name]
	// Older brokers describe a group that they have never heard of as dead.
	if err = cmp.Or(group.DescribeErr, group.FetchErr); !found || group.State == "Dead" {
		err = kerr.GroupIDNotFound
	}
	if err != nil {
		return nil, aGroup.refused(name, err, "")
	}
	d := groupDescription{All: []admin.GroupPartition{}, Group: admin.Group{Assignor: group.Protocol, Members: []admin.Member{}, Topics: []admin.GroupTopic{}, Readers: []admin.Reader{},
		GroupSummary: admin.GroupSummary{Name: name, State: group.State, Coordinator: core.NodeID(group.Coordinator.NodeID), MemberCount: len(group.Members),
			Lag: &admin.Lag{Records: group.Lag.Total()}}}}
	held := map[string]int{}
	for _, lag := range group.Lag.Sorted() {
		p := admin.GroupPartition{Topic: lag.Topic, Partition: lag.Partition, Committed: known(lag.Commit.At)}
		if lag.Err == nil {
			p.End, p.Lag = known(lag.End.Offset), &admin.Lag{Records: lag.Lag}
		} else {
			d.Lag.Unknown++
			err = fmt.Errorf("the lag is incomplete: %w", aTopic.refused(lag.Topic, lag.Err, ""))
		}
		if lag.Member != nil {
			p.Member, p.ClientID = lag.Member.MemberID, lag.Member.ClientID
			held[p.Member]++
		}
		d.All = append(d.All, p)
	}
	for _, m := range group.Members {
		d.Members = append(d.Members, admin.Member{Kind: "member", ID: m.MemberID, Instance: *cmp.Or(m.InstanceID, new("")), Partitions: held[m.MemberID],
			Client: inquiry.Client{ClientID: m.ClientID, Host: strings.TrimPrefix(m.ClientHost, "/")}})
	}
	return d, err
}
