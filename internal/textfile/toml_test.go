package textfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/textfile"
)

func TestOnlyWhatTheParserWouldNestCountsAsDepth(t *testing.T) {
	read := func(text string) error {
		path := filepath.Join(t.TempDir(), "file.toml")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := textfile.ReadTOML(path)
		return err
	}
	deep := strings.Repeat("[.", 40)
	for _, before := range []string{"# it's " + deep, `a = "\"` + deep + `"`, `a = '` + deep + `\'`, `a = ""`, "a = \"\"\"\n\"" + deep + `""""`,
		"a = [" + strings.Repeat("0.5, ", 40) + "]"} {
		require.NoError(t, read(before+"\nb = [[1]]"), before)
		require.ErrorContains(t, read(before+"\nb = "+deep), "nested more than 16 deep", before)
	}
}
