package architecture

import (
	"go/ast"
	"go/types"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
)

var deterministicFolders = []string{
	"core", "cluster", "internal/admin", "internal/bell", "internal/bucket", "internal/health", "internal/measure", "internal/meta",
	"internal/wait", "internal/wire",
}

var (
	goroutineRule = rule{"goroutine", "hand work to env.Workers, or use an env.Task"}
	channelRule   = rule{"channel", "there is one thread: call a function, or queue in a slice"}
	importRule    = rule{"import", "reach threads, the system and entropy only through core/env"}
	clockRule     = rule{"clock", "use env.Clock"}
	randomRule    = rule{"random", "draw from env.Rand, as in rand.New(source)"}
	mapRule       = rule{"map", "use slices.Sorted(maps.Keys(m)) or slices.SortedFunc(maps.Values(m), ...), or keep a slice"}
	platformRule  = rule{"platform", "the core is the same on every platform: put this file in a driver"}
)

var (
	// Each of these also bars the packages under it.
	barredImports = []string{
		"sync", "os", "net", "syscall", "runtime", "crypto/rand", "hash/maphash", "io/ioutil", "plugin", "unique", "weak",
		"golang.org/x/sync", "golang.org/x/sys", "golang.org/x/net",
	}
	// These only parse text.
	harmlessImports = []string{"net/netip", "net/url"}

	barredFunctions = map[string]rule{
		"time.Now": clockRule, "time.Since": clockRule, "time.Until": clockRule, "time.Sleep": clockRule,
		"time.After": clockRule, "time.AfterFunc": clockRule, "time.Tick": clockRule,
		"time.NewTimer": clockRule, "time.NewTicker": clockRule,
		"context.WithTimeout": clockRule, "context.WithTimeoutCause": clockRule,
		"context.WithDeadline": clockRule, "context.WithDeadlineCause": clockRule, "context.AfterFunc": goroutineRule,
		"maps.Keys": mapRule, "maps.Values": mapRule, "maps.All": mapRule,
		"(reflect.Value).MapKeys": mapRule, "(reflect.Value).MapRange": mapRule,
	}
)

func checkDeterminism(t *testing.T, root string) *findings {
	found := newFindings(t, root)
	// Walking the tree here also tells the test cache that a new file matters.
	var files, folders []string
	eachGoFile(t, found.root, func(path string) {
		if within(found.relative(path), deterministicFolders...) && !strings.HasSuffix(path, "_test.go") {
			files, folders = append(files, path), append(folders, filepath.Dir(path))
		}
	})
	require.NotEmpty(t, files)
	slices.Sort(folders)
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo,
		Dir:  found.root, Fset: found.files,
	}, slices.Compact(folders)...)
	require.NoError(t, err)
	checked := map[string]bool{}
	for _, pkg := range loaded {
		for _, failure := range pkg.Errors {
			t.Errorf("%s cannot be checked in full: %v", pkg.PkgPath, failure)
		}
		for _, file := range pkg.Syntax {
			checked[found.files.File(file.Pos()).Name()] = true
			inspector := inspector{found, pkg.TypesInfo, map[*ast.Ident]bool{}}
			ast.Inspect(file, inspector.visit)
		}
	}
	for _, file := range files {
		if !checked[file] {
			found.addLine(file, 1, platformRule)
		}
	}
	return found
}

// inspector goes by types and not by spelling, so that no alias or dot import gets past it.
type inspector struct {
	found *findings
	info  *types.Info
	// sorted holds the functions whose result goes straight into a sort.
	sorted map[*ast.Ident]bool
}

func (i inspector) visit(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GoStmt:
		i.found.add(node.Pos(), goroutineRule)
	case *ast.SelectStmt:
		i.found.add(node.Pos(), channelRule)
	case *ast.ImportSpec:
		if path, _ := strconv.Unquote(node.Path.Value); within(path, barredImports...) && !within(path, harmlessImports...) {
			i.found.add(node.Pos(), importRule)
		}
	case *ast.RangeStmt:
		if mayBe[*types.Map](i.info.TypeOf(node.X)) {
			i.found.add(node.Pos(), mapRule)
		}
	case *ast.CallExpr:
		i.noteSorting(node)
	case *ast.Ident:
		i.checkFunction(node)
	}
	if expression, is := node.(ast.Expr); is && mayBe[*types.Chan](i.info.TypeOf(expression)) {
		i.found.add(node.Pos(), channelRule)
	}
	return true
}

func (i inspector) noteSorting(call *ast.CallExpr) {
	function, _ := i.info.Uses[calledName(call.Fun)].(*types.Func)
	if function == nil || function.FullName() != "slices.Sorted" && function.FullName() != "slices.SortedFunc" {
		return
	}
	if inner, is := ast.Unparen(call.Args[0]).(*ast.CallExpr); is {
		i.sorted[calledName(inner.Fun)] = true
	}
}

// checkFunction looks at every mention, since a function can be stored and called later.
func (i inspector) checkFunction(name *ast.Ident) {
	function, _ := i.info.Uses[name].(*types.Func)
	if function == nil || function.Pkg() == nil {
		return
	}
	if broken, barred := barredFunctions[function.FullName()]; barred && (broken != mapRule || !i.sorted[name]) {
		i.found.add(name.Pos(), broken)
	}
	if within(function.Pkg().Path(), "math/rand") && function.Signature().Recv() == nil && !strings.HasPrefix(function.Name(), "New") {
		i.found.add(name.Pos(), randomRule)
	}
}

func calledName(function ast.Expr) *ast.Ident {
	switch function := ast.Unparen(function).(type) {
	case *ast.Ident:
		return function
	case *ast.SelectorExpr:
		return function.Sel
	case *ast.IndexExpr:
		return calledName(function.X)
	case *ast.IndexListExpr:
		return calledName(function.X)
	}
	return nil
}

// mayBe says whether a type is of a kind, or is a type parameter that may stand for one.
func mayBe[Kind types.Type](t types.Type) bool {
	if t == nil {
		return false
	}
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(underlying.EmbeddedTypes()), mayBe[Kind])
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(underlying.Terms()), func(term *types.Term) bool { return mayBe[Kind](term.Type()) })
	default:
		_, is := underlying.(Kind)
		return is
	}
}
