package textfile_test

import (
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/internal/units"
)

func inUTF16(text string, order binary.AppendByteOrder) (data []byte) {
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return data
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "settings")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestFileReadsTheSameHoweverItWasSaved(t *testing.T) {
	for name, data := range map[string][]byte{
		"plain":         []byte("é\n\n𝄞\n"),
		"Windows":       []byte("\ufeffé\r\n\r\n𝄞\r\n"),
		"old Mac":       []byte("é\r\r𝄞\r"),
		"little-endian": inUTF16("é\r\n\r\n𝄞\r\n", binary.LittleEndian),
		"big-endian":    inUTF16("é\n\n𝄞\n", binary.BigEndian),
	} {
		text, err := textfile.Read(save(t, data))
		require.NoError(t, err, name)
		require.Equal(t, "é\n\n𝄞\n", text, name)
	}
}

func TestWhatIsNotAFileOfSettingsIsRefusedByName(t *testing.T) {
	for _, path := range []string{save(t, make([]byte, 4*units.MiB+1)), t.TempDir()} {
		_, err := textfile.Read(path)
		require.ErrorContains(t, err, path)
	}
	_, err := textfile.Read(filepath.Join(t.TempDir(), "absent"))
	require.ErrorIs(t, err, fs.ErrNotExist)
}

func TestNearestFindsWhatWasMeant(t *testing.T) {
	choices := []string{"admin", "advertise", "data-dir", "listen", "memory"}
	for typed, meant := range map[string]string{"lisen": "listen", "MEMORY": "memory", "data_dirs": "data-dir", "advertize": "advertise"} {
		require.Equal(t, meant, textfile.Nearest(typed, choices))
	}
}
