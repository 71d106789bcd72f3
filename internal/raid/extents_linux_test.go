package raid

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryExtentOfASparseFileIsFound(t *testing.T) {
	const pieces, apart = 2*extentsPerRequest + 1, 1 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse"))
	require.NoError(t, err)
	for i := range int64(pieces) {
		_, err := file.WriteAt(make([]byte, 4096), i*apart)
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(file.Sync(), file.Close()))

	extents, err := readExtents(file.Name())
	if errors.Is(err, errors.ErrUnsupported) || (err == nil && len(extents) == 0) {
		t.Skip("this file system does not say where a file lies")
	}
	require.NoError(t, err)
	require.Len(t, extents, pieces)
	for i, e := range extents {
		require.EqualValues(t, i*apart, e.fileOffset)
		require.GreaterOrEqual(t, e.bytes, int64(4096))
		require.Positive(t, e.deviceOffset)
	}
}
