// Package client holds the commands that talk to a running node, or read its tier or its files.
// Those with --brokers use only the Kafka protocol, so most work against any Kafka broker.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/inquiry"
	"github.com/sluice/sluice/internal/units"
)

// Commands returns the client commands.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		newUserCommand(), newACLCommand(), newTokenCommand(),
		newProduceCommand(), newConsumeCommand(), newTopicCommand(), newViewCommand(), newGroupCommand(), newLossesCommand(),
		newDirectoryCommand(), newTierCommand(), newTraceCommand(), newBrokerCommand(), newMasterCommand(), newSalvageCommand(),
		newRuleCommand(), newStatusCommand(),
	}
	for _, command := range commands {
		allowSpareAddress(command)
	}
	return commands
}

// patience is the --timeout flag.
type patience struct{ time.Duration }

func (p *patience) Set(text string) (err error) {
	if p.Duration, err = units.ParseDuration(text); err == nil && p.Duration < 100*time.Millisecond {
		return errors.New("allow at least 100ms")
	}
	return err
}

func (*patience) Type() string { return "duration" }

// common is the flags of every client command.
type common struct {
	timeout patience
	asJSON  bool
	login   *kafkaclient.Login // nil for a command that reaches no node
}

func (c *common) addFlags(flags *pflag.FlagSet) {
	c.timeout = patience{10 * time.Second}
	flags.Var(&c.timeout, "timeout", "how long to wait for the broker to answer")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	c.login = kafkaclient.AddLogin(flags)
}

// report is a command's result. Its fields are what --json prints.
type report interface{ tables() []*terminal.Table }

func (c *common) print(out io.Writer, result report) error {
	if c.asJSON {
		return terminal.PrintJSON(out, result)
	}
	return terminal.Print(out, result.tables()...)
}

// connection is the flags of the commands that speak the Kafka protocol.
type connection struct {
	*common
	flags *pflag.FlagSet
}

// newConnection adds the flags to some commands, and so to all under them.
func newConnection(commands ...*cobra.Command) *connection {
	c := &connection{common: new(common), flags: pflag.NewFlagSet("brokers", pflag.ContinueOnError)}
	c.addFlags(c.flags)
	kafkaclient.AddBrokers(c.flags)
	c.addTo(commands...)
	return c
}

// addTo adds the flags to more commands, and returns those. It is for a parent that has other children
// too, which must not take --brokers only to ignore it.
func (c *connection) addTo(commands ...*cobra.Command) []*cobra.Command {
	for _, command := range commands {
		command.PersistentFlags().AddFlagSet(c.flags)
	}
	return commands
}

func (c *connection) dial(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	credentials, err := c.login.Credentials()
	if err != nil {
		return nil, err
	}
	return kafkaclient.Dial(ctx, kafkaclient.Brokers(c.flags), c.timeout.Duration, append(credentials.Options(), options...)...)
}

// watched are options for dial that pass each connection through watch, above any TLS.
func (c *connection) watched(watch func(net.Conn) net.Conn) []kgo.Opt {
	credentials, _ := c.login.Credentials() // dial reports the error.
	plain := &net.Dialer{Timeout: c.timeout.Duration}
	connect := plain.DialContext
	if credentials.TLS != nil {
		connect = (&tls.Dialer{NetDialer: plain, Config: credentials.TLS}).DialContext
	}
	return []kgo.Opt{kgo.DialTLSConfig(nil), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := connect(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watch(conn), nil
	})}
}

// ask runs a few requests under one --timeout.
func (c *connection) ask(ctx context.Context, requests func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, c.timeout.Duration)
	defer cancel()
	err := requests(limited)
	switch {
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return c.errSilent()
	}
	return err
}

var errInterrupted = errors.New("interrupted")

func (c *connection) errSilent() error {
	return fmt.Errorf("the broker did not answer within %s (--timeout)", c.timeout)
}

// adminWork is the body of a topic or group command. It may return a report and an error
// together, when only part of the work was done.
type adminWork func(ctx context.Context, admin *kadm.Client, arguments []string) (report, error)

func (c *connection) administer(work adminWork) func(*cobra.Command, []string) error {
	return c.operate(func(ctx context.Context, client *kgo.Client, arguments []string) (report, error) {
		return work(ctx, kadm.NewClient(client), arguments)
	})
}

// operate is administer for work that needs a request which kadm cannot make.
func (c *connection) operate(work func(context.Context, *kgo.Client, []string) (report, error)) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, arguments []string) error {
		client, err := c.dial(command.Context(), kgo.ClientID(inquiry.OperatorID))
		if err != nil {
			return err
		}
		defer client.Close()
		return c.ask(command.Context(), func(ctx context.Context) error {
			result, err := work(ctx, client, arguments)
			if result != nil {
				err = errors.Join(err, c.print(command.OutOrStdout(), result))
			}
			return err
		})
	}
}
