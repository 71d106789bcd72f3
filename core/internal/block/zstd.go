package block

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/units"
)

const (
	// smallBytesMax is the most that is compressed with a dictionary, as a larger block is nearly
	// as good a dictionary for itself. It is also the most that gets zstd's fastest level, whose
	// tables are a fifth the size of the next level's, and so quick to set up for each topic.
	smallBytesMax    = 64 * units.KiB
	largeWindowBytes = 512 * units.KiB
	// ownCodesBytesMin is the length from which a piece repays entropy codes of its own.
	ownCodesBytesMin = 256
)

// compressor makes each of its zstd encoders when it is first needed.
type compressor struct {
	small, large *zstd.Encoder
	// primed is apart because the library rebuilds an encoder that gains or loses a dictionary.
	primed     *zstd.Encoder
	dictionary *Dictionary
	frame      appender
}

type appender []byte

func (a *appender) Write(data []byte) (int, error) {
	*a = append(*a, data...)
	return len(data), nil
}

// write appends the length of the pieces, and then one frame of them all.
func (c *compressor) write(to []byte, dictionary *Dictionary, pieces ...[]byte) []byte {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	c.frame = binary.AppendUvarint(to, uint64(size))
	encoder := c.start(size, dictionary)
	for i, piece := range pieces {
		_, err := encoder.Write(piece)
		if err == nil && len(piece) >= ownCodesBytesMin && i < len(pieces)-1 {
			err = encoder.Flush()
		}
		assert.NoError(err, "compressing into memory succeeds")
	}
	assert.NoError(encoder.Close(), "compressing into memory succeeds")
	to, c.frame = c.frame, nil
	return to
}

func (c *compressor) start(size int, dictionary *Dictionary) *zstd.Encoder {
	slot, level, window := &c.small, zstd.SpeedFastest, 2*smallBytesMax
	if dictionary != nil {
		slot = &c.primed
	} else if size > smallBytesMax {
		slot, level, window = &c.large, zstd.SpeedDefault, largeWindowBytes
	}
	if *slot == nil {
		// With a concurrency of one the encoder starts no goroutine.
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
			zstd.WithEncoderLevel(level), zstd.WithWindowSize(window), zstd.WithAllLitEntropyCompression(true))
		assert.NoError(err, "the options of zstd are valid")
		*slot = encoder
	}
	if dictionary == nil || dictionary == c.dictionary {
		(*slot).Reset(&c.frame)
		return *slot
	}
	c.dictionary = dictionary
	assert.NoError(c.primed.ResetWithOptions(&c.frame, zstd.WithEncoderDictRaw(0, dictionary.content)), "any bytes make a raw dictionary")
	return c.primed
}

// decompressor makes its zstd decoder when it is first needed.
type decompressor struct {
	decoder    *zstd.Decoder
	dictionary *Dictionary
}

// read undoes compressor.write, into buffer if that is large enough.
func (d *decompressor) read(buffer, written []byte, dictionary *Dictionary, bytesMax int) ([]byte, error) {
	c := cursor{data: written}
	size := c.numberUpTo(bytesMax)
	if c.failed {
		return nil, damaged("it states an impossible length")
	}
	var err error
	if d.decoder == nil {
		d.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
			zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(columnsBytesMax))
		assert.NoError(err, "the options of zstd are valid")
	}
	if dictionary != d.dictionary {
		option := zstd.WithDecoderDictDelete()
		if dictionary != nil {
			option = zstd.WithDecoderDictRaw(0, dictionary.content)
		}
		assert.NoError(d.decoder.ResetWithOptions(nil, option), "any bytes make a raw dictionary")
		d.dictionary = dictionary
	}
	// The library copies faster when it may overshoot a little.
	const slackBytes = 64
	buffer, err = d.decoder.DecodeAll(c.rest(), slices.Grow(buffer[:0], size+slackBytes))
	if err != nil || len(buffer) != size {
		return nil, damaged("it does not decompress")
	}
	return buffer, nil
}
