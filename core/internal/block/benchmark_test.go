package block

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/internal/batch"
	"github.com/sluice/sluice/internal/units"
)

func BenchmarkBlocks(b *testing.B) {
	for _, load := range []struct {
		name       string
		batches    []batch.Batch
		dictionary *Dictionary
	}{
		{"noise", newSource(noise(units.KiB)).batches(60, 16, uncompressed), nil},
		{"lines", newSource(logOf(1)).batches(7000, 1, uncompressed), nil},
		{"batched lines", newSource(logOf(1)).batches(70, 100, uncompressed), nil},
		{"small snappy batches", newSource(logOf(1)).batches(700, 10, snappy), nil},
		{"ten lines with a dictionary", newSource(logOf(1)).batches(10, 1, uncompressed), dictionaryFor(logOf(1))},
	} {
		var h harness
		block, info := h.encoder.Append(nil, load.batches, load.dictionary)
		b.Run("encode "+load.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(info.DecodedBytes))
			for b.Loop() {
				block, _ = h.encoder.Append(block[:0], load.batches, load.dictionary)
			}
		})
		b.Run("decode "+load.name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(info.DecodedBytes))
			for b.Loop() {
				_, err := h.decoder.Decode(block, load.dictionary)
				require.NoError(b, err)
			}
		})
	}
}

func BenchmarkFirstSmallBlock(b *testing.B) {
	batches := newSource(logOf(1)).batches(10, 1, uncompressed)
	b.ReportAllocs()
	for b.Loop() {
		block, _ := new(Encoder).Append(nil, batches, nil)
		_, err := new(Decoder).Decode(block, nil)
		require.NoError(b, err)
	}
}

func BenchmarkAlternatingDictionaries(b *testing.B) {
	batches := newSource(logOf(1)).batches(10, 1, uncompressed)
	dictionaries := []*Dictionary{dictionaryFor(logOf(1)), dictionaryFor(logOf(2))}
	var encoder Encoder
	var block []byte
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		block, _ = encoder.Append(block[:0], batches, dictionaries[i%2])
	}
}

// BenchmarkLogFiles reports sizes for the *.log files in the folder SLUICE_LOGS, each sent to
// a topic of its own, one line to a batch.
func BenchmarkLogFiles(b *testing.B) {
	folder := os.Getenv("SLUICE_LOGS")
	if folder == "" {
		b.Skip("set SLUICE_LOGS to a folder of *.log files")
	}
	paths, err := filepath.Glob(filepath.Join(folder, "*.log"))
	require.NoError(b, err)
	require.NotEmpty(b, paths, "there is no *.log file in %s", folder)
	var topics [][]batch.Batch
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(b, err)
		lines := bytes.Split(bytes.TrimSuffix(text, []byte("\n")), []byte("\n"))
		topics = append(topics, newSource(func(s *source) []byte { return lines[s.offset] }).batches(len(lines), 1, uncompressed))
	}

	b.Run("whole", func(b *testing.B) {
		if _, err := exec.LookPath("zstd"); err != nil {
			b.Skip("the zstd program is not installed")
		}
		plain, err := exec.Command("zstd", append([]string{"-3", "-c", "--"}, paths...)...).Output()
		require.NoError(b, err)
		size := 0
		for _, batches := range topics {
			blocks, _ := new(harness).roundTrip(b, batches, nil)
			size += bytesOf(blocks)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(size), "block-bytes")
		b.ReportMetric(float64(size)/float64(len(plain)), "times-zstd-3")
	})
	for _, lines := range []int{10, 100, 1000} {
		b.Run(fmt.Sprintf("%d lines a block", lines), func(b *testing.B) {
			var without, with, stored, trained int
			for _, batches := range topics {
				learnt, heldOut := batches[:len(batches)/2], batches[len(batches)/2:]
				dictionary := candidateFrom(learnt)
				if dictionary != nil {
					stored += len(dictionary.Stored())
				}
				without += encodedBytes(heldOut, lines, nil)
				with += encodedBytes(heldOut, lines, dictionary)
				u := newUploader(16 * units.MiB)
				for chunk := range slices.Chunk(batches, lines) {
					u.upload(0, chunk)
				}
				trained += u.trained
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(without), "held-out-bytes")
			b.ReportMetric(float64(without)/float64(with), "dictionary-gain")
			b.ReportMetric(float64(stored), "dictionary-bytes")
			b.ReportMetric(float64(trained), "dictionaries-that-paid")
		})
	}
}

// candidateFrom gives what a Trainer makes of the last sample's worth of the batches.
func candidateFrom(batches []batch.Batch) *Dictionary {
	trainer, trial := NewTrainer(16*units.MiB), trial{}
	from := len(batches)
	for size := 0; from > 0 && size < sampleBytesMax+sampleBytesMax/8; from-- {
		size += len(batches[from-1]) - batch.HeaderBytes
	}
	for i := from; i < len(batches) && trial.candidate == nil; i++ {
		trainer.learn(&trial, batches[i:i+1])
	}
	return trial.candidate
}

func encodedBytes(batches []batch.Batch, batchesEach int, dictionary *Dictionary) (size int) {
	var encoder Encoder
	for len(batches) > 0 {
		block, info := encoder.Append(nil, batches[:min(batchesEach, len(batches))], dictionary)
		size, batches = size+len(block), batches[info.Batches:]
	}
	return size
}
