package architecture

import (
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// printers are the functions whose last argument a command prints.
var printers = []string{modulePath + "/cmd/internal/terminal.PrintJSON", "(*encoding/json.Encoder).Encode"}

// storedTypes are the roots of the metadata. An ACL is written as the third.
var storedTypes = []string{"State", "Command", "storedACL"}

// readJSON lists the fields that commands print, and those of the stored metadata.
func readJSON(t *testing.T, root string) (printed, stored []string) {
	for _, pkg := range load(t, newFindings(t, root), packages.NeedSyntax|packages.NeedTypesInfo, "./cmd/sluice/...", "./cmd/sluice-bench/...", "./internal/meta") {
		if folderOf(pkg.Types) == "internal/meta" {
			for _, name := range storedTypes {
				stored = append(stored, shape(name+": ", pkg.Types.Scope().Lookup(name).Type(), nil)...)
			}
			stored = append(stored, words(pkg.Types)...)
			continue
		}
		for _, value := range printedTypes(pkg) {
			printed = append(printed, shape(types.TypeString(value, packageLabel)+": ", value, nil)...)
		}
	}
	return printed, stored
}

// words lists the constants of a package's own string types, which are stored as they are spelled.
func words(pkg *types.Package) (all []string) {
	for _, name := range pkg.Scope().Names() {
		word, isConstant := pkg.Scope().Lookup(name).(*types.Const)
		if !isConstant || word.Val().Kind() != constant.String {
			continue
		}
		if kind, isNamed := word.Type().(*types.Named); isNamed {
			all = append(all, kind.Obj().Name()+": "+word.Val().ExactString())
		}
	}
	return all
}

func packageLabel(pkg *types.Package) string {
	return pkg.Path()[strings.LastIndexByte(pkg.Path(), '/')+1:]
}

// printedTypes takes an interface to stand for each of the package's types that implements it.
func printedTypes(pkg *packages.Package) (all []types.Type) {
	for _, file := range pkg.Syntax {
		for node := range ast.Preorder(file) {
			call, isCall := node.(*ast.CallExpr)
			if !isCall {
				continue
			}
			function, _ := pkg.TypesInfo.Uses[calledName(call.Fun)].(*types.Func)
			if function == nil || !slices.Contains(printers, function.FullName()) {
				continue
			}
			value := pkg.TypesInfo.TypeOf(call.Args[len(call.Args)-1])
			if methods, is := value.Underlying().(*types.Interface); is && methods.NumMethods() > 0 {
				all = append(all, implementers(pkg.Types, methods)...)
			} else {
				all = append(all, value)
			}
		}
	}
	return all
}

func implementers(pkg *types.Package, methods *types.Interface) (all []types.Type) {
	for _, name := range pkg.Scope().Names() {
		if named, is := pkg.Scope().Lookup(name).(*types.TypeName); is && !types.IsInterface(named.Type()) && types.Implements(types.NewPointer(named.Type()), methods) {
			all = append(all, named.Type())
		}
	}
	return all
}

// shape gives the path and the kind of each value that encoding/json writes for a type. Around is
// the types that it lies within.
func shape(path string, t types.Type, around []types.Type) (lines []string) {
	leaf := func(kind string) []string { return []string{strings.TrimSpace(path) + " " + kind} }
	t = types.Unalias(t)
	switch named, _ := t.(*types.Named); {
	case slices.ContainsFunc(around, func(outer types.Type) bool { return types.Identical(outer, t) }):
		return leaf("recursive")
	case hasMethod(t, "MarshalText"):
		return leaf("string")
	case hasMethod(t, "MarshalJSON") && named != nil && named.TypeArgs().Len() == 1:
		return shape(path, named.TypeArgs().At(0), around) // It passes on what the admin port has said.
	case hasMethod(t, "MarshalJSON") && !showsFields(t):
		return leaf("custom")
	}
	switch inner := t.Underlying().(type) {
	case *types.Pointer:
		return shape(path, inner.Elem(), around)
	case *types.Map:
		return shape(path+"{}", inner.Elem(), around)
	case interface{ Elem() types.Type }:
		if types.Identical(inner.Elem(), types.Typ[types.Byte]) {
			return leaf("string")
		}
		return shape(path+"[]", inner.Elem(), around)
	case *types.Struct:
		for i := range inner.NumFields() {
			field := inner.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(inner.Tag(i)).Get("json"), ","); {
			case name == "" && field.Embedded():
				lines = append(lines, shape(path, field.Type(), append(around, t))...)
			case name == "" && field.Exported():
				lines = append(lines, shape(path+"."+field.Name(), field.Type(), append(around, t))...)
			case name != "-" && field.Exported():
				lines = append(lines, shape(path+"."+name, field.Type(), append(around, t))...)
			}
		}
		return lines
	case *types.Basic:
		return leaf(kindOf(inner))
	}
	return leaf("any")
}

func kindOf(basic *types.Basic) string {
	switch {
	case basic.Info()&types.IsInteger != 0:
		return "integer"
	case basic.Info()&types.IsFloat != 0:
		return "number"
	}
	return basic.Name()
}

func hasMethod(t types.Type, name string) bool {
	return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, name) != nil
}

// showsFields reports whether a type that encodes itself does so by its fields.
func showsFields(t types.Type) bool {
	fields, is := t.Underlying().(*types.Struct)
	return is && fields.NumFields() > 0 && (fields.Tag(0) != "" || fields.Field(0).Embedded())
}
