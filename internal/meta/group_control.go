package meta

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// GroupControlsMax bounds the groups that have a control, and so those that are frozen.
	GroupControlsMax = 4096
	// controlledNameBytesMax keeps the controls small, since every node holds them all.
	controlledNameBytesMax = 1024
)

// ErrGroupControl is why a ControlGroup is refused.
var ErrGroupControl = errors.New("the group cannot be controlled")

// RebalanceSerial numbers the rebalances that operators ask for, of all groups together.
type RebalanceSerial uint64

// GroupControl is what operators have asked of a consumer group, which need not exist.
type GroupControl struct {
	Group  string `json:"group"`
	Frozen bool   `json:"frozen,omitempty"`
	// Rebalance is the last that was asked for. The group remembers the last that it made.
	Rebalance RebalanceSerial `json:"rebalance,omitempty"`
}

// GroupControls is those of all groups.
type GroupControls struct {
	// List is sorted by group.
	List       []GroupControl  `json:"list,omitempty"`
	Rebalances RebalanceSerial `json:"rebalances,omitempty"`
}

// GroupAction is what ControlGroup does.
type GroupAction string

// The actions on a group.
const (
	FreezeGroup    GroupAction = "freeze"
	UnfreezeGroup  GroupAction = "unfreeze"
	RebalanceGroup GroupAction = "rebalance"
)

// ControlGroup changes the control of a group.
type ControlGroup struct {
	Group  string      `json:"group"`
	Action GroupAction `json:"action"`
}

// GroupControl gives one that asks for nothing if the group has none.
func (s *State) GroupControl(group string) GroupControl {
	if at, found := s.GroupControls.search(group); found {
		return s.GroupControls.List[at]
	}
	return GroupControl{Group: group}
}

func (c *GroupControls) search(group string) (at int, found bool) {
	return slices.BinarySearchFunc(c.List, group, func(control GroupControl, group string) int { return strings.Compare(control.Group, group) })
}

// Check refuses a name that is too long to keep, or that JSON would not carry unchanged.
func (c ControlGroup) Check() error {
	if c.Group == "" || len(c.Group) > controlledNameBytesMax || !utf8.ValidString(c.Group) {
		return fmt.Errorf("%w: its name must be from 1 to %d bytes of UTF-8", ErrGroupControl, controlledNameBytesMax)
	}
	return nil
}

func (s *State) controlGroup(change ControlGroup) error {
	if err := change.Check(); err != nil {
		return err
	}
	control := s.GroupControl(change.Group)
	switch change.Action {
	case FreezeGroup, UnfreezeGroup:
		control.Frozen = change.Action == FreezeGroup
	case RebalanceGroup:
		control.Rebalance = s.GroupControls.Rebalances + 1
	default:
		return fmt.Errorf("%w: there is no action %q", ErrGroupControl, change.Action)
	}
	if err := s.GroupControls.put(control); err != nil {
		return err
	}
	s.touch(Shared)
	return nil
}

func (c *GroupControls) put(control GroupControl) error {
	at, found := c.search(control.Group)
	if found {
		c.List = slices.Delete(c.List, at, at+1)
	}
	if !control.Frozen && control.Rebalance == 0 {
		return nil
	}
	if len(c.List) >= GroupControlsMax && !c.dropOldest() {
		return fmt.Errorf("%w: %d groups are frozen already: unfreeze some", ErrGroupControl, GroupControlsMax)
	}
	at, _ = c.search(control.Group)
	c.List, c.Rebalances = slices.Insert(c.List, at, control), max(c.Rebalances, control.Rebalance)
	return nil
}

// dropOldest forgets the earliest rebalance of a group that is not frozen, which is long done.
func (c *GroupControls) dropOldest() (dropped bool) {
	oldest := -1
	for at, control := range c.List {
		if !control.Frozen && (oldest < 0 || control.Rebalance < c.List[oldest].Rebalance) {
			oldest = at
		}
	}
	if oldest >= 0 {
		c.List = slices.Delete(c.List, oldest, oldest+1)
	}
	return oldest >= 0
}
