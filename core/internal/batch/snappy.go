package batch

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"
)

// snappyReader reads both forms that clients send: one raw block, or Java's header followed
// by blocks that each come after their length.
type snappyReader struct {
	rest   []byte
	framed bool
	block  []byte
	unread []byte
}

const (
	xerialMagic       = "\x82SNAPPY\x00"
	xerialHeaderBytes = 16
)

func (s *snappyReader) reset(records []byte) {
	s.rest, s.unread = records, nil
	s.framed = len(records) >= xerialHeaderBytes && bytes.HasPrefix(records, []byte(xerialMagic))
	if s.framed {
		s.rest = records[xerialHeaderBytes:]
	}
	if cap(s.block) > keptBytesMax {
		s.block = nil
	}
}

func (s *snappyReader) Read(into []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *snappyReader) nextBlock() error {
	if len(s.rest) == 0 {
		return io.EOF
	}
	size := int64(len(s.rest))
	if s.framed {
		if size < 4 || int64(order.Uint32(s.rest)) > size-4 {
			return io.ErrUnexpectedEOF
		}
		size, s.rest = int64(order.Uint32(s.rest)), s.rest[4:]
	}
	compressed := s.rest[:size]
	s.rest = s.rest[size:]

	// No block inflates 22 times, so a higher claim is refused before it is allocated.
	claimed, err := snappy.DecodedLen(compressed)
	switch {
	case err != nil || claimed > 22*len(compressed):
		return errors.New("a snappy block states an impossible length")
	case claimed > historyBytesMax:
		return errInflated
	}
	s.block, err = snappy.DecodeStrict(s.block[:cap(s.block)], compressed)
	s.unread = s.block
	return err
}
