package group

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/meta"
)

// Identity names a member.
type Identity struct {
	// ID is given out by the coordinator.
	ID string
	// Instance is the name that a static member keeps across its restarts, and otherwise empty.
	Instance string
}

// Member is a member as others see it. Its bytes must not be changed.
type Member struct {
	Identity
	Principal string
	ClientID  string
	// ClientHost is an address after a slash, as Kafka shows it.
	ClientHost string
	// Topics is what it subscribes to by name, and Partitions what it owns, in order. A classic member
	// has them only if it is a consumer, and partitions only while its group is stable.
	Topics     []string
	Partitions []meta.Key
	// These four are for a member under the consumer protocol. Target is what it is to own.
	Epoch         Generation
	Rack, Pattern string
	Target        []meta.Key
	// Metadata and Assignment are a classic member's own bytes.
	Metadata   []byte
	Assignment []byte
}

// Caller is who a request claims to come from.
type Caller struct {
	Group      string
	Member     Identity
	Generation Generation
}

// idPrefixBytesMax bounds the part of a member id that comes from the client.
const idPrefixBytesMax = 255

// newMemberID has Kafka's form, a name and a UUID, which people and some clients read.
func (c *Coordinator) newMemberID(name string) string {
	name = strings.ToValidUTF8(name[:min(len(name), idPrefixBytesMax)], "")
	random := c.env.Rand
	digits := fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())
	return strings.Join([]string{name, digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}
