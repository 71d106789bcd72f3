package architecture

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	localLink     = regexp.MustCompile(`\]\(([^():#\s]*)(?:#([^()\s]+))?\)`)
	heading       = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors  = regexp.MustCompile(`[^a-z0-9_ -]`)
	mentionedTest = regexp.MustCompile("`(Test[A-Z]\\w*)`")
	declaredTest  = regexp.MustCompile(`(?m)^func (Test\w+)\(`)
)

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range localLink.FindAllStringSubmatch(textOf(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); assert.NoError(t, err, page) && anchor != "" {
				assert.Contains(t, anchorsOf(textOf(t, target)), anchor, "%s links to %s", page, target)
			}
		}
	}
}

func TestEveryTestThatTheDocsNameExists(t *testing.T) {
	declared := map[string]bool{}
	eachGoFile(t, moduleRoot, func(path string) {
		for _, match := range declaredTest.FindAllStringSubmatch(textOf(t, path), -1) {
			declared[match[1]] = true
		}
	})
	for _, page := range pages(t) {
		for _, match := range mentionedTest.FindAllStringSubmatch(textOf(t, page), -1) {
			assert.True(t, declared[match[1]], "%s names %s", page, match[1])
		}
	}
}

func pages(t *testing.T) []string {
	top, err := filepath.Glob(filepath.Join(moduleRoot, "*.md"))
	require.NoError(t, err)
	manual, err := filepath.Glob(filepath.Join(moduleRoot, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, manual)
	return slices.Concat(top, manual)
}

func textOf(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		anchors = append(anchors, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return anchors
}
