package auth

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/core/env"
)

const plain, bearer = "PLAIN", "OAUTHBEARER"

// MessageBytesMax bounds what a client sends in one step of a login.
const MessageBytesMax = 3072

var (
	errMalformed     = errors.New("the SASL message is malformed")
	errImpersonation = errors.New("nobody may act as another: leave the authorisation id empty")
)

// Mechanisms lists those that a connection may log in with. PLAIN sends the password itself.
func Mechanisms(encrypted bool) []string {
	names := []string{scramSHA256.name, scramSHA512.name, bearer}
	if encrypted {
		names = append(names, plain)
	}
	return names
}

// Login is the server's side of one SASL exchange.
type Login struct {
	guard     *Guard
	mechanism string
	host      string
	// scram is set between that mechanism's two steps.
	scram *scramExchange
}

// Begin takes one of Mechanisms.
func (g *Guard) Begin(mechanism, host string) *Login {
	return &Login{guard: g, mechanism: mechanism, host: host}
}

// Step answers the client's next message. The exchange is over once it gives a principal with a
// name, or an error. No error quotes the message.
func (l *Login) Step(t *env.Task, message []byte) (reply []byte, who Principal, err error) {
	switch text := string(message); {
	case len(message) > MessageBytesMax:
		err = l.refuse(errMalformed)
	case l.mechanism == plain:
		who, err = l.plain(t, text)
	case l.mechanism == bearer:
		who, err = l.bearer(text)
	case l.scram == nil:
		reply, err = l.scramFirst(text)
	default:
		reply, who, err = l.scramFinal(text)
	}
	return reply, who, err
}

func (l *Login) refuse(cause error) error {
	return l.guard.refuseLogin("", l.host, fmt.Errorf("%s: %w", l.mechanism, cause))
}

// plain follows RFC 4616.
func (l *Login) plain(t *env.Task, message string) (Principal, error) {
	switch fields := strings.SplitN(message, "\x00", 4); {
	case len(fields) != 3:
		return Principal{}, l.refuse(errMalformed)
	case fields[0] != "" && fields[0] != fields[1]:
		return Principal{}, l.refuse(errImpersonation)
	default:
		return l.guard.CheckPassword(t, fields[1], fields[2], l.host)
	}
}

// bearer follows RFC 7628, and passes over extensions. It fails at once and not after a further
// round, since Kafka's reply has room for the reason.
func (l *Login) bearer(message string) (Principal, error) {
	actsAs, rest, ok := cutHeader(message)
	var token string
	for pair := range strings.SplitSeq(rest, "\x01") {
		if value, found := strings.CutPrefix(pair, "auth="); found {
			if kind, text, _ := strings.Cut(value, " "); strings.EqualFold(kind, "Bearer") {
				token = strings.TrimSpace(text)
			}
		}
	}
	if !ok || token == "" {
		return Principal{}, l.refuse(errMalformed)
	}
	who, err := l.guard.VerifyToken(token, l.host)
	if err == nil && actsAs != "" && userPrefix+actsAs != who.Name {
		return Principal{}, l.refuse(errImpersonation)
	}
	return who, err
}

// cutHeader takes off the GS2 header of RFC 5801. No mechanism here binds to the channel.
func cutHeader(message string) (actsAs, rest string, ok bool) {
	fields := strings.SplitN(message, ",", 3)
	if len(fields) < 3 || fields[0] != "n" && fields[0] != "y" {
		return "", "", false
	}
	actsAs, named := strings.CutPrefix(fields[1], "a=")
	return unescapeName.Replace(actsAs), fields[2], named || actsAs == ""
}

var unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")
