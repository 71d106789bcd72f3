package architecture

import (
	"fmt"
	"go/token"
	"go/types"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

// library is the packages that are meant for users. The other fronts are exported for sibling folders.
var library = []string{"core/env", "core/env/contract", "core/flush", "faults", "io/disk", "io/loop", "io/object", "io/server", "io/upstream", "sim"}

var nameRule = rule{"name", "a user comes upon this and cannot name its type: export an alias of that, or use another"}

// exports is all that the module exports outside its internal folders.
type exports struct {
	found *findings
	lines []string
	// names gives, for each type that can be named, the declaration that names it.
	names map[string]types.Object
	// mentions gives the module's types in each declaration, its fields and its methods.
	mentions map[types.Object][]mention
	declared []types.Object
}

type mention struct {
	at   token.Pos
	name string
}

func fullName(object types.Object) string { return object.Pkg().Path() + "." + object.Name() }

func folderOf(pkg *types.Package) string { return strings.TrimPrefix(pkg.Path(), modulePath+"/") }

func isInternal(folder string) bool { return strings.Contains("/"+folder+"/", "/internal/") }

func load(t *testing.T, found *findings, mode packages.LoadMode, patterns ...string) []*packages.Package {
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes | mode, Dir: found.root, Fset: found.files}, patterns...)
	require.NoError(t, err)
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors, pkg.PkgPath)
	}
	return loaded
}

func readExports(t *testing.T, root string) *exports {
	e := &exports{found: newFindings(t, root), names: map[string]types.Object{}, mentions: map[types.Object][]mention{}}
	var folders []string
	eachGoFile(t, e.found.root, func(file string) {
		if folder := path.Dir(e.found.relative(file)); !isInternal(folder) && !strings.HasSuffix(file, "_test.go") {
			folders = append(folders, "./"+folder)
		}
	})
	slices.Sort(folders)
	for _, pkg := range load(t, e.found, packages.NeedSyntax, slices.Compact(folders)...) {
		for _, name := range pkg.Types.Scope().Names() {
			if pkg.Name != "main" && token.IsExported(name) {
				e.declare(pkg.Types.Scope().Lookup(name))
			}
		}
	}
	for _, object := range e.declared {
		describer{e, object, object.Pos()}.describe()
	}
	return e
}

func (e *exports) declare(object types.Object) {
	e.declared = append(e.declared, object)
	named, isNamed := types.Unalias(object.Type()).(*types.Named)
	if _, isType := object.(*types.TypeName); isType && isNamed && (named.Obj() == object || isInternal(folderOf(named.Obj().Pkg()))) {
		e.names[fullName(named.Obj())] = object
	}
}

// checkLibrary follows the types from the library into whichever front names them.
func (e *exports) checkLibrary() *findings {
	seen := map[types.Object]bool{}
	var follow func(types.Object)
	follow = func(object types.Object) {
		if seen[object] {
			return
		}
		seen[object] = true
		for _, m := range e.mentions[object] {
			if next := e.names[m.name]; next != nil {
				follow(next)
			} else {
				e.found.add(m.at, nameRule)
			}
		}
	}
	for _, object := range e.declared {
		if slices.Contains(library, folderOf(object.Pkg())) {
			follow(object)
		}
	}
	return e.found
}

// describer writes the lines of one declaration. It leaves out the names of parameters and of
// internal types, which may change.
type describer struct {
	*exports
	object types.Object
	at     token.Pos
}

func (d describer) line(format string, values ...any) {
	d.lines = append(d.lines, folderOf(d.object.Pkg())+": "+d.object.Name()+fmt.Sprintf(format, values...))
}

func (d describer) describe() {
	switch object := d.object.(type) {
	case *types.Const:
		d.line(" const %s = %s", d.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		d.line(" var %s", d.spell(object.Type()))
	case *types.Func:
		d.line(" %s", d.spell(object.Type()))
	case *types.TypeName:
		if named, is := types.Unalias(object.Type()).(*types.Named); is && d.names[fullName(named.Obj())] == d.object {
			d.describeType(named)
		} else {
			d.line(" = %s", d.spell(object.Type()))
		}
	}
}

func (d describer) describeType(named *types.Named) {
	methods := types.NewMethodSet(types.NewPointer(named))
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		d.line(" struct")
		for field := range underlying.Fields() {
			if d.at = field.Pos(); field.Exported() && field.Embedded() {
				d.line(".%s embedded %s", field.Name(), d.spell(field.Type()))
			} else if field.Exported() {
				d.line(".%s field %s", field.Name(), d.spell(field.Type()))
			}
		}
	case *types.Interface:
		// One more method would break those who implement it, so it must show as a change.
		var names []string
		for method := range underlying.Methods() {
			names = append(names, method.Name())
		}
		d.line(" interface{%s}", strings.Join(names, ", "))
		methods = types.NewMethodSet(named)
	default:
		d.line(" type %s", d.spell(underlying))
	}
	onValue := types.NewMethodSet(named)
	for selection := range methods.Methods() {
		method, receiver := selection.Obj(), "pointer "
		if onValue.Lookup(method.Pkg(), method.Name()) != nil {
			receiver = ""
		}
		if d.at = method.Pos(); method.Exported() {
			d.line(".%s %smethod%s", method.Name(), receiver, strings.TrimPrefix(d.spell(method.Type()), "func"))
		}
	}
}

func (d describer) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return d.spellName(t.Obj()) + enclose("[", d.spellAll(slices.Collect(t.TypeArgs().Types())), "]")
	case *types.Pointer:
		return "*" + d.spell(t.Elem())
	case *types.Slice:
		return "[]" + d.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), d.spell(t.Elem()))
	case *types.Map:
		return "map[" + d.spell(t.Key()) + "]" + d.spell(t.Elem())
	case *types.Signature:
		return d.spellFunc(t)
	default:
		return strings.ReplaceAll(types.TypeString(t, (*types.Package).Name), "interface{}", "any")
	}
}

func (d describer) spellName(name *types.TypeName) string {
	if name.Pkg() == nil {
		return name.Name()
	}
	if !within(name.Pkg().Path(), modulePath) {
		return name.Pkg().Name() + "." + name.Name()
	}
	d.mentions[d.object] = append(d.mentions[d.object], mention{d.at, fullName(name)})
	switch known := d.names[fullName(name)]; {
	case known == nil:
		return "internal"
	case known.Pkg() == d.object.Pkg():
		return known.Name()
	default:
		return known.Pkg().Name() + "." + known.Name()
	}
}

func (d describer) spellFunc(signature *types.Signature) string {
	var constraints []string
	for parameter := range signature.TypeParams().TypeParams() {
		constraints = append(constraints, parameter.String()+" "+d.spell(parameter.Constraint()))
	}
	parameters, results := d.spellAll(typesOf(signature.Params())), d.spellAll(typesOf(signature.Results()))
	if last := len(parameters) - 1; signature.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	text := "func" + enclose("[", constraints, "]") + "(" + strings.Join(parameters, ", ") + ")"
	if len(results) == 1 {
		return text + " " + results[0]
	}
	return text + enclose(" (", results, ")")
}

func (d describer) spellAll(all []types.Type) (spelled []string) {
	for _, t := range all {
		spelled = append(spelled, d.spell(t))
	}
	return spelled
}

func typesOf(tuple *types.Tuple) (all []types.Type) {
	for variable := range tuple.Variables() {
		all = append(all, variable.Type())
	}
	return all
}

func enclose(before string, items []string, after string) string {
	if len(items) == 0 {
		return ""
	}
	return before + strings.Join(items, ", ") + after
}
