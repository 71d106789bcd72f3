package contract

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
)

const block = env.BlockBytes

// Disk tests an env.Disk. The setup gives an empty one, with at least 16 MiB free.
func Disk(t *testing.T, setup func(*testing.T) (Loop, env.Disk)) {
	keep(t, setup, []promise[env.Disk]{
		{"DescribesItself", diskDescribesItself},
		{"ListsFilesByNameWithTheirSizes", listsFilesByNameWithTheirSizes},
		{"AMissingFileIsNotFound", aMissingFileIsNotFound},
		{"CreateReplacesAFile", createReplacesAFile},
		{"RenameReplacesAndOpenFilesStayUsable", renameReplacesAndOpenFilesStayUsable},
		{"ARemovedFileStaysUsable", aRemovedFileStaysUsable},
		{"OpenKeepsWritesThatAreNotSynced", openKeepsWritesThatAreNotSynced},
		{"AWriteJoinsAnyNumberOfBuffers", aWriteJoinsAnyNumberOfBuffers},
		{"WritesInFlightTogetherAllLand", writesInFlightTogetherAllLand},
		{"HolesAndWhatIsPastTheEndReadAsZeros", holesAndWhatIsPastTheEndReadAsZeros},
		{"AllocateGrowsWithZerosAndNeverShrinks", allocateGrowsWithZerosAndNeverShrinks},
		{"CloseLetsOperationsInFlightComplete", closeLetsOperationsInFlightComplete},
	})
}

func blocks(count int, seed byte) []byte { return scribble(env.NewBuffer(count*block), seed) }

func (s *story) create(disk env.Disk, name string, content []byte) env.File {
	file := submit(s, func(done func(env.File, error)) { disk.Create(name, done) }).must(s)
	if len(content) > 0 {
		s.write(file, 0, content)
	}
	return file
}

func (s *story) open(disk env.Disk, name string) *outcome[env.File] {
	return submit(s, func(done func(env.File, error)) { disk.Open(name, done) })
}

func (s *story) write(file env.File, offset int64, buffers ...[]byte) {
	s.do(func(done func(error)) { file.Write(buffers, offset, done) })
}

// requireContent reads into a dirty buffer, so that zeros have to come from the driver.
func (s *story) requireContent(file env.File, offset int64, want []byte) {
	got := blocks(len(want)/block, 0xff)
	s.do(func(done func(error)) { file.Read(got, offset, done) })
	s.requireSame(want, got)
}

func (s *story) requireStored(disk env.Disk, name string, want []byte) {
	file := s.open(disk, name).must(s)
	s.requireContent(file, 0, want)
	file.Close()
}

func diskDescribesItself(s *story, disk env.Disk) {
	require.NotEmpty(s, disk.Name())
	require.GreaterOrEqual(s, disk.Array().StripeBytes(), int64(0))
	space := submit(s, disk.Space).must(s)
	require.Positive(s, space.FreeBytes)
	require.GreaterOrEqual(s, space.TotalBytes, space.FreeBytes)
}

func listsFilesByNameWithTheirSizes(s *story, disk env.Disk) {
	require.Empty(s, submit(s, disk.List).must(s))
	s.create(disk, "b-9", blocks(2, 1)).Close()
	s.create(disk, "b-10", nil).Close()
	s.create(disk, "a.log", blocks(1, 2)).Close()
	s.do(disk.SyncNames)
	want := []env.FileInfo{{Name: "a.log", Bytes: block}, {Name: "b-10"}, {Name: "b-9", Bytes: 2 * block}}
	require.Equal(s, want, submit(s, disk.List).must(s))
}

func aMissingFileIsNotFound(s *story, disk env.Disk) {
	_, err := s.open(disk, "missing").await(s)
	require.ErrorIs(s, err, env.ErrNotFound)
	require.ErrorIs(s, s.try(func(done func(error)) { disk.Remove("missing", done) }), env.ErrNotFound)
	require.Error(s, s.try(func(done func(error)) { disk.Rename("missing", "other", done) }))
	require.Empty(s, submit(s, disk.List).must(s))
}

func createReplacesAFile(s *story, disk env.Disk) {
	s.create(disk, "a", blocks(2, 1)).Close()
	file := s.create(disk, "a", nil)
	require.Equal(s, []env.FileInfo{{Name: "a"}}, submit(s, disk.List).must(s))
	s.requireContent(file, 0, make([]byte, 2*block))
	file.Close()
}

func renameReplacesAndOpenFilesStayUsable(s *story, disk env.Disk) {
	moved, replaced := s.create(disk, "new", blocks(1, 1)), s.create(disk, "current", blocks(3, 2))
	s.do(func(done func(error)) { disk.Rename("new", "current", done) })
	require.Equal(s, []env.FileInfo{{Name: "current", Bytes: block}}, submit(s, disk.List).must(s))

	s.write(moved, block, blocks(1, 3))
	s.requireContent(replaced, 0, blocks(3, 2))
	s.requireStored(disk, "current", slices.Concat(blocks(1, 1), blocks(1, 3)))
	moved.Close()
	replaced.Close()
}

func aRemovedFileStaysUsable(s *story, disk env.Disk) {
	file := s.create(disk, "a", blocks(1, 1))
	s.do(func(done func(error)) { disk.Remove("a", done) })
	s.write(file, block, blocks(1, 2))
	s.do(file.Sync)
	require.Empty(s, submit(s, disk.List).must(s))

	s.create(disk, "a", blocks(2, 3)).Close()
	s.requireContent(file, 0, slices.Concat(blocks(1, 1), blocks(1, 2)))
	file.Close()
}

func openKeepsWritesThatAreNotSynced(s *story, disk env.Disk) {
	first := s.create(disk, "a", blocks(2, 1))
	s.do(first.Sync)
	s.write(first, block, blocks(1, 2))
	second := s.open(disk, "a").must(s)
	s.requireContent(second, 0, slices.Concat(blocks(2, 1)[:block], blocks(1, 2)))

	s.write(second, 0, blocks(1, 3))
	second.Close()
	s.requireContent(first, 0, blocks(1, 3))
	first.Close()
}

func aWriteJoinsAnyNumberOfBuffers(s *story, disk env.Disk) {
	const count = 1100 // more than one system call takes
	buffers := slices.Collect(slices.Chunk(blocks(count, 1), block))
	slices.Reverse(buffers)
	buffers = append(buffers, blocks(3, 2))
	want := bytes.Join(buffers, nil)

	file := s.create(disk, "a", nil)
	s.write(file, 2*block, buffers...)
	s.requireContent(file, 2*block, want)
	file.Close()
}

func writesInFlightTogetherAllLand(s *story, disk env.Disk) {
	const count = 100
	file, content := s.create(disk, "a", nil), blocks(count, 1)
	var writes []*outcome[struct{}]
	for i := range count {
		offset := i * 37 % count * block
		writes = append(writes, s.launch(func(done func(error)) {
			file.Write([][]byte{content[offset : offset+block]}, int64(offset), done)
		}))
	}
	writes = append(writes, s.launch(file.Sync))
	for _, write := range writes {
		write.must(s)
	}
	s.requireContent(file, 0, content)
	file.Close()
}

func holesAndWhatIsPastTheEndReadAsZeros(s *story, disk env.Disk) {
	file, zeros := s.create(disk, "a", nil), make([]byte, 2*block)
	s.write(file, 2*block, blocks(1, 1))
	s.requireContent(file, 0, slices.Concat(zeros, blocks(1, 1), zeros))
	s.requireContent(file, 100*block, zeros)
	require.Equal(s, []env.FileInfo{{Name: "a", Bytes: 3 * block}}, submit(s, disk.List).must(s))
	file.Close()
}

func allocateGrowsWithZerosAndNeverShrinks(s *story, disk env.Disk) {
	const size = 300 * block
	file := s.create(disk, "a", blocks(1, 1))
	for _, size := range []int64{size, size, block, 0} {
		s.do(func(done func(error)) { file.Allocate(size, done) })
	}
	require.GreaterOrEqual(s, submit(s, disk.List).must(s)[0].Bytes, int64(size))
	s.requireContent(file, 0, slices.Concat(blocks(1, 1), make([]byte, size-block)))
	file.Close()
}

func closeLetsOperationsInFlightComplete(s *story, disk env.Disk) {
	file, content := s.create(disk, "a", nil), blocks(256, 1)
	write := s.launch(func(done func(error)) { file.Write([][]byte{content}, 0, done) })
	sync := s.launch(file.Sync)
	file.Close()
	write.must(s)
	sync.must(s)
	s.requireStored(disk, "a", content)
}
