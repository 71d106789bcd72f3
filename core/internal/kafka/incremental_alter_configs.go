package kafka

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/internal/setting"
	"github.com/sluice/sluice/internal/meta"
)

type configEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

// incrementalAlterConfigs changes the settings that it names and leaves the others.
func (s *Server) incrementalAlterConfigs(c *call, request *kmsg.IncrementalAlterConfigsRequest) {
	var alterations []alteration
	for _, asked := range request.Resources {
		alterations = append(alterations, alteration{configResource{asked.ResourceType, asked.ResourceName},
			func(change *meta.Configure, current map[string]string) error {
				return applyEdits(change, current, asked.Configs)
			}})
	}
	s.alter(c, alterations, request.ValidateOnly, func(answers []kmsg.AlterConfigsResponseResource) {
		response := kmsg.NewPtrIncrementalAlterConfigsResponse()
		for _, answer := range answers {
			response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource(answer))
		}
		c.reply(response)
	})
}

func applyEdits(change *meta.Configure, current map[string]string, edits []configEdit) error {
	again := repeated(edits, func(edit configEdit) string { return edit.Name })
	for _, edit := range edits {
		definition, known := setting.Lookup(edit.Name)
		switch {
		case again[edit.Name]:
			return errRepeated
		case !known && edit.Op == kmsg.IncrementalAlterConfigOpDelete:
			// It is not set, as was asked.
		case !known:
			return refuse(kerr.InvalidConfig, "%.80q is not a topic setting", edit.Name)
		case edit.Op == kmsg.IncrementalAlterConfigOpDelete:
			change.Remove = append(change.Remove, edit.Name)
		case edit.Value == nil:
			return refuse(kerr.InvalidRequest, "%s has no value", edit.Name)
		case edit.Op == kmsg.IncrementalAlterConfigOpSet:
			change.Set[edit.Name] = *edit.Value
		case edit.Op != kmsg.IncrementalAlterConfigOpAppend && edit.Op != kmsg.IncrementalAlterConfigOpSubtract:
			return refuse(kerr.InvalidRequest, "there is no operation %d", edit.Op)
		case definition.Type != kmsg.ConfigTypeList:
			return refuse(kerr.InvalidConfig, "%s is not a list", edit.Name)
		default:
			list, _ := valueOf(definition, current)
			change.Set[edit.Name] = editList(list, *edit.Value, edit.Op == kmsg.IncrementalAlterConfigOpAppend)
		}
	}
	return nil
}

func editList(list, items string, add bool) string {
	split := func(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
	if add {
		return strings.Join(distinct(slices.Concat(split(list), split(items)), func(item string) string { return item }), ",")
	}
	unwanted := slices.Sorted(slices.Values(split(items)))
	return strings.Join(slices.DeleteFunc(split(list), func(item string) bool {
		_, found := slices.BinarySearch(unwanted, item)
		return found
	}), ",")
}
