package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/core/env"
)

// Mode says whether I/O bypasses the page cache. It is a flag value.
type Mode int

// Auto is Direct where the file system allows it, and Buffered elsewhere.
const (
	Auto Mode = iota
	Direct
	Buffered
)

var modeNames = []string{Auto: "auto", Direct: "direct", Buffered: "buffered"}

func (m Mode) String() string {
	if m < Auto || m > Buffered {
		return fmt.Sprintf("Mode(%d)", int(m))
	}
	return modeNames[m]
}

// Set parses a flag.
func (m *Mode) Set(text string) error {
	index := slices.Index(modeNames, strings.ToLower(strings.TrimSpace(text)))
	if index < 0 {
		return fmt.Errorf("%q is not an I/O mode: write auto, direct or buffered", text)
	}
	*m = Mode(index)
	return nil
}

// Type names the flag's value in help texts.
func (*Mode) Type() string { return "mode" }

// probeName is the empty file on which direct I/O is tried. Only a crash leaves it behind.
const probeName = ".sluice-probe"

func (d *Dir) chooseMode(mode Mode) error {
	if mode == Buffered {
		return nil
	}
	refusal, err := d.probe()
	switch {
	case errors.Is(err, env.ErrNoSpace) && mode == Direct:
		// Nothing speaks against it, and a full disk must not keep the directory shut.
		d.direct = true
	case errors.Is(err, env.ErrNoSpace):
		d.fallback = errors.New("the file system is too full to try direct I/O")
	case err != nil:
		return fmt.Errorf("data directory %s cannot be written: %w", d.path, err)
	case refusal != nil && mode == Direct:
		return fmt.Errorf("data directory %s: %w; use the I/O mode auto or buffered", d.path, refusal)
	default:
		d.direct, d.fallback = refusal == nil, refusal
	}
	return nil
}

// probe tries direct I/O on a new file or, where none can be made, on one that is there.
func (d *Dir) probe() (refusal, err error) {
	path := filepath.Join(d.path, probeName)
	err = classify(os.WriteFile(path, nil, filePermissions))
	if err == nil {
		return tryDirect(path), os.Remove(path)
	}
	if errors.Is(err, env.ErrNoSpace) {
		if files, _ := d.list(); len(files) > 0 {
			return tryDirect(filepath.Join(d.path, files[0].Name)), nil
		}
	}
	return nil, err
}
