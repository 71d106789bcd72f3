package setting

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBothOfKafkasWaysToSetNoLocalLimitAreUnlimited(t *testing.T) {
	for value, want := range map[string]int64{"-2": Unlimited, "-1": Unlimited, "0": 0, "5": 5} {
		topic, err := Parse(map[string]string{"local.retention.ms": value, "local.retention.bytes": value})
		require.NoError(t, err)
		require.Equal(t, Retention{want, want}, topic.Local)
	}
}

func TestABadSettingIsNamedAndTheOthersStillApply(t *testing.T) {
	topic, err := Parse(map[string]string{"local.retention.ms": "-3", "retention.ms": "7", "visibility": "acks"})
	require.EqualError(t, err, "local.retention.ms: -3 is too low: the least is -2")
	want := defaults
	want.Retention.Millis = 7
	require.Equal(t, want, *topic)
}

func TestTheLevelTierOutranksEveryOtherReasonToAcknowledge(t *testing.T) {
	config := map[string]string{"durability": "tier", "flush.messages": "1"}
	_, err := CheckNew(config, Offer{})
	require.ErrorContains(t, err, "start it with --tier")
	require.ErrorContains(t, CheckChange(nil, config, Offer{}), "start it with --tier")
	topic, err := CheckNew(config, Offer{RemoteTier: true})
	require.NoError(t, err)
	require.Equal(t, Tier, topic.AckLevel(1))
}

func FuzzParse(f *testing.F) {
	for _, definition := range Definitions(nil) {
		f.Add(definition.Name, definition.Default)
		f.Add(definition.Name, "-9223372036854775808")
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		topic, err := Parse(map[string]string{name: value})
		if err != nil {
			require.Equal(t, defaults, *topic)
		}
		require.GreaterOrEqual(t, min(topic.Retention.Millis, topic.Retention.Bytes, topic.Local.Millis, topic.Local.Bytes), int64(Unlimited))
		require.Contains(t, []Level{Memory, Written, Synced, Tier}, topic.AckLevel(1))
	})
}
