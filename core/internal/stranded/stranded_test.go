package stranded

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/kafkawire"
	"github.com/sluice/sluice/internal/meta"
	"github.com/sluice/sluice/sim/world"
)

var head = Head{Topic: "orders", TopicID: meta.TopicID{15: 1}, Partition: 2, First: 3}

// write gives the file that holds a batch for each size.
func write(t require.TestingT, sizes ...int) (file []byte, batches []batch.Batch) {
	w := world.New(1)
	defer w.Close()
	machine := w.AddMachine("broker")
	disk, process, ended := machine.AddDisk("data", world.DiskConfig{}), machine.Start(), false
	var err error
	process.Env.Tasks.Go(func(task *env.Task) {
		writer := NewWriter(process.Disk(disk), head)
		defer writer.Close()
		for _, size := range sizes {
			b := kafkawire.Batch{Records: []kafkawire.Record{{Value: bytes.Repeat([]byte{'x'}, size)}}}.Encode()
			batches, err = append(batches, b), errors.Join(err, writer.Add(task, b))
		}
		err, ended = errors.Join(err, writer.Finish(task)), true
	})
	require.True(t, w.RunUntil(func() bool { return ended }, time.Minute))
	require.NoError(t, err)
	machine.CutPower(world.LoseUnsynced)
	require.Len(t, disk.Files(), 1)
	return disk.ReadFile("topic1-2-0" + Suffix), batches
}

func read(file []byte) (batches []batch.Batch, err error) {
	err = Read(bytes.NewReader(file), func(found Head, b batch.Batch) error {
		if batches = append(batches, b); found != head {
			return errors.New("another head")
		}
		return nil
	})
	return batches, err
}

func TestAFinishedFileGivesBackItsBatchesAfterAPowerCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.OneOf(rapid.IntRange(0, 2*env.BlockBytes), rapid.IntRange(bufferBytes-200, bufferBytes))
		file, want := write(t, rapid.SliceOfN(sizes, 1, 3).Draw(t, "sizes")...)
		got, err := read(file)
		require.NoError(t, err)
		require.Equal(t, want, got)
	})
}

func TestDamageIsNeverTakenForTheEnd(t *testing.T) {
	file, batches := write(t, 10, 20, 30)
	second := bytes.Index(file, batches[1])
	for name, spoil := range map[string]func([]byte) []byte{
		"flipped": func(data []byte) []byte { data[second+70] ^= 1; return data },
		"zeroed":  func(data []byte) []byte { clear(data[second:][:len(batches[1])]); return data },
		"cut":     func(data []byte) []byte { return data[:second+30] },
	} {
		got, err := read(spoil(bytes.Clone(file)))
		require.ErrorIs(t, err, errDamaged, name)
		require.Equal(t, batches[:1], got, name)
	}
	file[len(magic)-1]++
	_, err := read(file)
	require.ErrorContains(t, err, "newer Sluice")
}

func FuzzRead(f *testing.F) {
	file, _ := write(f, 1, 2)
	f.Add(file[:300])
	f.Fuzz(func(t *testing.T, file []byte) {
		batches, _ := read(file)
		for _, b := range batches {
			require.True(t, b.Intact() && bytes.Contains(file, b))
		}
	})
}
