// Package kafkaclient sets up franz-go as the command line needs it: it fails in seconds when
// no broker is there, and puts the broker's refusals into plain words.
package kafkaclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Dial returns a client once one of the brokers has answered.
func Dial(ctx context.Context, brokers []string, timeout time.Duration, options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(brokers...),
		kgo.ClientID("sluice"),
		kgo.DisableClientMetrics(),
		kgo.DialTimeout(timeout),
		// Retries end before the caller's deadline, so that their cause is what it reports.
		kgo.RetryTimeout(timeout / 2),
		kgo.RetryBackoffFn(func(failures int) time.Duration {
			return min(time.Duration(failures+1)*50*time.Millisecond, 500*time.Millisecond)
		}),
		// The ping below shows that the settings are right, so a later hang-up is a broker that stops.
		kgo.AlwaysRetryEOF(),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		client.Close()
		return nil, explainDial(strings.Join(brokers, ","), err)
	}
	return client, nil
}

func explainDial(brokers string, err error) error {
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch advice := ExplainTLS(err); {
	case advice != nil:
		return fmt.Errorf("no TLS with the broker at %s: %w", brokers, advice)
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Errorf("the broker at %s refused the login: %w", brokers, err)
	case errors.Is(err, kerr.UnsupportedSaslMechanism) || errors.Is(err, kerr.IllegalSaslState):
		return fmt.Errorf("the broker at %s does not take this kind of login (%w): check --user, --sasl and --tls", brokers, err)
	case hungUp || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("the broker at %s hung up: check --brokers, and whether it wants --tls or --user", brokers)
	}
	return fmt.Errorf("no Kafka broker answers at %s (%w): start one with 'sluice serve', or check --brokers", brokers, Cause(err))
}

// remoteAlert gives the TLS alert that the peer sent, or nil.
func remoteAlert(err error) error {
	if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "remote error" {
		return network.Err
	}
	return nil
}

// Cause cuts a network error down to what a person needs, such as "connection refused".
func Cause(err error) error {
	var network *net.OpError
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return errors.New("timed out")
	case errors.As(err, &network):
		return errors.New(strings.TrimPrefix(network.Err.Error(), "connect: "))
	}
	return err
}

type refusal struct {
	code    *kerr.Error
	message string
}

func (r refusal) Error() string {
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(r.message, "."), r.code.Message)
}

func (r refusal) Unwrap() error { return r.code }

// Explain words an error code with the message that the broker sent beside it, or else with
// the code's general description. It returns any other error, and nil, unchanged.
func Explain(err error, message string) error {
	var code *kerr.Error
	if !errors.As(err, &code) {
		return err
	}
	if message == "" {
		message = code.Description
	}
	return refusal{code, message}
}

// Persist repeats a request while its error is a code that Kafka calls retriable, as when a
// new topic or a group's coordinator is still being opened, or while it cannot connect, as when a
// cluster still lists a broker that has just stopped. It returns the last such error if the
// context ends first.
func Persist(ctx context.Context, request func() error) error {
	err := request()
	for kerr.IsRetriable(err) || isUnreachable(err) {
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
		if next := request(); next == nil || ctx.Err() == nil {
			err = next
		}
	}
	return err
}

func isUnreachable(err error) bool {
	network, found := errors.AsType[*net.OpError](err)
	return found && network.Op == "dial"
}
