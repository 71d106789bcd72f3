package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/login"
)

const defaultAdmin = "127.0.0.1:9644"

// adminPort is the flags of the commands that use the broker's JSON API.
type adminPort struct {
	common
	address string
}

func (p *adminPort) addFlags(command *cobra.Command) {
	p.common.addFlags(command)
	p.login = kafkaclient.AddLogin(command.PersistentFlags())
	command.PersistentFlags().StringVar(&p.address, "admin", defaultAdmin, "`HOST:PORT` or URL of the broker's admin port")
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
	url := strings.TrimSuffix(p.address, "/") + path
	switch {
	case strings.Contains(p.address, "@"):
		return program.Usagef("--admin takes no user or password: give --user and --password-file")
	case strings.Contains(p.address, "://"):
	case credentials.TLS != nil:
		url = "https://" + url
	default:
		url = "http://" + url
	}
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return program.Usagef("--admin %q is not an address: write HOST:PORT", p.address)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := credentials.Do(request)
	switch advice := kafkaclient.ExplainTLS(err); {
	case advice != nil:
		return fmt.Errorf("no TLS with the admin port at %s: %w", p.address, advice)
	case errors.Is(err, login.ErrExposed):
		return program.Usagef("%w", err)
	case err != nil && errors.Is(context.Cause(ctx), errLate):
		return fmt.Errorf("the admin port at %s did not answer within %s (--timeout)", p.address, p.timeout)
	case err != nil && ctx.Err() != nil:
		return errInterrupted
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the admin port at %s hung up before it answered: the broker has stopped, or --admin is wrong", p.address)
	case err != nil:
		return fmt.Errorf("no admin port answers at %s (%w): start one with 'sluice serve', or check --admin",
			p.address, kafkaclient.Cause(err))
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
