// Package console holds the operator's web console: plain ES modules and CSS, served as they are
// written. It knows the cluster only through the JSON API.
//
//	assets/main.js   the frame and the routes
//	assets/pages/    a file for each page, and for each larger form
//	assets/lib/      what the pages share; dom.js is the only way from data to the document
//
// Whatever users have named or written reaches the document as a text node. The policy makes the
// browser refuse innerHTML and its kin, so a mistake there is an exception and not a hole.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed assets
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not follow the machine's own table, since a module with the wrong type is not run.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve answers with a file, or for the empty name with the page. If there is no such file, it
// writes nothing and reports false.
func Serve(w http.ResponseWriter, r *http.Request, name string) bool {
	name = cmp.Or(name, "index.html")
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		return false
	}
	header := w.Header()
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	// The browser asks each time, so that it never mixes the modules of two releases.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}
