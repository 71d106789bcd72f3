package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/meta"
)

type archival struct {
	*connection
	from        []string
	sourceTopic string
	settings    kafkaclient.Pairs
	admin       string
}

func newTopicArchiveCommand(c *connection) *cobra.Command {
	a := &archival{connection: c}
	command := &cobra.Command{
		Use:   "archive TOPIC --from HOST:PORT",
		Short: "Keep a read-only copy of a topic in another cluster",
		Long: `Create a read-only topic that follows one in any Kafka-protocol cluster, with its partitions,
offsets, timestamps and headers. It is kept for ever, unless --set says otherwise.

A node with the role archiver does the copying, so that must reach the source too.
'sluice topic promote' makes the copy writable.`,
		Example: `  sluice topic archive orders --from kafka1:9092,kafka2:9092
  sluice topic archive eu-logs --from kafka1:9092 --source-topic logs --set retention.ms=31536000000`,
		Args: program.Arguments("TOPIC"),
		RunE: a.run,
	}
	flags := command.Flags()
	flags.StringSliceVar(&a.from, "from", nil, "`HOST:PORT` of one or more of the source's brokers, with commas between")
	flags.StringVar(&a.sourceTopic, "source-topic", "", "the topic's `NAME` at the source (default: the same)")
	flags.Var(&a.settings, "set", "a topic setting (repeatable)")
	flags.StringVar(&a.admin, "admin", defaultAdmin, "`HOST:PORT` of a node's admin port, to see whether an archiver is running")
	c.addSourceFlags(command)
	cobra.CheckErr(command.MarkFlagRequired("from"))
	return command
}

func (a *archival) run(command *cobra.Command, topics []string) error {
	from := strings.Join(strings.Fields(strings.Join(a.from, " ")), ",")
	if from == "" {
		return program.Usagef("--from is empty")
	}
	origin := a.openSource(from, cmp.Or(a.sourceTopic, topics[0]))
	defer origin.close()
	ends, err := origin.ends(command.Context())
	if err != nil {
		return err
	}
	settings := map[string]*string{"retention.ms": new("-1")}
	maps.Copy(settings, a.settings.Settings())
	settings[meta.ArchiveSourceSetting], settings[meta.ArchiveTopicSetting] = &origin.brokers, &origin.topic
	if err := a.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
		return createTopics(ctx, admin, topics, int32(len(ends)), settings, "created, to archive "+terminal.Count(len(ends), "partition"))
	})(command, topics); err != nil {
		return err
	}
	port := adminPort{a.common, a.admin}
	if now, err := port.overview(command.Context()); err != nil {
		tell(command, "Cannot tell whether an archiver is running: %v", err)
	} else if !slices.ContainsFunc(now.withRole(cluster.ArchiverRole), isRunning) {
		tell(command, "No archiver is running, so nothing is copied yet: start a node with archiver among its --roles.")
	}
	return nil
}
