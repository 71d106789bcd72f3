package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/io/loop"
	"github.com/sluice/sluice/io/upstream"
)

type archival struct {
	*connection
	source       []string
	sourceTopic  string
	settings     kafkaclient.Pairs
	sourceLogins string
	port         *adminPort
}

func newTopicArchiveCommand(c *connection) *cobra.Command {
	a := &archival{connection: c}
	command := &cobra.Command{
		Use:   "archive TOPIC --source HOST:PORT",
		Short: "Keep a read-only copy of a topic in another cluster",
		Long: `Create a read-only topic that follows one in any Kafka-protocol cluster, with its partitions,
offsets, timestamps and headers. It is kept for ever, unless --set says otherwise.

A node with the role archiver does the copying, so that must reach the source too. --admin is
asked only whether one is running. 'sluice topic promote' makes the copy writable.`,
		Example: `  sluice topic archive orders --source kafka1:9092,kafka2:9092
  sluice topic archive eu-logs --source kafka1:9092 --source-topic logs --set retention.ms=31536000000`,
		Args: program.Arguments("TOPIC"),
		RunE: a.run,
	}
	flags := command.Flags()
	flags.StringSliceVar(&a.source, "source", nil, "`HOST:PORT` of one or more of the source's brokers, with commas between")
	flags.StringVar(&a.sourceTopic, "source-topic", "", "the topic's `NAME` at the source (default: the same)")
	flags.Var(&a.settings, "set", "a topic setting (repeatable)")
	flags.StringVar(&a.sourceLogins, "source-logins", "", "TOML `FILE` that says how to log in at the source, as the archiver has it")
	a.port = c.alsoAdmin(command)
	cobra.CheckErr(command.MarkFlagRequired("source"))
	return command
}

func (a *archival) run(command *cobra.Command, topics []string) error {
	source, sourceTopic := strings.Join(strings.Fields(strings.Join(a.source, " ")), ","), cmp.Or(a.sourceTopic, topics[0])
	if source == "" {
		return program.Usagef("--source is empty")
	}
	if err := program.ReadVariable(command.Flag("source-logins")); err != nil {
		return err
	}
	partitions, err := a.countPartitions(command.Context(), source, sourceTopic)
	if err != nil {
		return err
	}
	settings := map[string]*string{"retention.ms": new("-1")}
	maps.Copy(settings, a.settings.Settings())
	settings[meta.ArchiveSourceSetting], settings[meta.ArchiveTopicSetting] = &source, &sourceTopic
	if err := a.administer(func(ctx context.Context, admin *kadm.Client, topics []string) (report, error) {
		return createTopics(ctx, admin, topics, partitions, settings, "created, to archive "+terminal.Count(partitions, "partition"))
	})(command, topics); err != nil {
		return err
	}
	if onlyBrokersGiven(command) {
		tell(command, "Nothing is copied unless a node has archiver among its --roles: see 'sluice broker list'.")
	} else if now, err := a.port.overview(command.Context()); err != nil {
		tell(command, "Cannot tell whether an archiver is running: %v", err)
	} else if !slices.ContainsFunc(now.withRole(cluster.ArchiverRole), isRunning) {
		tell(command, "No archiver is running, so nothing is copied yet: start a node with archiver among its --roles.")
	}
	return nil
}

// countPartitions asks the source through the archiver's own driver, so a login that fails there fails here.
func (a *archival) countPartitions(ctx context.Context, brokers, topic string) (int32, error) {
	l := loop.New()
	defer l.Close()
	driver := upstream.New(l, a.sourceLogins)
	defer driver.Close()
	var found env.UpstreamTopic
	outcome := make(chan error, 1)
	driver.Describe(brokers, topic, func(described env.UpstreamTopic, err error) { found = described; outcome <- err })
	select {
	case err := <-outcome:
		if errors.Is(err, env.ErrNotFound) {
			err = fmt.Errorf("the source at %s has no topic %q", brokers, topic)
		}
		return int32(len(found.Partitions)), err
	case <-time.After(a.timeout.Duration):
		return 0, fmt.Errorf("the source at %s did not answer within %s (--timeout)", brokers, a.timeout)
	case <-ctx.Done():
		return 0, errInterrupted
	}
}
