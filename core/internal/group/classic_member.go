package group

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/core/env"
)

// Protocol is a way of assigning that a member knows, with what the leader needs to use it.
type Protocol struct {
	Name     string
	Metadata []byte
}

// Profile is what a member says of itself each time it joins.
type Profile struct {
	Principal        string
	ClientID         string
	ClientHost       string
	SessionTimeout   time.Duration
	RebalanceTimeout time.Duration
	// Protocols is in order of preference.
	Protocols []Protocol
}

// member replaces its byte strings and never changes them, so answers can share them.
type member struct {
	Identity
	Profile
	assignment []byte

	// expires is when the member is removed, unless it is heard from or is waiting for us.
	expires env.Instant
	// joined and synced are the requests that wait for the rest of the group.
	joined func(Joined)
	synced func(Synced)
	// held counts answers that wait for the journal.
	held int
	// newcomer is set until the member's first generation.
	newcomer bool
	// owesSync is set from the start of a generation until the member asks for its assignment.
	owesSync bool
	// admitted is the revision at which the gate was last asked.
	admitted uint64
}

func (p Profile) clone() Profile {
	p.Principal, p.ClientID, p.ClientHost = strings.Clone(p.Principal), strings.Clone(p.ClientID), strings.Clone(p.ClientHost)
	p.Protocols = slices.Clone(p.Protocols)
	for i, protocol := range p.Protocols {
		p.Protocols[i] = Protocol{Name: strings.Clone(protocol.Name), Metadata: bytes.Clone(protocol.Metadata)}
	}
	return p
}

func (p Profile) reader() Reader {
	return Reader{Principal: p.Principal, ClientID: p.ClientID, Host: strings.TrimPrefix(p.ClientHost, "/")}
}

func (p Profile) bytes() int64 {
	size := len(p.Principal) + len(p.ClientID) + len(p.ClientHost)
	for _, protocol := range p.Protocols {
		size += protocolBytes + len(protocol.Name) + len(protocol.Metadata)
	}
	return int64(size)
}

func (p Profile) metadata(name string) []byte {
	for _, protocol := range p.Protocols {
		if protocol.Name == name {
			return protocol.Metadata
		}
	}
	return nil
}

func sameProtocols(a, b []Protocol) bool {
	return slices.EqualFunc(a, b, func(a, b Protocol) bool { return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata) })
}

// distinct keeps the first protocol of each name.
func distinct(protocols []Protocol) (kept []Protocol) {
	for _, protocol := range protocols {
		if !slices.ContainsFunc(kept, func(p Protocol) bool { return p.Name == protocol.Name }) {
			kept = append(kept, protocol)
		}
	}
	return kept
}

func (m *member) bytes() int64 {
	return memberBytes + int64(len(m.ID)+len(m.Instance)+len(m.assignment)) + m.Profile.bytes()
}

// waiting reports whether the member cannot be expected to send heartbeats. A newcomer's join
// does not count: its client may have given up and joined again under another id.
func (m *member) waiting() bool {
	return m.held > 0 || m.synced != nil || m.joined != nil && !m.newcomer
}
