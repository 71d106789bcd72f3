package auth

import (
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
)

const nonceBytes = 18

// scramExchange is RFC 5802 between its two steps. It is not left to a library, because those
// refuse the nonce that older librdkafka sends.
type scramExchange struct {
	challenge
	header, nonce string
	// transcript is the messages so far, which the proof signs.
	transcript string
}

// scramFirst passes over extensions, except the mandatory kind, which comes before the name.
func (l *Login) scramFirst(message string) ([]byte, error) {
	actsAs, bare, ok := cutHeader(message)
	fields := strings.SplitN(bare, ",", 3)
	if !ok || len(fields) < 2 {
		return nil, l.refuse(errMalformed)
	}
	name, named := strings.CutPrefix(fields[0], "n=")
	nonce, hasNonce := strings.CutPrefix(fields[1], "r=")
	if name = unescapeName.Replace(name); !named || !hasNonce || name == "" || nonce == "" {
		return nil, l.refuse(errMalformed)
	}
	if actsAs != "" && actsAs != name {
		return nil, l.refuse(errImpersonation)
	}
	s := scramSHA256
	if l.mechanism == scramSHA512.name {
		s = scramSHA512
	}
	e := &scramExchange{challenge: l.guard.challengeFor(name, s), header: message[:len(message)-len(bare)],
		nonce: nonce + hex.EncodeToString(randomBytes(l.guard.env.Rand, nonceBytes))}
	reply := fmt.Sprintf("r=%s,s=%s,i=%d", e.nonce, base64.StdEncoding.EncodeToString(e.salt), e.iterations)
	e.transcript, l.scram = bare+","+reply, e
	return []byte(reply), nil
}

// scramFinal costs a few hashes, so it runs on the loop: in SCRAM it is the client that stretches.
func (l *Login) scramFinal(message string) ([]byte, Principal, error) {
	e, s := l.scram, l.scram.scheme
	at := strings.LastIndex(message, ",p=")
	if at < 0 {
		return nil, Principal{}, l.refuse(errMalformed)
	}
	proof, err := base64.StdEncoding.DecodeString(message[at+len(",p="):])
	fields := strings.SplitN(message[:at], ",", 3)
	// Older librdkafka puts its own nonce before the whole one again. Kafka takes that too.
	if err != nil || len(proof) != s.keyBytes || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(e.header)) ||
		!strings.HasPrefix(fields[1], "r=") || !strings.HasSuffix(fields[1], e.nonce) {
		return nil, Principal{}, l.refuse(errMalformed)
	}
	transcript := e.transcript + "," + message[:at]
	subtle.XORBytes(proof, proof, s.sign(e.storedKey, transcript))
	who, err := l.guard.judge(e.challenge, s.digest(proof), l.host)
	if err != nil {
		return nil, who, err
	}
	return base64.StdEncoding.AppendEncode([]byte("v="), s.sign(e.serverKey, transcript)), who, nil
}
