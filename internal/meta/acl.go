package meta

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Wildcard is the literal name of every resource, and the host that stands for all.
const Wildcard = "*"

// ACL allows or denies one operation, as in Kafka.
type ACL struct {
	// Principal is "User:" and then a user's name, a certificate's subject, or "*" for everybody.
	Principal string
	// Host is the client's IP address, or "*".
	Host      string
	Operation kmsg.ACLOperation
	Resource  kmsg.ACLResourceType
	// Name is the resource's, or how it begins. The literal "*" stands for all.
	Name       string
	Pattern    kmsg.ACLResourcePatternType
	Permission kmsg.ACLPermissionType
}

// Compare puts the ACLs of one resource pattern together.
func (a ACL) Compare(b ACL) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
		cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation),
		cmp.Compare(a.Permission, b.Permission))
}

// Covers reports whether the ACL's pattern takes in a resource's name.
func (a ACL) Covers(name string) bool {
	if a.Pattern == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, a.Name)
	}
	return a.Name == name || a.Name == Wildcard
}

// ACLFilter selects ACLs. A field that is empty, or is Kafka's "any", selects all. The pattern
// "match" selects those that cover the name.
type ACLFilter ACL

// Selects reports whether the ACL passes the filter.
func (f ACLFilter) Selects(a ACL) bool {
	named := passes(f.Name, "", a.Name) && passes(f.Pattern, kmsg.ACLResourcePatternTypeAny, a.Pattern)
	if f.Pattern == kmsg.ACLResourcePatternTypeMatch {
		named = f.Name == "" || a.Covers(f.Name)
	}
	return named && passes(f.Principal, "", a.Principal) && passes(f.Host, "", a.Host) &&
		passes(f.Resource, kmsg.ACLResourceTypeAny, a.Resource) && passes(f.Operation, kmsg.ACLOperationAny, a.Operation) &&
		passes(f.Permission, kmsg.ACLPermissionTypeAny, a.Permission)
}

func passes[T comparable](wanted, every, actual T) bool {
	var unset T
	return wanted == unset || wanted == every || wanted == actual
}

// storedACL has Kafka's numbers. The names that kmsg would write are not ours to keep, and it
// cannot read all of them back.
type storedACL struct {
	Principal  string `json:"principal,omitempty"`
	Host       string `json:"host,omitempty"`
	Operation  int8   `json:"operation,omitempty"`
	Resource   int8   `json:"resource,omitempty"`
	Name       string `json:"name,omitempty"`
	Pattern    int8   `json:"pattern,omitempty"`
	Permission int8   `json:"permission,omitempty"`
}

// MarshalJSON gives the stored form.
func (a ACL) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedACL{a.Principal, a.Host, int8(a.Operation), int8(a.Resource), a.Name, int8(a.Pattern), int8(a.Permission)})
}

// UnmarshalJSON reads the stored form.
func (a *ACL) UnmarshalJSON(data []byte) error {
	var s storedACL
	err := json.Unmarshal(data, &s)
	*a = ACL{s.Principal, s.Host, kmsg.ACLOperation(s.Operation), kmsg.ACLResourceType(s.Resource), s.Name,
		kmsg.ACLResourcePatternType(s.Pattern), kmsg.ACLPermissionType(s.Permission)}
	return err
}

// MarshalJSON gives the stored form.
func (f ACLFilter) MarshalJSON() ([]byte, error) { return ACL(f).MarshalJSON() }

// UnmarshalJSON reads the stored form.
func (f *ACLFilter) UnmarshalJSON(data []byte) error { return (*ACL)(f).UnmarshalJSON(data) }
