package kafkaclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/login"
)

// Login is the flags for TLS and SASL, each of which is also a SLUICE_ variable.
type Login struct {
	settings login.Settings
	flags    *pflag.FlagSet
}

// AddLogin adds the flags to a command's.
func AddLogin(flags *pflag.FlagSet) *Login {
	l := new(Login)
	l.flags = l.settings.Flags()
	flags.AddFlagSet(l.flags)
	return l
}

// Credentials reads the variables and the files. A nil Login is anonymous.
func (l *Login) Credentials() (credentials login.Credentials, err error) {
	if l == nil {
		return credentials, nil
	}
	// A way to log in that is given as a flag sets aside the variables of the other.
	byToken, byUser := l.flags.Changed("token-file"), l.flags.Changed("user")
	aside := map[string]bool{"user": byToken, "password-file": byToken, "sasl": byToken, "token-file": byUser}
	l.flags.VisitAll(func(flag *pflag.Flag) {
		if err == nil && !aside[flag.Name] {
			err = program.ReadVariable(flag)
		}
	})
	if err == nil {
		credentials, err = l.settings.Load(os.Getenv(login.PasswordVariable))
	}
	if err != nil {
		err = program.Usagef("%w", err)
	}
	return credentials, err
}

// ExplainTLS says what to do about a failed handshake. It gives nil for any other error.
func ExplainTLS(err error) error {
	if name, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Errorf("%w: use a name that the certificate has", name)
	}
	if unverified, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: give the authority that signed it as --tls-ca FILE", unverified.Err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errors.New("it does not speak TLS: leave out --tls and what implies it")
	}
	if alert := remoteAlert(err); alert != nil {
		return fmt.Errorf("it ended the handshake (%w): check --client-cert", alert)
	}
	return nil
}
