package serve

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/io/server"
)

// secretFiles are the flags that name a secret. None takes one, so no listing of flags, variables
// or processes can show it.
type secretFiles struct{ cluster, administrator string }

func (s *settings) addSecurityFlags(flags *pflag.FlagSet) {
	c, access := &s.config, &s.config.Access
	flags.BoolVar(&access.Authenticate, "auth", false, "make callers log in, and allow nothing without an ACL")
	flags.BoolVar(&access.Anonymous, "allow-anonymous", false, "let other machines in without a login; with --auth, as User:ANONYMOUS under its ACLs")
	flags.BoolVar(&access.IgnoreACLs, "ignore-acls", false, "start without --auth although the cluster has had it, and so let everybody do everything")
	flags.StringVar(&s.secrets.cluster, "cluster-secret-file", "", "`FILE` from 'sluice secret', the same on every node; it also puts TLS between them")
	flags.BoolVar(&access.ReplaceSecret, "replace-secret", false, "take this secret in place of one that was lost or has leaked, which deletes every user")
	flags.StringVar(&access.Administrator, "administrator", "", "`NAME` of a first user to make, once, with every right")
	flags.StringVar(&s.secrets.administrator, "administrator-password-file", "", "`FILE` that holds that user's password")
	flags.DurationVar(&access.TokenLifetime, "token-lifetime", access.TokenLifetime, "how long a token from this node is good for")
	flags.StringVar(&c.TLS.Cert, "tls-cert", "", "PEM `FILE` of the certificate for the Kafka and admin ports, read again when it changes")
	flags.StringVar(&c.TLS.Key, "tls-key", "", "PEM `FILE` of its key (default: that of --tls-cert)")
	flags.StringVar(&c.TLS.ClientCA, "tls-client-ca", "", "PEM `FILE` of the authorities whose certificates log a client in")
	flags.BoolVar(&c.TLS.RequireClientCert, "tls-require-client-cert", false, "refuse a client without such a certificate")
	flags.StringSliceVar(&c.TLS.Plaintext, "plaintext", nil, "`PORT` that goes without TLS: kafka, admin or the name of a --listener")
	flags.StringSliceVar(&c.AdminHosts, "admin-host", nil, "another `NAME` by which the admin port is reached without TLS")
	flags.StringVar(&c.SourceLogins, "source-logins", "", "TOML `FILE` that says how the archiver logs in at its sources")
}

func (f secretFiles) read(access *core.Access) (err error) {
	switch {
	case access.Authenticate && f.cluster == "":
		return errors.New("--auth needs --cluster-secret-file, even on a single node: make one with 'sluice secret FILE'")
	case (access.Administrator == "") != (f.administrator == ""):
		return errors.New("--administrator and --administrator-password-file go together")
	}
	if access.Secret, err = readSecret("--cluster-secret-file", f.cluster); err != nil {
		return err
	}
	access.AdministratorPassword, err = readSecret("--administrator-password-file", f.administrator)
	return err
}

func readSecret(flag, path string) (core.Secret, error) {
	if path == "" {
		return nil, nil
	}
	text, err := login.ReadSecret(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return core.Secret(text), nil
}

func describeAccess(c server.Config) string {
	access := "open to whoever can connect"
	switch {
	case c.Access.Authenticate && c.Access.Anonymous:
		access = "by ACLs, also without a login"
	case c.Access.Authenticate:
		access = "by login and ACLs"
	}
	var encrypted []string
	ports := []string{server.KafkaPort, server.AdminPort}
	for _, l := range c.Listeners {
		ports = append(ports, l.Name)
	}
	for _, port := range ports {
		if c.TLS.Covers(port) {
			encrypted = append(encrypted, port)
		}
	}
	if len(encrypted) == 0 {
		return access + ", without TLS"
	}
	if access += ", with TLS on " + strings.Join(encrypted, " and "); c.TLS.RequireClientCert {
		access += ", where clients need a certificate"
	}
	return access
}
