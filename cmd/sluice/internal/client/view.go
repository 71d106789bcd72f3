package client

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/meta"
)

const (
	aView subject = "view"
	// describedMax is how many topics one request asks the settings of.
	describedMax = 200
)

func newViewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "view",
		Short: "Create, list and delete views, which are read-only topics that filter another",
		Long: `A view has the partitions and offsets of its base topic, and gives only the records that
match its filter. It stores nothing. Any Kafka client reads it by name, and 'sluice consume',
'sluice topic describe' and 'sluice topic alter' take it as they take a topic.`,
		Example: `  sluice view create ads --of events --filter 'headers.stream == "ads"'
  sluice consume ads`,
	}
	c := newConnection(command)
	command.AddCommand(newViewCreateCommand(c), newViewListCommand(c), newViewDeleteCommand(c))
	return command
}

func newViewCreateCommand(c *connection) *cobra.Command {
	var base, filter, visibility string
	command := &cobra.Command{
		Use:   "create VIEW --of TOPIC --filter CONDITION",
		Short: "Create a view",
		Long: `Create a view. It shows the topic's earlier records too, and its filter cannot be changed.

A filter tests key, headers.NAME or headers["NAME"], which are text, with ==, !=, in, startsWith,
endsWith, contains or matches, and joins tests with &&, || and !. A record that lacks the header
fails the test, even with != or !. "NAME" in headers asks whether it is there.`,
		Example: `  sluice view create ads --of events --filter 'headers.stream in ["ads", "clicks"] && key startsWith "eu-"'
  sluice view create severe --of logs --filter 'int(headers.level) >= 4' --visibility synced`,
		Args: program.Arguments("VIEW"),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, names []string) (report, error) {
			settings := map[string]*string{meta.ViewOfSetting: &base, meta.ViewFilterSetting: &filter}
			if visibility != "" {
				settings["visibility"] = &visibility
			}
			answers, err := admin.CreateTopics(ctx, brokersChoice, brokersChoice, settings, names...)
			if err != nil {
				return nil, err
			}
			return changeEach(names, "created", answers, func(answer kadm.CreateTopicResponse) error {
				return aView.refused(answer.Topic, answer.Err, answer.ErrMessage)
			})
		}),
		PreRunE: func(*cobra.Command, []string) error {
			if strings.TrimSpace(base) == "" || filter == "" {
				return errors.New("give --of, the base topic, and --filter, the condition that its records must meet")
			}
			if len(filter) > math.MaxInt16 { // The broker, which knows the limit, would never see it.
				return fmt.Errorf("the filter has %d bytes, which no request can carry: shorten it, or split it over several views", len(filter))
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&base, "of", "", "the base `TOPIC`")
	flags.StringVar(&filter, "filter", "", "the `CONDITION` on key and headers")
	flags.StringVar(&visibility, "visibility", "", "show a record only at this `LEVEL`: written, synced or tier")
	return command
}

type listedView struct {
	Name       string `json:"name"`
	Of         string `json:"of"`
	Visibility string `json:"visibility"`
	Filter     string `json:"filter"`
}

type viewList []listedView

func (l viewList) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "OF", "VISIBILITY", "FILTER")
	for _, view := range l {
		table.Row(view.Name, view.Of, view.Visibility, view.Filter)
	}
	return []*terminal.Table{table}
}

func newViewListCommand(c *connection) *cobra.Command {
	var base string
	command := &cobra.Command{
		Use:   "list",
		Short: "List views with their filters",
		Example: `  sluice view list
  sluice view list --of events --json | jq -r '.[].name'`,
		Args: program.Arguments(),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, _ []string) (report, error) {
			topics, err := admin.ListTopics(ctx)
			if err != nil {
				return nil, err
			}
			views, err := viewsAmong(ctx, admin, topics.Names())
			if err != nil {
				return nil, err
			}
			return slices.DeleteFunc(views, func(view listedView) bool { return base != "" && view.Of != base }), nil
		}),
	}
	command.Flags().StringVar(&base, "of", "", "only the views of this `TOPIC`")
	return command
}

// viewsAmong leaves out a topic that is gone, or whose settings the caller may not see.
func viewsAmong(ctx context.Context, admin *kadm.Client, topics []string) (viewList, error) {
	views := viewList{}
	for some := range slices.Chunk(topics, describedMax) {
		answers, err := admin.DescribeTopicConfigs(ctx, some...)
		if errors.As(err, new(*kadm.AuthError)) {
			answers, err = describeAllowed(ctx, admin, some)
		}
		if err != nil {
			return nil, err
		}
		for _, answer := range answers {
			if answer.Err != nil && !errors.Is(answer.Err, kerr.UnknownTopicOrPartition) {
				return nil, aTopic.refused(answer.Name, answer.Err, answer.ErrMessage)
			}
			settings := map[string]string{}
			for _, config := range answer.Configs {
				settings[config.Key] = config.MaybeValue()
			}
			if base := strings.TrimSpace(settings[meta.ViewOfSetting]); base != "" {
				views = append(views, listedView{answer.Name, base, settings["visibility"], settings[meta.ViewFilterSetting]})
			}
		}
	}
	slices.SortFunc(views, func(a, b listedView) int { return strings.Compare(a.Name, b.Name) })
	return views, nil
}

// describeAllowed asks for one topic at a time, since kadm drops the answers after a refusal.
func describeAllowed(ctx context.Context, admin *kadm.Client, topics []string) (answers kadm.ResourceConfigs, err error) {
	for _, topic := range topics {
		one, err := admin.DescribeTopicConfigs(ctx, topic)
		if err != nil && !errors.As(err, new(*kadm.AuthError)) {
			return nil, err
		}
		answers = append(answers, one...)
	}
	return answers, nil
}

func newViewDeleteCommand(c *connection) *cobra.Command {
	return &cobra.Command{
		Use:     "delete VIEW...",
		Short:   "Delete views and their groups' offsets, but no record",
		Example: "  sluice view delete ads",
		Args:    program.Arguments("VIEW..."),
		RunE: c.administer(func(ctx context.Context, admin *kadm.Client, names []string) (report, error) {
			views, err := viewsAmong(ctx, admin, names)
			if err != nil {
				return nil, err
			}
			// Kafka's call would delete a topic of that name just as well.
			for _, name := range names {
				if !slices.ContainsFunc(views, func(view listedView) bool { return view.Name == name }) {
					return nil, fmt.Errorf("%q is not a view that you may describe, so nothing was deleted: see 'sluice view list'", name)
				}
			}
			answers, err := admin.DeleteTopics(ctx, names...)
			if err != nil {
				return nil, err
			}
			return changeEach(names, "deleted", answers, func(answer kadm.DeleteTopicResponse) error {
				return aView.refused(answer.Topic, answer.Err, answer.ErrMessage)
			})
		}),
	}
}
