package promise

import (
	"archive/zip"
	"bytes"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// SamplesFolder is where a package keeps what each release stored, as NAME.zip.
const SamplesFolder = "testdata/formats"

var newSample = flag.String("sample", "", "keep what this version writes as "+SamplesFolder+"/`NAME`.zip")

// Sample is files, by their paths.
type Sample map[string][]byte

// EachSample runs a subtest for every sample of the package.
func EachSample(t *testing.T, test func(*testing.T, Sample)) {
	files, err := filepath.Glob(SamplesFolder + "/*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { test(t, ReadSample(t, file)) })
	}
}

// ReadSample unpacks one.
func ReadSample(t *testing.T, file string) Sample {
	archive, err := zip.OpenReader(file)
	require.NoError(t, err)
	defer func() { _ = archive.Close() }()
	return ReadFiles(t, archive)
}

// ReadFiles makes a sample of a whole tree.
func ReadFiles(t *testing.T, tree fs.FS) Sample {
	all := Sample{}
	require.NoError(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[path], err = fs.ReadFile(tree, path)
		}
		return err
	}))
	return all
}

// Lay writes the files into a folder.
func (all Sample) Lay(t *testing.T, folder string) {
	for path, data := range all {
		file := filepath.Join(folder, path)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, data, 0o600))
	}
}

// KeepIfAsked stores the sample if the test has passed and was given -sample.
func (all Sample) KeepIfAsked(t *testing.T) {
	if *newSample == "" || t.Failed() {
		return
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		file, err := archive.Create(path)
		require.NoError(t, err)
		_, err = file.Write(all[path])
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	file := filepath.Join(SamplesFolder, *newSample+".zip")
	require.NoFileExists(t, file, "a sample is never written again")
	require.NoError(t, os.MkdirAll(SamplesFolder, 0o755))
	require.NoError(t, os.WriteFile(file, packed.Bytes(), 0o644))
}
