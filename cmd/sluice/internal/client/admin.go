package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/login"
)

const (
	defaultAdmin                   = "127.0.0.1:9644"
	adminVariable, brokersVariable = "SLUICE_ADMIN", "SLUICE_BROKERS"
)

// adminPort is the flags of the commands that use the broker's JSON API.
type adminPort struct {
	*common
	address *pflag.Flag
}

func (p *adminPort) addFlags(command *cobra.Command) {
	p.common = new(common)
	p.common.addFlags(command.PersistentFlags())
	p.address = addAddress(command)
}

// alsoAdmin gives a command that has --brokers a way to the admin port, with the same login.
func (c *connection) alsoAdmin(command *cobra.Command) *adminPort {
	return &adminPort{c.common, addAddress(command)}
}

func addAddress(command *cobra.Command) *pflag.Flag {
	command.PersistentFlags().String("admin", defaultAdmin, "`HOST:PORT` or URL of any node's admin port")
	return command.Flag("admin")
}

// onlyBrokersGiven reports whether the user has named a cluster, and not its admin port. The default
// one may then belong to another cluster.
func onlyBrokersGiven(command *cobra.Command) bool {
	flags := command.Flags()
	return !flags.Changed("admin") && (flags.Changed("brokers") || onlyBrokersSet())
}

func onlyBrokersSet() bool { return os.Getenv(brokersVariable) != "" && os.Getenv(adminVariable) == "" }

// locate gives the flag's value, or else its variable's. "sluice serve" reads that too, and may have been
// told to listen on all interfaces.
func (p *adminPort) locate() (string, error) {
	if p.address.Changed {
		return p.address.Value.String(), nil
	}
	if onlyBrokersSet() {
		return "", program.Usagef("%s is set, but this command asks the admin port: set %s too, or give --admin", brokersVariable, adminVariable)
	}
	address := cmp.Or(os.Getenv(adminVariable), defaultAdmin)
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port), nil
	}
	return address, nil
}

// verbatim keeps the broker's own JSON beside the fields that are known here, so that --json
// also shows those that a newer broker has added.
type verbatim[T any] struct {
	fields   T
	original json.RawMessage
}

func (v *verbatim[T]) UnmarshalJSON(data []byte) error {
	v.original = slices.Clone(data)
	return json.Unmarshal(data, &v.fields)
}

func (v verbatim[T]) MarshalJSON() ([]byte, error) { return v.original, nil }

// problem is an error as the admin port words it.
type problem struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p problem) Error() string { return p.Message }

// codeOf gives the code with which the admin port has refused, or nothing for any other error.
func codeOf(err error) string {
	refusal, _ := errors.AsType[problem](err)
	return refusal.Code
}

// call is send under --timeout.
func (p *adminPort) call(ctx context.Context, method, path string, body []byte, result any) error {
	limited, cancel := context.WithTimeoutCause(ctx, p.timeout.Duration, errLate)
	defer cancel()
	return p.send(limited, method, path, body, result)
}

var errLate = errors.New("--timeout has passed")

// send makes one request, with a JSON body or none, and decodes the answer into result.
func (p *adminPort) send(ctx context.Context, method, path string, body []byte, result any) error {
	credentials, err := p.login.Credentials()
	if err != nil {
		return err
	}
	address, err := p.locate()
	if err != nil {
		return err
	}
	url := strings.TrimSuffix(address, "/") + path
	switch {
	case strings.Contains(address, "@"):
		return program.Usagef("--admin takes no user or password: give --user and --password-file")
	case strings.Contains(address, "://"):
	case credentials.TLS != nil:
		url = "https://" + url
	default:
		url = "http://" + url
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return program.Usagef("--admin %q is not an address: write HOST:PORT", address)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := credentials.Do(request)
	switch advice := kafkaclient.ExplainTLS(err); {
	case advice != nil:
		return fmt.Errorf("no TLS with the admin port at %s: %w", address, advice)
	case errors.Is(err, login.ErrExposed):
		return program.Usagef("%w", err)
	case err != nil && errors.Is(context.Cause(ctx), errLate):
		return fmt.Errorf("the admin port at %s did not answer within %s (--timeout)", address, p.timeout)
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the admin port at %s hung up before it answered: the broker has stopped, or --admin is wrong", address)
	case err != nil:
		return fmt.Errorf("no admin port answers at %s (%w): start one with 'sluice serve', or check --admin",
			address, kafkaclient.Cause(err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return refusalIn(response, url)
	}
	if err := json.NewDecoder(response.Body).Decode(result); err != nil {
		return fmt.Errorf("%s did not answer as Sluice does (%w): check --admin", url, kafkaclient.Cause(err))
	}
	return nil
}

func refusalIn(response *http.Response, url string) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	var worded problem
	if json.Unmarshal(text, &worded) == nil && worded.Code != "" && worded.Message != "" {
		if response.StatusCode == http.StatusUnauthorized && response.Request.Header.Get("Authorization") == "" {
			worded.Message += ": give --user, --token-file or --client-cert"
		}
		return worded
	}
	return fmt.Errorf("%s answered %s: %.300s", url, response.Status, bytes.TrimSpace(text))
}
