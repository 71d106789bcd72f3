package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The settings that make a topic a view.
const (
	ViewOfSetting     = "view.of"
	ViewFilterSetting = "view.filter"
)

// Why a change that concerns a view was refused.
var (
	ErrView   = errors.New("that cannot be done to a view")
	ErrViewed = errors.New("the topic has views")
)

// IsView reports whether the topic stores nothing, and shows some of the records of its Base.
func (t *Topic) IsView() bool { return t.Base != TopicID{} }

// MarshalJSON leaves out the partitions of a view, which are its base's.
func (t *Topic) MarshalJSON() ([]byte, error) {
	type fields Topic
	stored := fields(*t)
	if t.IsView() {
		stored.Partitions = nil
	}
	return json.Marshal(&stored)
}

// Readable lists the topics and then the views.
func (s *State) Readable() []*Topic { return slices.Concat(s.Topics, s.Views) }

// ViewsOf lists the views of a topic, by name.
func (s *State) ViewsOf(base TopicID) []*Topic {
	return slices.DeleteFunc(slices.Clone(s.Views), func(view *Topic) bool { return view.Base != base })
}

func (s *State) checkView(c CreateTopic) error {
	base := s.Topic(c.Base)
	switch {
	case base == nil:
		return ErrUnknownTopic
	case base.IsView():
		return fmt.Errorf("%w: %s is itself a view: make one of its base, with both filters", ErrView, base.Name)
	case len(s.Views) >= viewsMax:
		return fmt.Errorf("%w than %d views: delete some", ErrFull, viewsMax)
	}
	return s.checkViewRoom(len(base.Partitions))
}

func (s *State) addView(view *Topic) {
	s.Views = slices.Insert(s.Views, placeByName(s.Views, view.Name), view)
	s.followBase(view)
}

func (s *State) followBase(view *Topic) {
	view.Partitions = s.Topic(view.Base).Partitions
	s.touch(view.ID)
}

func (s *State) checkUnviewed(topic *Topic) error {
	const namedMax = 5
	views := s.ViewsOf(topic.ID)
	if len(views) == 0 {
		return nil
	}
	var names []string
	for _, view := range views[:min(len(views), namedMax)] {
		names = append(names, view.Name)
	}
	if len(views) > namedMax {
		names = append(names, fmt.Sprintf("and %d more", len(views)-namedMax))
	}
	return fmt.Errorf("%w: first delete %s", ErrViewed, strings.Join(names, ", "))
}
