package login

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/sluice/sluice/internal/textfile"
)

// Sources is the path of a file that says how to log in at the clusters that are archived, or empty.
//
//	[[source]]
//	brokers = ["kafka1:9093", "kafka2:9093"]
//	tls-ca = "kafka-ca.pem"
//	user = "archiver"
//	password-file = "archiver.password"
type Sources string

type source struct {
	Brokers []string `toml:"brokers"`
	Settings
}

// Check reads the file, and all that it names.
func (path Sources) Check() error {
	sources, err := path.read()
	for _, s := range sources {
		if _, err := path.load(s); err != nil {
			return err
		}
	}
	return err
}

// For gives the credentials of the entry that lists every one of the brokers, or else none. A
// topic's settings choose the brokers, and must not be able to send a password elsewhere.
func (path Sources) For(brokers []string) (Credentials, error) {
	sources, err := path.read()
	var partial error
	for _, s := range sources {
		unlisted := slices.DeleteFunc(slices.Clone(brokers), func(broker string) bool { return slices.Contains(s.Brokers, broker) })
		if len(unlisted) == 0 {
			return path.load(s)
		}
		if len(unlisted) < len(brokers) {
			partial = fmt.Errorf("%s lists only some of these brokers: add %s", path, strings.Join(unlisted, ", "))
		}
	}
	return Credentials{}, errors.Join(err, partial)
}

func (path Sources) read() ([]source, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.ReadTOML(string(path))
	if err != nil {
		return nil, err
	}
	var file struct {
		Sources []source `toml:"source"`
	}
	layout, err := toml.Decode(text, &file)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		// The parser's message quotes the text, which may be a password put there by mistake.
		return nil, fmt.Errorf("%s, line %d: this is not valid TOML", path, syntax.Position.Line)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if unknown := layout.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("%s: %s is not a setting: a [[source]] has brokers, tls, tls-ca, client-cert, client-key, user, password-file, sasl and token-file",
			path, unknown[0])
	}
	if slices.ContainsFunc(file.Sources, func(s source) bool { return len(s.Brokers) == 0 }) {
		return nil, fmt.Errorf(`%s: each [[source]] needs brokers = ["HOST:PORT"]`, path)
	}
	return file.Sources, nil
}

func (path Sources) load(s source) (Credentials, error) {
	for _, file := range []*string{&s.CA, &s.ClientCert, &s.ClientKey, &s.PasswordFile, &s.TokenFile} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(string(path)), *file)
		}
	}
	credentials, err := s.Load("")
	if err != nil {
		err = fmt.Errorf("%s, source %s: %w", path, s.Brokers[0], err)
	}
	return credentials, err
}
