package web

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/promise"
)

// openapi.json follows the code wherever that goes. The record is what notices a loss.
func TestRoutesAreAsPromised(t *testing.T) {
	d := newDescriber(t)
	var lines []string
	for path, operations := range d.document()["paths"].(map[string]object) {
		for method, operation := range operations {
			lines = append(lines, d.promises(strings.ToUpper(method)+" "+path, operation.(object))...)
		}
	}
	lines = append(lines, d.flatten("any route: error ", d.schema(reflect.TypeFor[problem]()), nil)...)
	lines = append(lines, d.flatten("POST /v1/topics/{topic}/records: envelope ", d.schema(reflect.TypeFor[envelope]()), nil)...)
	promise.Keep(t, "../../../docs/promises/routes.txt", lines)
}

// promises lists a route, its parameters, and the fields of its bodies.
func (d describer) promises(route string, operation object) []string {
	lines := []string{route}
	parameters, _ := operation["parameters"].([]object)
	for _, parameter := range parameters {
		lines = append(lines, d.flatten(fmt.Sprintf("%s: %s %s", route, parameter["in"], parameter["name"]), parameter["schema"].(object), nil)...)
	}
	responses := operation["responses"].(object)
	for part, body := range (object{"request": operation["requestBody"], "answer": responses["200"], "error": responses["default"]}) {
		body, _ := body.(object)
		content, _ := body["content"].(object)
		for mediaType, media := range content {
			if schema, described := media.(object)["schema"].(object); described {
				lines = append(lines, d.flatten(route+": "+part+" ", schema, nil)...)
			} else {
				lines = append(lines, route+": "+part+" as "+mediaType)
			}
		}
	}
	return lines
}

// flatten gives the path and the type of each value in a schema. It leaves out the names of schemas, which
// are Go's and no promise. Around is those that the schema lies within.
func (d describer) flatten(path string, schema object, around []string) (lines []string) {
	leaf := func(kind string) []string { return []string{strings.TrimSpace(path) + " " + kind} }
	if reference, refers := schema["$ref"].(string); refers {
		name := reference[strings.LastIndexByte(reference, '/')+1:]
		if slices.Contains(around, name) {
			return leaf("recursive")
		}
		return d.flatten(path, d.schemas[name].(object), append(around, name))
	}
	if valueOrNull, nullable := schema["oneOf"].([]object); nullable {
		return d.flatten(path, valueOrNull[0], around)
	}
	if items, isArray := schema["items"].(object); isArray {
		return d.flatten(path+"[]", items, around)
	}
	if values, isMap := schema["additionalProperties"].(object); isMap {
		return d.flatten(path+"{}", values, around)
	}
	if properties, isStruct := schema["properties"].(object); isStruct {
		for name, property := range properties {
			lines = append(lines, d.flatten(path+"."+name, property.(object), around)...)
		}
		return lines
	}
	switch kind := schema["type"].(type) {
	case string:
		return leaf(kind)
	case []string:
		return leaf(strings.Join(kind, " or "))
	}
	return leaf("any")
}
