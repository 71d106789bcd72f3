package main

import (
	"embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

//go:embed bugs/*.patch
var patches embed.FS

// bug is a patch: a line that says what it does, and then hunks as in a unified diff, each after
// a line "--- FILE". A hunk has no line numbers. It applies where its old lines stand, which must
// be exactly one place, so it survives edits elsewhere in the file.
type bug struct {
	name, summary string
	edits         []edit
}

type edit struct{ file, before, after string }

func loadBugs() (bugs []bug, err error) {
	entries, err := patches.ReadDir("bugs")
	for _, entry := range entries {
		text, err := patches.ReadFile("bugs/" + entry.Name())
		if err != nil {
			return nil, err
		}
		bugs = append(bugs, parse(strings.TrimSuffix(entry.Name(), ".patch"), string(text)))
	}
	return bugs, err
}

func parse(name, text string) bug {
	parts := strings.Split(text, "\n--- ")
	b := bug{name: name, summary: strings.TrimSpace(parts[0])}
	for _, hunk := range parts[1:] {
		lines := strings.Split(strings.TrimRight(hunk, "\n"), "\n")
		e := edit{file: lines[0]}
		for _, line := range lines[1:] {
			content := line[min(1, len(line)):] + "\n"
			if !strings.HasPrefix(line, "+") {
				e.before += content
			}
			if !strings.HasPrefix(line, "-") {
				e.after += content
			}
		}
		b.edits = append(b.edits, e)
	}
	return b
}

// writeOverlay puts the patched files in folder, and returns the file for go build's -overlay.
func (b bug) writeOverlay(root, folder string) (string, error) {
	replace := map[string]string{}
	for _, e := range b.edits {
		original, err := filepath.Abs(filepath.Join(root, e.file))
		if err != nil {
			return "", err
		}
		from := original
		if patched, again := replace[original]; again {
			from = patched
		}
		source, err := os.ReadFile(from)
		if err != nil {
			return "", err
		}
		if count := strings.Count(string(source), e.before); count != 1 {
			return "", fmt.Errorf("a hunk for %s matches %d places, so bring it up to date:\n%s", e.file, count, e.before)
		}
		replace[original] = filepath.Join(folder, strings.ReplaceAll(e.file, "/", "_"))
		if err := os.WriteFile(replace[original], []byte(strings.Replace(string(source), e.before, e.after, 1)), 0o600); err != nil {
			return "", err
		}
	}
	listing, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	overlay := filepath.Join(folder, "overlay.json")
	return overlay, os.WriteFile(overlay, listing, 0o600)
}
