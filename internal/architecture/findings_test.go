package architecture

import (
	"fmt"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
)

// rule has a name for fixtures to use, and advice for whoever breaks it.
type rule struct{ name, advice string }

type violation struct {
	place string // FILE:LINE
	rule  rule
}

// findings holds one violation for each rule that a line breaks.
type findings struct {
	root       string
	files      *token.FileSet
	violations []violation
}

func newFindings(t *testing.T, root string) *findings {
	root, err := filepath.Abs(root)
	require.NoError(t, err)
	root, err = filepath.EvalSymlinks(root)
	require.NoError(t, err)
	return &findings{root: root, files: token.NewFileSet()}
}

func (f *findings) add(at token.Pos, broken rule) {
	position := f.files.Position(at)
	f.addLine(position.Filename, position.Line, broken)
}

func (f *findings) addLine(file string, line int, broken rule) {
	found := violation{fmt.Sprintf("%s:%d", f.relative(file), line), broken}
	if !slices.Contains(f.violations, found) {
		f.violations = append(f.violations, found)
	}
}

func (f *findings) relative(file string) string {
	return strings.TrimPrefix(filepath.ToSlash(file), filepath.ToSlash(f.root)+"/")
}

func (f *findings) requireNone(t *testing.T) {
	for _, found := range f.violations {
		t.Errorf("%s: %s: %s", found.place, found.rule.name, found.rule.advice)
	}
}

func (f *findings) marks() (marks []string) {
	for _, found := range f.violations {
		marks = append(marks, found.place+" "+found.rule.name)
	}
	slices.Sort(marks)
	return marks
}

// unpack writes out a fixture module, and lists its lines that end in "// breaks RULE...".
func unpack(t *testing.T, fixture string) (root string, marks []string) {
	archive, err := txtar.ParseFile(filepath.Join("testdata", fixture))
	require.NoError(t, err)
	files, err := txtar.FS(archive)
	require.NoError(t, err)
	root = t.TempDir()
	require.NoError(t, os.CopyFS(root, files))
	for _, file := range archive.Files {
		for i, line := range strings.Split(string(file.Data), "\n") {
			_, rules, _ := strings.Cut(line, "// breaks ")
			for name := range strings.FieldsSeq(rules) {
				marks = append(marks, fmt.Sprintf("%s:%d %s", file.Name, i+1, name))
			}
		}
	}
	slices.Sort(marks)
	require.NotEmpty(t, marks)
	return root, marks
}

// within says whether a slash-separated path is one of the parents or lies under one.
func within(path string, parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return path == parent || strings.HasPrefix(path, parent+"/") })
}
