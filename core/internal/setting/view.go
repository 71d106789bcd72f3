package setting

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/core/internal/filter"
	"github.com/sluice/sluice/internal/meta"
)

// appliesToView is false of a setting that a view leaves to its base.
func (d Definition) appliesToView() bool {
	return d.Name == meta.ViewOfSetting || d.Name == meta.ViewFilterSetting || d.Name == "visibility" || d.ignored
}

func checkView(topic *Topic, config map[string]string) error {
	_, filtered := config[meta.ViewFilterSetting]
	switch {
	case topic.ViewOf == "" && topic.ViewFilter == "":
		return nil
	case topic.ViewOf == "" || !filtered:
		return errors.New("a view needs both view.of and view.filter")
	}
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if definition, _ := Lookup(name); !definition.appliesToView() {
			return fmt.Errorf("%s: a view stores nothing, so set that on its base", name)
		}
	}
	if _, err := filter.Compile(topic.ViewFilter); err != nil {
		return fmt.Errorf("%s: %w", meta.ViewFilterSetting, err)
	}
	return nil
}
