package meta

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/require"
)

func TestAWindowFollowsItsZoneThroughDaylightSavingForDecades(t *testing.T) {
	var night Window
	require.NoError(t, night.UnmarshalText([]byte("22:15-02:30")))
	set := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"Europe/Berlin", "Australia/Lord_Howe", "America/St_Johns", "Asia/Kathmandu", "UTC"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		rule := StoredRule{Rule: Rule{During: []Window{night}}, Shifts: ShiftsOf(zone, set)}
		require.LessOrEqual(t, len(rule.Shifts), 2*zoneYears+1)
		for at := set; at.Year() < 2026+zoneYears; at = at.Add(431 * time.Minute) {
			if clock := at.In(zone).Format("15:04"); rule.InForce(at) != (clock >= "22:15" || clock < "02:30") {
				t.Fatalf("the rule is wrong about %s", at.In(zone))
			}
		}
	}
}

func TestAWindowIsTwoTimesOfDay(t *testing.T) {
	for _, text := range []string{"", "08:00", "8-20", "08:00-08:00", "08:60-09:00", "24:00-01:00", "08:00-25:00", "08:00-09:00-10:00"} {
		require.Error(t, new(Window).UnmarshalText([]byte(text)), text)
	}
	var all Window
	require.NoError(t, all.UnmarshalText([]byte("00:00-24:00")))
	require.True(t, all.holds(0) && all.holds(minutesPerDay-1))
}

func changeOfFlow(s *State, change FlowChange) error {
	_, err := s.Apply(Command{Flow: &change})
	return err
}

func TestABadRuleOrControlChangesNothing(t *testing.T) {
	one, rule := new(int64(1)), func(r Rule) FlowChange { return FlowChange{SetRule: &StoredRule{Rule: r}} }
	for words, change := range map[string]FlowChange{
		"a rule's name":      rule(Rule{Name: "../x", ReadRate: one}),
		"as in User:alice":   rule(Rule{Name: "a", ReadRate: one, Principal: "alice"}),
		"for everybody":      rule(Rule{Name: "a", ReadRate: one, Principal: "User:*"}),
		"limits nothing":     rule(Rule{Name: "a", Group: "g"}),
		"cannot be negative": rule(Rule{Name: "a", ReadRate: new(int64(-2))}),
		"needs a read rate":  rule(Rule{Name: "a", WriteRate: one, AboveLag: 5}),
		"close the topic":    rule(Rule{Name: "a", WriteRate: new(int64)}),
		"in no group":        rule(Rule{Name: "a", WriteRate: one, Group: "g"}),
		"needs a window":     rule(Rule{Name: "a", ReadRate: one, Zone: "UTC"}),
		"rising counts":      rule(Rule{Name: "a", Backoff: []Backoff{{3, 1}, {3, 2}}}),
		"a pause is from":    rule(Rule{Name: "a", PauseMillis: new(int64(1 << 62))}),
		"at most 255 bytes":  rule(Rule{Name: "a", ReadRate: one, ClientID: strings.Repeat("x", 256)}),
		`create "x"`:         rule(Rule{Name: "a", ReadRate: one, Topic: "x"}),
		`create "y"`:         {Topic: "y", Gate: &GateChange{NoPublishing: new(true)}},
		`create "z"`:         {Bar: &Bar{"g", "z"}},
		"no such rule":       {DeleteRule: new("a")},
		"needs a group":      {Bar: &Bar{}},
		"no such bar":        {Unbar: &Bar{Group: "g"}},
	} {
		s := NewState()
		require.ErrorContains(t, changeOfFlow(s, change), words)
		require.Equal(t, NewState().Encode(), s.Encode())
	}
}

func TestOnlyNamedGroupsHaveMembersAndThoseAreBounded(t *testing.T) {
	s := NewState()
	require.NoError(t, changeOfFlow(s, FlowChange{Bar: &Bar{Group: "billing"}}))
	joined := []Membership{{Group: "billing2"}}
	for i := range GroupClientsMax + 1 {
		joined = append(joined, Membership{"billing", Client{ID: fmt.Sprint(i)}})
	}
	_, err := s.Apply(Command{FlowReport: &FlowReport{Joined: joined}})
	require.NoError(t, err)
	require.Len(t, s.Flow.Members, GroupClientsMax)
	require.Empty(t, s.Flow.MembersOf("billing2"))

	restored, err := DecodeState(s.Encode())
	require.NoError(t, err)
	require.Equal(t, s.Flow, restored.Flow)
	require.NoError(t, changeOfFlow(s, FlowChange{Unbar: &Bar{Group: "billing"}}))
	require.Empty(t, s.Flow.Members)
}
