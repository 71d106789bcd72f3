package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/meta"
)

type promoted struct {
	Topic string `json:"topic"`
	admin.Promotion
}

func (p promoted) tables() []*terminal.Table {
	offsets, passedOver := terminal.NewTable("GROUP", "PARTITION", "AT-SOURCE", "HERE"), terminal.NewTable("KEEPS-ITS-OWN-OFFSETS")
	for _, o := range p.Offsets {
		offsets.Row(o.Group, o.Partition, o.Source, o.Offset)
	}
	for _, group := range p.PassedOver {
		passedOver.Row(group)
	}
	return append(sentence("Topic %s is writable.", p.Topic), terminal.WithRows(offsets, passedOver)...)
}

type promotion struct {
	port  adminPort
	force bool
}

func newTopicPromoteCommand() *cobra.Command {
	var p promotion
	command := &cobra.Command{
		Use:   "promote TOPIC",
		Short: "Make an archived topic writable, and take over its groups",
		Long: `Wait until an archived topic has every record of its source, copy the source's group offsets, and
make the topic writable at its next offset. Stop the source's producers and consumers first, and
leave an archiver running.

It refuses a source that is still being written. A group that is further on here stays where it is.
The topic becomes writable last, so after any failure the command can be run again.`,
		Example: `  sluice topic promote orders
  sluice topic promote orders --force`,
		Args: oneName("TOPIC"),
		RunE: p.run,
	}
	p.port.addFlags(command)
	command.Flags().BoolVar(&p.force, "force", false, "leave behind what is written to the source from now on, and pass over groups that have members here")
	return command
}

func (p *promotion) run(command *cobra.Command, topics []string) error {
	path := "/v1/topics/" + segment(topics[0])
	var topic admin.Topic
	if err := p.port.call(command.Context(), http.MethodGet, path, nil, &topic); err != nil {
		return err
	}
	result := promoted{topics[0], admin.Promotion{Offsets: []admin.PromotedOffset{}, PassedOver: []string{}}}
	if topic.Kind == "topic" && topic.Settings[meta.ArchiveTopicSetting] != "" {
		tell(command, "It has been promoted before, so nothing was changed.")
	} else if err := withProgress(command, func(ctx context.Context) error {
		return p.insist(ctx, path+"/promote", &result.Promotion)
	}, func(context.Context) string {
		return "Waiting for the source to be quiet, and for the archive to have all of it."
	}); err != nil {
		return err
	}
	return p.port.print(command.OutOrStdout(), result)
}

// insist asks again for as long as the archive is behind, since a node waits only so long for that.
func (p *promotion) insist(ctx context.Context, path string, result *admin.Promotion) error {
	body, err := json.Marshal(map[string]bool{"force": p.force})
	for again := err == nil; again; again = codeOf(err) == "archive_behind" {
		err = p.port.send(ctx, http.MethodPost, path, body, result)
	}
	switch {
	case errors.Is(err, errInterrupted):
		return fmt.Errorf("%w, and the node may yet promote it: see 'sluice topic describe'", err)
	case codeOf(err) == "group_active":
		return fmt.Errorf("%w, or give --force to leave its offsets as they are", err)
	}
	return err
}
