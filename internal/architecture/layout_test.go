package architecture

import (
	"go/parser"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const modulePath = "github.com/sluice/sluice"

// ranks lists the top-level source folders. A folder may import itself and lower ranks, so io
// and sim cannot import each other.
var ranks = map[string]int{"core": 0, "internal": 0, "cluster": 1, "io": 2, "sim": 2, "faults": 3, "cmd": 4}

var (
	folderRule = rule{"folder", "Go files belong under core, cluster, io, sim, faults, cmd or internal"}
	orderRule  = rule{"order", "imports run core < cluster < io, sim < faults < cmd, and internal imports only core"}
)

func mayImport(from, to string) bool {
	// Everything imports internal, so it must not lead to anything above the core.
	return from == to || ranks[to] < ranks[from] || ranks[to] == 0
}

// checkLayout reads files and not packages, so that no build constraint can hide one.
func checkLayout(t *testing.T, root string) *findings {
	found := newFindings(t, root)
	eachGoFile(t, found.root, func(path string) {
		from, _, _ := strings.Cut(found.relative(path), "/")
		if _, known := ranks[from]; !known {
			found.addLine(path, 1, folderRule)
			return
		}
		if strings.HasSuffix(path, "_test.go") {
			return
		}
		file, err := parser.ParseFile(found.files, path, nil, parser.ImportsOnly)
		require.NoError(t, err)
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			inside, ours := strings.CutPrefix(imported, modulePath+"/")
			if to, _, _ := strings.Cut(inside, "/"); ours && !mayImport(from, to) {
				found.add(spec.Pos(), orderRule)
			}
		}
	})
	return found
}

// isExample reports whether a folder is a module of its own under docs. It stands for a user's
// code. A module anywhere else would only hide source from these rules.
func isExample(root, folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "go.mod"))
	return err == nil && within(filepath.ToSlash(folder), filepath.ToSlash(root)+"/docs")
}

// eachGoFile skips the examples, and the folders that the go command does.
func eachGoFile(t *testing.T, root string, visit func(path string)) {
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		name := entry.Name()
		if entry.IsDir() && (name == "testdata" || name[0] == '.' || name[0] == '_' || isExample(root, path)) {
			return filepath.SkipDir
		}
		if !entry.IsDir() && filepath.Ext(name) == ".go" {
			visit(path)
		}
		return nil
	}))
}
