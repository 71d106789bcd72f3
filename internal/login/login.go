// Package login is a client's side of TLS and SASL. The command line, the benchmark and the
// archiver share it, so its settings have the same names everywhere.
package login

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/internal/textfile"
)

// PasswordVariable holds a password for those who would rather not keep it in a file. There is no
// flag, since every user of a machine can read a command line.
const PasswordVariable = "SLUICE_PASSWORD"

// Settings say how to connect and whom to log in as. They name secrets and hold none.
type Settings struct {
	TLS          bool   `toml:"tls"`
	CA           string `toml:"tls-ca"`
	ClientCert   string `toml:"client-cert"`
	ClientKey    string `toml:"client-key"`
	User         string `toml:"user"`
	PasswordFile string `toml:"password-file"`
	Mechanism    string `toml:"sasl"`
	TokenFile    string `toml:"token-file"`
}

// Flags binds a flag to each setting.
func (s *Settings) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("login", pflag.ContinueOnError)
	flags.BoolVar(&s.TLS, "tls", false, "connect with TLS")
	flags.StringVar(&s.CA, "tls-ca", "", "PEM `FILE` of the authorities to trust in place of the system's; implies --tls")
	flags.StringVar(&s.ClientCert, "client-cert", "", "PEM `FILE` of a certificate to show; implies --tls")
	flags.StringVar(&s.ClientKey, "client-key", "", "PEM `FILE` of its key (default: that of --client-cert)")
	flags.StringVar(&s.User, "user", "", "`NAME` to log in as, with --password-file or "+PasswordVariable)
	flags.StringVar(&s.PasswordFile, "password-file", "", "`FILE` that holds the password of --user")
	flags.StringVar(&s.Mechanism, "sasl", "", "`MECHANISM` for --user: scram-sha-256 (the default), scram-sha-512 or plain")
	flags.StringVar(&s.TokenFile, "token-file", "", "`FILE` that holds a token to log in with, in place of --user")
	return flags
}

// Credentials are settings with their files read. The zero value is anonymous, over plain TCP.
type Credentials struct {
	// TLS is nil for plain TCP.
	TLS *tls.Config

	user, password, token string
	mechanism             sasl.Mechanism
}

// Format keeps the secrets out of whatever prints the credentials.
func (c Credentials) Format(out fmt.State, _ rune) { fmt.Fprintf(out, "credentials of %q", c.user) }

// Load reads the files. The password is used if the settings name no file for it.
func (s Settings) Load(password string) (c Credentials, err error) {
	if err := s.check(); err != nil {
		return c, err
	}
	if c.TLS, err = s.loadTLS(); err != nil {
		return c, err
	}
	switch {
	case s.TokenFile != "":
		c.token, err = ReadSecret(s.TokenFile)
		c.mechanism = oauth.Auth{Token: c.token}.AsMechanism()
		return c, err
	case s.User == "":
		return c, nil
	case s.PasswordFile != "":
		if password, err = ReadSecret(s.PasswordFile); err != nil {
			return c, err
		}
	case password == "":
		return c, fmt.Errorf("user %q needs a password: give --password-file FILE", s.User)
	}
	c.user, c.password = s.User, password
	switch strings.ToLower(s.Mechanism) {
	case "", "scram-sha-256":
		c.mechanism = scram.Auth{User: c.user, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		c.mechanism = scram.Auth{User: c.user, Pass: password}.AsSha512Mechanism()
	case "plain":
		c.mechanism = plain.Auth{User: c.user, Pass: password}.AsMechanism()
	default:
		return c, fmt.Errorf("--sasl %q is unknown: write scram-sha-256, scram-sha-512 or plain", s.Mechanism)
	}
	return c, nil
}

func (s Settings) encrypts() bool { return s.TLS || s.CA != "" || s.ClientCert != "" }

func (s Settings) check() error {
	switch {
	case s.ClientKey != "" && s.ClientCert == "":
		return errors.New("--client-key needs --client-cert")
	case s.User != "" && s.TokenFile != "":
		return errors.New("--user and --token-file are two ways to log in: give one")
	case s.User == "" && (s.PasswordFile != "" || s.Mechanism != ""):
		return errors.New("--password-file and --sasl need --user")
	case !s.encrypts() && (s.TokenFile != "" || strings.EqualFold(s.Mechanism, "plain")):
		return errors.New("--token-file and --sasl plain send the secret itself, so they need --tls")
	}
	return nil
}

func (s Settings) loadTLS() (config *tls.Config, err error) {
	if !s.encrypts() {
		return nil, nil
	}
	config = &tls.Config{MinVersion: tls.VersionTLS12}
	if s.CA != "" {
		if config.RootCAs, err = ReadAuthorities(s.CA); err != nil {
			return nil, err
		}
	}
	if s.ClientCert != "" {
		pair, err := ReadPair(s.ClientCert, s.ClientKey)
		if err != nil {
			return nil, err
		}
		// Left to choose, crypto/tls would silently show none to a server that trusts another authority.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return config, nil
}

// Options configures franz-go.
func (c Credentials) Options() (options []kgo.Opt) {
	if c.TLS != nil {
		options = append(options, kgo.DialTLSConfig(c.TLS))
	}
	if c.mechanism != nil {
		options = append(options, kgo.SASL(c.mechanism))
	}
	return options
}

// ReadSecret gives the one line of a file, without its end.
func ReadSecret(path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	if text = strings.TrimRight(text, "\n"); text == "" || strings.Contains(text, "\n") {
		return "", fmt.Errorf("%s must hold the secret on one line, and nothing else", path)
	}
	return text, nil
}

// ReadAuthorities reads a PEM file of certificates to trust.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM([]byte(text)) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return pool, nil
}

// ReadPair reads a certificate, with its chain, and its key. Without a file for the key, that is
// beside the certificate.
func ReadPair(certificate, key string) (tls.Certificate, error) {
	key = cmp.Or(key, certificate)
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if _, unreadable := errors.AsType[*os.PathError](err); err != nil && !unreadable {
		err = fmt.Errorf("%s and %s are not a certificate and its unencrypted key in PEM: %w", certificate, key, err)
	}
	return pair, err
}
