// Package secure holds what the ports share of TLS: certificates that reload, the nodes' own
// certificate, and the bounds on a handshake.
package secure

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
)

// handshakeBytesMax is ample for a chain of several RSA certificates. crypto/tls alone would
// hold over 256 KiB for a peer that nobody knows.
const handshakeBytesMax = 24 << 10

var errLongHandshake = fmt.Errorf("the peer's part of it is longer than %d bytes", handshakeBytesMax)

// Handshake is a connection from which only a little can be read until Finish.
type Handshake struct {
	net.Conn
	readBytes int
	finished  bool
}

func (h *Handshake) Read(into []byte) (int, error) {
	if h.finished {
		return h.Conn.Read(into)
	}
	if h.readBytes >= handshakeBytesMax {
		return 0, errLongHandshake
	}
	n, err := h.Conn.Read(into[:min(len(into), handshakeBytesMax-h.readBytes)])
	h.readBytes += n
	return n, err
}

// Began reports whether the peer has sent anything. A probe of the port does not.
func (h *Handshake) Began() bool { return h.readBytes > 0 }

// Finish lifts the bound. It must not be called during a Read.
func (h *Handshake) Finish() { h.finished = true }

// Subject is the name in the peer's verified certificate as Kafka writes it, or empty.
func Subject(state tls.ConnectionState) string {
	if len(state.VerifiedChains) == 0 {
		return ""
	}
	// Certificate.Subject would put the parts in an order of its own, and drop repeated ones.
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(state.VerifiedChains[0][0].RawSubject, &name); err != nil {
		return ""
	}
	return name.String()
}
