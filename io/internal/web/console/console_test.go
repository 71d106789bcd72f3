package console

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func fetch(name string, headers ...string) (*httptest.ResponseRecorder, bool) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	return w, Serve(w, r, name)
}

// Whatever is reached from the page exists, is served under the policy, and is all that there is.
func TestThePageLeadsToEveryFileAndToNothingElse(t *testing.T) {
	reference := regexp.MustCompile(`(?:from '|(?:href|src)="console/)([^'"]+)`)
	reached := map[string]bool{}
	var visit func(name string)
	visit = func(name string) {
		if reached[name] {
			return
		}
		reached[name] = true
		w, found := fetch(name)
		require.True(t, found, name)
		require.NotEmpty(t, w.Header().Get("Content-Type"), name)
		require.Contains(t, w.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		text := strings.ReplaceAll(w.Body.String(), "http://www.w3.org/2000/svg", "")
		require.NotRegexp(t, `https?://`, text, "%s names another site", name)
		require.NotRegexp(t, `(inner|outer|Adjacent|set)HTML|document\.write|DOMParser|\beval\(`, text, "%s makes markup or code of text", name)
		for _, match := range reference.FindAllStringSubmatch(text, -1) {
			visit(path.Join(path.Dir(name), match[1]))
		}
	}
	visit("index.html")

	require.NoError(t, fs.WalkDir(assets, "assets", func(name string, entry fs.DirEntry, err error) error {
		require.True(t, entry.IsDir() || reached[strings.TrimPrefix(name, "assets/")], "nothing uses %s", name)
		return err
	}))
}

func TestAFileIsSentAgainOnlyIfItDiffers(t *testing.T) {
	first, _ := fetch("main.js")
	same, _ := fetch("main.js", "If-None-Match", first.Header().Get("ETag"))
	other, _ := fetch("lib/dom.js", "If-None-Match", first.Header().Get("ETag"))
	require.Equal(t, http.StatusNotModified, same.Code)
	require.Equal(t, http.StatusOK, other.Code)
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, name := range []string{"lib", "lib/", "missing.js", "../console.go"} {
		w, found := fetch(name)
		require.False(t, found, name)
		require.Empty(t, w.Header(), name)
	}
}
