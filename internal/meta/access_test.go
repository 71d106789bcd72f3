package meta

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChangeOfAccessAppliesWholeOrNotAtAll(t *testing.T) {
	s, secret := NewState(), []byte("ours")
	apply := func(change ChangeAccess) error {
		logged, err := DecodeCommand(Command{Access: &change}.Encode())
		require.NoError(t, err)
		_, err = s.Apply(logged)
		return err
	}
	full := ChangeAccess{Fingerprint: secret, Stamp: 1, User: &ChangeUser{Name: "ann", Set: []Verifier{{Mechanism: 1}}}}
	for i := range ACLsMax {
		full.Grant = append(full.Grant, ACL{Name: fmt.Sprint(i), Operation: 14})
	}
	require.NoError(t, apply(full))
	before := s.Encode()

	leave := &ChangeUser{Name: "ann", Delete: true}
	require.ErrorIs(t, apply(ChangeAccess{Fingerprint: secret, User: leave, Grant: []ACL{{Name: "more"}}}), ErrFull)
	require.ErrorIs(t, apply(ChangeAccess{Fingerprint: []byte("theirs"), User: leave}), ErrOtherSecret)
	require.ErrorIs(t, apply(ChangeAccess{Fingerprint: secret, User: &ChangeUser{Name: "ann", Drop: []Mechanism{1, 2}}}), ErrUnknownUser)
	require.Equal(t, before, s.Encode())

	decoded, err := DecodeState(before)
	require.NoError(t, err)
	require.Equal(t, s.Access, decoded.Access)
	require.NoError(t, apply(ChangeAccess{Fingerprint: secret, Revoke: []ACLFilter{{Name: "7"}}, Grant: []ACL{{Name: "more"}, full.Grant[0]}}))
	require.Len(t, s.Access.ACLs, ACLsMax)
}
