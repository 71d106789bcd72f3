package web

import (
	"encoding"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/promise"
)

type object = map[string]any

func TestOpenAPIFileMatchesTheRoutes(t *testing.T) {
	want, err := json.MarshalIndent(newDescriber(t).document(), "", " ")
	require.NoError(t, err)
	if promise.Updating() {
		require.NoError(t, os.WriteFile("openapi.json", append(want, '\n'), 0o644))
		return
	}
	// Descriptions come from comments, and a better comment elsewhere is no reason to fail here.
	wording := regexp.MustCompile(`(?m)^ *"description": ".*\n|,$`)
	require.True(t, wording.ReplaceAllString(string(want)+"\n", "") == wording.ReplaceAllString(string(openAPI), ""),
		"openapi.json is out of date: go test ./io/internal/web -run OpenAPI -update")
}

type describer struct {
	t       *testing.T
	schemas object
	named   map[string]reflect.Type
	// comments has, for each package, those of "Type" and of "Type.Field".
	comments map[string]map[string]string
}

func newDescriber(t *testing.T) describer {
	return describer{t: t, schemas: object{}, named: map[string]reflect.Type{}, comments: map[string]map[string]string{}}
}

func (d describer) document() object {
	paths := map[string]object{}
	for _, r := range table {
		path := strings.NewReplacer("{$}", "", "...}", "}").Replace(r.path)
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(r.method)] = d.operation(r, path)
	}
	return object{"openapi": "3.1.0", "paths": paths,
		"info": object{"title": "Sluice", "version": "1", "description": "The admin port. x-right is the ACL right that an operation needs."},
		"components": object{"schemas": d.schemas, "responses": object{"Problem": object{"description": "A refusal or a failure",
			"content": object{jsonType: object{"schema": d.schema(reflect.TypeFor[problem]())}}}}}}
}

func (d describer) operation(r route, path string) object {
	require.NotEmpty(d.t, r.summary, path)
	answer := object{}
	if r.response != nil {
		answer["schema"] = d.schema(r.response)
	}
	o := object{"summary": r.summary, "x-right": d.right(r), "responses": object{
		"200":     object{"description": "Done", "content": object{r.mediaType: answer}},
		"default": object{"$ref": "#/components/responses/Problem"}}}
	if r.failure != nil {
		o["responses"].(object)["default"] = object{"description": "A refusal or a failure", "content": object{jsonType: object{"schema": d.schema(r.failure)}}}
	}
	if parameters := d.parameters(r, path); len(parameters) > 0 {
		o["parameters"] = parameters
	}
	bodies := object{}
	for _, mediaType := range r.accepts {
		bodies[mediaType] = object{}
	}
	if r.request != nil && (r.request.Kind() != reflect.Struct || len(namesIn(r.request, "json")) > 0) {
		bodies[jsonType] = object{"schema": d.schema(r.request)}
	}
	if len(bodies) > 0 {
		o["requestBody"] = object{"content": bodies}
	}
	return o
}

func (d describer) right(r route) string {
	switch r.right.kind {
	case publicRight:
		return "none"
	case perResourceRight:
		return "checked for each topic and group"
	}
	require.NotZero(d.t, r.right.operation, "%s states no right", r.path)
	require.True(d.t, r.right.parameter == "" || strings.Contains(r.path, "{"+r.right.parameter+"}"), "%s does not name its resource", r.path)
	return r.right.operation.String() + " on " + r.right.resource.String()
}

func (d describer) parameters(r route, path string) (parameters []object) {
	tagged := map[string]reflect.StructField{}
	var query []object
	if r.request != nil && r.request.Kind() == reflect.Struct {
		for _, field := range reflect.VisibleFields(r.request) {
			if name := field.Tag.Get("query"); name != "" {
				query = append(query, d.described(object{"name": name, "in": "query", "schema": d.parameter(field.Type)}, r.request, field, name))
			}
			if tagged[field.Tag.Get("path")] = field; field.Tag.Get("path")+field.Tag.Get("query") != "" {
				require.Equal(d.t, "-", field.Tag.Get("json"), "%s of %s must not come from the body", field.Name, r.request)
			}
		}
	}
	for _, wildcard := range regexp.MustCompile(`\{(\w+)\}`).FindAllStringSubmatch(path, -1) {
		parameter := object{"name": wildcard[1], "in": "path", "required": true, "schema": object{"type": "string"}}
		if field, found := tagged[wildcard[1]]; r.request != nil {
			require.True(d.t, found, "%s has no field for %s", r.request, wildcard[0])
			parameter["schema"] = d.parameter(field.Type)
		}
		parameters = append(parameters, parameter)
	}
	return append(parameters, query...)
}

func (d describer) parameter(t reflect.Type) object {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() {
		return object{"type": "string"}
	}
	return d.schema(t)
}

func (d describer) schema(t reflect.Type) object {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[position]():
		return object{"type": []string{"string", "integer"}}
	case kind == reflect.Pointer:
		return object{"oneOf": []object{d.schema(t.Elem()), {"type": "null"}}}
	case kind == reflect.Interface || t.Implements(reflect.TypeFor[json.Marshaler]()):
		return object{}
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Float32 || kind == reflect.Float64:
		return object{"type": "number"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return object{"type": "string", "contentEncoding": "base64"}
	case kind == reflect.Slice || kind == reflect.Array:
		return object{"type": "array", "items": d.schema(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": d.schema(t.Elem())}
	case kind == reflect.Struct:
		return d.structure(t)
	case t.Bits() == 64:
		return object{"type": "integer", "format": "int64"}
	}
	return object{"type": "integer", "format": "int32"}
}

func (d describer) structure(t reflect.Type) object {
	// page[example.org/web.topic] becomes PageTopic.
	name := ""
	for _, word := range regexp.MustCompile(`(\w+)(\[|\]|,|$)`).FindAllStringSubmatch(t.Name(), -1) {
		name += strings.ToUpper(word[1][:1]) + word[1][1:]
	}
	if other, taken := d.named[name]; taken && other != t && name != "" {
		folder := filepath.Base(t.PkgPath())
		name = strings.ToUpper(folder[:1]) + folder[1:] + name
	}
	reference := object{"$ref": "#/components/schemas/" + name}
	if name != "" && d.named[name] == t {
		return reference
	}
	d.named[name] = t
	properties := object{}
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || key == "-" || field.Anonymous && key == "" {
			continue
		}
		require.NotEmpty(d.t, key, "%s of %s has no name in JSON", field.Name, t)
		properties[key] = d.described(d.schema(field.Type), t, field, key)
	}
	if name == "" {
		return object{"type": "object", "properties": properties}
	}
	d.schemas[name] = object{"type": "object", "properties": properties}
	return reference
}

// described adds a field's comment, with the name that a caller knows it by.
func (d describer) described(o object, owner reflect.Type, field reflect.StructField, name string) object {
	if len(field.Index) > 1 {
		owner = owner.FieldByIndex(field.Index[:len(field.Index)-1]).Type
	}
	typeName, _, _ := strings.Cut(owner.Name(), "[")
	if comment := d.commentsOf(owner.PkgPath())[typeName+"."+field.Name]; comment != "" {
		o["description"] = strings.Replace(comment, field.Name, name, 1)
	}
	return o
}

func (d describer) commentsOf(pkg string) map[string]string {
	if known := d.comments[pkg]; known != nil {
		return known
	}
	comments := map[string]string{}
	d.comments[pkg] = comments
	module := strings.TrimSuffix(reflect.TypeFor[route]().PkgPath(), "io/internal/web")
	files, _ := filepath.Glob(filepath.Join("../../..", strings.TrimPrefix(pkg, module), "*.go"))
	for _, name := range files {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments|parser.SkipObjectResolution)
		require.NoError(d.t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.TypeSpec); ok {
				if structure, ok := spec.Type.(*ast.StructType); ok {
					for _, field := range structure.Fields.List {
						for _, name := range field.Names {
							comments[spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
						}
					}
				}
			}
		}
	}
	return comments
}
