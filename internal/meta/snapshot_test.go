package meta

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASnapshotWithNullInAListIsRefused(t *testing.T) {
	for _, snapshot := range []string{
		`{"brokers":[null]}`, `{"stores":[null]}`, `{"topics":[null]}`, `{"views":[null]}`,
		`{"topics":[{"partitions":[null]}]}`, `{"views":[{"partitions":[null]}]}`,
		`{"catalog":{"chains":[null]}}`, `{"flow":{"rules":[null]}}`,
	} {
		_, err := DecodeState([]byte(snapshot))
		require.ErrorContains(t, err, "null", snapshot)
	}
}

func TestAnEmptyListInASnapshotIsTheSameAsNone(t *testing.T) {
	none, err := DecodeState([]byte(`{}`))
	require.NoError(t, err)
	for _, snapshot := range []string{
		`{"catalog":{"chains":[],"garbage":[],"groups":{}}}`,
		`{"flow":{"rules":[],"gates":[],"bars":[],"members":[],"claims":[]}}`,
		`{"access":{"fingerprint":"","users":[],"acls":[],"founders":[],"token_keys":[]}}`,
		`{"group_controls":{"list":[]}}`,
	} {
		empty, err := DecodeState([]byte(snapshot))
		require.NoError(t, err)
		require.Equal(t, string(none.Encode()), string(empty.Encode()))
	}
}
