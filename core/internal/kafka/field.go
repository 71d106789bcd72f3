package kafka

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// fieldReader reads the fields whose form depends on whether the version is a flexible one.
type fieldReader struct {
	*kbin.Reader
	flexible bool
}

func (in fieldReader) count() int {
	if in.flexible {
		return int(max(0, in.CompactArrayLen()))
	}
	return int(max(0, in.ArrayLen()))
}

func (in fieldReader) text() string {
	if in.flexible {
		return in.CompactString()
	}
	return in.String()
}

func (in fieldReader) skipNullableString() {
	if in.flexible {
		in.UnsafeCompactNullableString()
	} else {
		in.UnsafeNullableString()
	}
}

func (in fieldReader) bytes() []byte {
	if in.flexible {
		return in.CompactNullableBytes()
	}
	return in.NullableBytes()
}

func (in fieldReader) tags() {
	if in.flexible {
		kmsg.SkipTags(in.Reader)
	}
}

// fieldWriter builds a reply by hand.
type fieldWriter struct {
	frame    []byte
	flexible bool
}

func (out *fieldWriter) int16(n int16) { out.frame = kbin.AppendInt16(out.frame, n) }
func (out *fieldWriter) int32(n int32) { out.frame = kbin.AppendInt32(out.frame, n) }
func (out *fieldWriter) int64(n int64) { out.frame = kbin.AppendInt64(out.frame, n) }

// count is the length of an array, or of a byte string that follows.
func (out *fieldWriter) count(n int) {
	if out.flexible {
		out.frame = kbin.AppendCompactArrayLen(out.frame, n)
	} else {
		out.frame = kbin.AppendArrayLen(out.frame, n)
	}
}

func (out *fieldWriter) text(text string) { out.nullableText(&text) }

func (out *fieldWriter) nullableText(text *string) {
	if out.flexible {
		out.frame = kbin.AppendCompactNullableString(out.frame, text)
	} else {
		out.frame = kbin.AppendNullableString(out.frame, text)
	}
}

func (out *fieldWriter) tags() {
	if out.flexible {
		out.frame = append(out.frame, 0)
	}
}

// textOf reads a null string as an empty one.
func textOf(nullable *string) string {
	if nullable == nil {
		return ""
	}
	return *nullable
}

func nullIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
