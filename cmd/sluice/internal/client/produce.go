package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/units"
)

const (
	// The range that franz-go allows for a batch, with room for the request around it.
	batchBytesMin = 512
	batchBytesMax = 512 * units.MiB
	// Kafka's default max.message.bytes, for a client that may not read the topic's own.
	batchBytesDefault = 1_048_588
	// Kafka answers "unknown topic" for a moment while it creates one.
	creationPatience = 3 * time.Second
)

type producer struct {
	*connection
	maker recordMaker
	acks  kafkaclient.Acks
	codec kafkaclient.Codec
}

func newProduceCommand() *cobra.Command {
	p := &producer{acks: kafkaclient.AcksAll, codec: "lz4"}
	command := &cobra.Command{
		Use:   "produce TOPIC [FILE...]",
		Short: "Send lines from files or standard input, one record each",
		Long: `Send each line of the files, or of standard input, as one record. The topic is created if
the broker creates topics on demand.

A line may hold any bytes, and may be empty. Its LF or CRLF is not sent, nor is a UTF-8 byte
order mark at the start of an input. --exact removes only the LF, and --whole nothing at all.

Order is kept within a partition. To keep it in a topic of several, give --key or --partition.
After a failure the message says how many records were stored, and where to start again.`,
		Example: `  sluice produce logs app.log
  tail -F app.log | sluice produce logs --key web-1 --header env=prod
  sluice produce orders orders.tsv --key-separator $'\t' --compression zstd
  sluice produce images logo.png --whole`,
		Args: program.Arguments("TOPIC", "[FILE...]"),
		RunE: p.run,
	}
	p.connection = newConnection(command)
	p.maker.addFlags(command)
	command.Flags().Var(&p.acks, "acks", "wait for the sync (all), for the write (1) or for nothing (0)")
	command.Flags().VarP(&p.codec, "compression", "z", "none, gzip, snappy, lz4 or zstd")
	return command
}

// receipt is what produce prints. With --acks 0 nothing is known to be stored.
type receipt struct {
	Topic               string `json:"topic"`
	Sent                int64  `json:"sent"`
	Stored              int64  `json:"stored"`
	FirstUnacknowledged string `json:"first_unacknowledged,omitempty"`
}

func (r receipt) tables() []*terminal.Table {
	table := terminal.NewTable()
	if r.Stored == r.Sent {
		table.Row(fmt.Sprintf("Stored %s in %s.", terminal.Count(r.Stored, "record"), r.Topic))
	} else {
		table.Row(fmt.Sprintf("Sent %s to %s without asking for acknowledgement.", terminal.Count(r.Sent, "record"), r.Topic))
	}
	return []*terminal.Table{table}
}

func (p *producer) run(command *cobra.Command, arguments []string) error {
	ctx, topic, files := command.Context(), arguments[0], arguments[1:]
	if err := p.maker.prepare(command, topic); err != nil {
		return err
	}
	inputs, err := checkInputs(files, command.InOrStdin())
	if err != nil {
		return err
	}
	batchBytes, err := p.prepareTopic(ctx, topic)
	if err != nil {
		return err
	}
	delivery := &delivery{connection: p.connection, confirmed: p.acks != kafkaclient.AcksNone}
	client, err := p.dial(ctx, p.options(batchBytes, &delivery.refusals)...)
	if err != nil {
		return err
	}
	defer client.Close()
	receipt, err := delivery.send(ctx, client, p.maker.records(inputs, batchBytes))
	receipt.Topic = topic
	if err == nil || p.asJSON {
		err = errors.Join(err, p.print(command.OutOrStdout(), receipt))
	}
	return err
}

func (p *producer) options(batchBytes int, refusals *refusals) []kgo.Opt {
	options := append(p.acks.Options(), p.codec.Option(),
		kgo.ProducerBatchMaxBytes(int32(batchBytes)),
		kgo.MaxBufferedBytes(max(32*units.MiB, batchBytes)),
		kgo.BrokerMaxWriteBytes(int32(max(8*units.MiB, batchBytes+units.MiB))))
	if p.acks != kafkaclient.AcksNone {
		options = append(options, p.watched(refusals.overhear)...)
	}
	if p.maker.pinned {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	return options
}

// prepareTopic makes sure that the topic is there, and returns the largest batch it takes.
func (p *producer) prepareTopic(ctx context.Context, topic string) (int, error) {
	client, err := p.dial(ctx)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	batchBytes := batchBytesDefault
	err = p.ask(ctx, func(ctx context.Context) error {
		partitions, err := createOnDemand(ctx, client, topic, min(creationPatience, p.timeout.Duration/2))
		if err != nil {
			return err
		}
		settings, _ := describeSettings(ctx, client, topic)
		for _, setting := range settings {
			if limit, err := strconv.Atoi(setting.Value); err == nil && setting.Name == "max.message.bytes" {
				batchBytes = min(max(limit, batchBytesMin), batchBytesMax)
			}
		}
		return hasPartitions(topic, partitions, p.maker.partition)
	})
	return batchBytes, err
}

// createOnDemand returns the number of the topic's partitions.
func createOnDemand(ctx context.Context, client *kgo.Client, topic string, patience time.Duration) (int, error) {
	wanted := kmsg.NewMetadataRequestTopic()
	wanted.Topic = &topic
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{wanted}, true
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return 0, err
		}
		if len(response.Topics) != 1 {
			return 0, fmt.Errorf("the broker's answer leaves out %q", topic)
		}
		switch err := kerr.ErrorForCode(response.Topics[0].ErrorCode); {
		case kerr.IsRetriable(err) && time.Now().Before(deadline):
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return 0, fmt.Errorf("topic %q does not exist, and the broker does not create topics on demand: run 'sluice topic create' first", topic)
		default:
			return len(response.Topics[0].Partitions), aTopic.refused(topic, err, "")
		}
	}
}

// input is a file, or standard input, that is opened when its turn comes.
type input struct {
	name string
	open func() (io.ReadCloser, error)
}

// checkInputs finds a mistyped name before anything is sent. It opens nothing, because the
// writer of a named pipe would take that for its reader.
func checkInputs(files []string, standard io.Reader) ([]input, error) {
	if len(files) == 0 {
		files = []string{"-"}
	}
	var inputs []input
	for _, file := range files {
		if file == "-" {
			inputs = append(inputs, input{"stdin", func() (io.ReadCloser, error) { return io.NopCloser(standard), nil }})
			continue
		}
		if info, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("cannot read %s (%w), so nothing was sent", file, errors.Unwrap(err))
		} else if info.IsDir() {
			return nil, fmt.Errorf("%s is a directory, so nothing was sent: name the files in it", file)
		}
		inputs = append(inputs, input{file, func() (io.ReadCloser, error) { return os.Open(file) }})
	}
	return inputs, nil
}
