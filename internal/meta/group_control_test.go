package meta

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOldRebalancesMakeRoomAndFreezesNeverDo(t *testing.T) {
	s := NewState()
	control := func(group string, action GroupAction) error {
		_, err := s.Apply(Command{ControlGroup: &ControlGroup{Group: group, Action: action}})
		return err
	}
	require.NoError(t, control("older", RebalanceGroup))
	require.NoError(t, control("newer", RebalanceGroup))
	for i := range GroupControlsMax - 1 {
		require.NoError(t, control(fmt.Sprint(i), FreezeGroup))
	}
	require.Zero(t, s.GroupControl("older").Rebalance)
	require.EqualValues(t, 2, s.GroupControl("newer").Rebalance)
	require.NoError(t, control("newer", FreezeGroup))
	require.ErrorContains(t, control("more", FreezeGroup), "unfreeze some")
	require.NoError(t, control("0", RebalanceGroup))
	require.NoError(t, control("1", UnfreezeGroup))
	require.NoError(t, control("more", FreezeGroup))
	require.ErrorIs(t, control("\xff", FreezeGroup), ErrGroupControl)

	restored, err := DecodeState(s.Encode())
	require.NoError(t, err)
	require.Equal(t, GroupControl{Group: "0", Frozen: true, Rebalance: 3}, restored.GroupControl("0"))
}
