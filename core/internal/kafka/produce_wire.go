package kafka

import (
	"errors"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/core/internal/batch"
)

// Produce has the large frames and the high rates, so it is read and answered by hand: that
// bounds what a frame can allocate, and allocates little.
const (
	produceVersionMin      = 3
	produceVersionStart    = 5
	produceVersionZstd     = 7
	produceVersionMessages = 8
	produceVersionFlexible = 9

	producePartsMax = 32768
)

var (
	errTooManyParts = errors.New("it names more topics or partitions than it could hold batches for")
	errZstd         = refuse(kerr.UnsupportedCompressionType, "zstd needs version 7 of Produce or later")
)

func (d *decoder) produce(r *kbin.Reader, version int16) (*produce, error) {
	in := fieldReader{r, version >= produceVersionFlexible}
	room := min(producePartsMax, 16+len(r.Src)/batch.HeaderBytes)
	in.tags()
	in.skipNullableString() // A transactional batch says so itself, and is refused.
	request := &produce{acks: r.Int16(), timeout: time.Duration(r.Int32()) * time.Millisecond}
	d.batches.Reset()

	topics := in.count()
	if topics > room {
		return nil, errTooManyParts
	}
	request.topics = make([]produceTopic, topics)
	request.parts = make([]producePart, 0, min(room, countParts(*r, in.flexible, topics)))
	for i := range request.topics {
		topic := produceTopic{name: in.text(), parts: in.count()}
		if room -= topic.parts; room < 0 {
			return nil, errTooManyParts
		}
		request.topics[i] = topic
		for range topic.parts {
			part := producePart{request: request, index: r.Int32()}
			part.Batch, part.err = d.batches.Check(in.bytes())
			if part.err == nil && part.Batch.Codec() == batch.Zstd && version < produceVersionZstd {
				part.err = errZstd
			}
			request.parts = append(request.parts, part)
			in.tags()
		}
		in.tags()
	}
	in.tags()
	return request, r.Complete()
}

// countParts skips through the topics, which costs less than growing a slice of parts would.
func countParts(r kbin.Reader, flexible bool, topics int) (parts int) {
	in := fieldReader{&r, flexible}
	for ; topics > 0 && r.Ok(); topics-- {
		in.skipNullableString()
		for count := in.count(); count > 0 && r.Ok(); count, parts = count-1, parts+1 {
			r.Int32()
			in.bytes()
			in.tags()
		}
		in.tags()
	}
	return parts
}

// Encode is part of env.Reply.
func (r *produce) Encode(frames [][]byte) [][]byte {
	version := r.call.version
	out := fieldWriter{r.call.header().begin(32 + 64*len(r.topics) + 40*len(r.parts)), r.call.flexible}
	out.count(len(r.topics))
	parts := r.parts
	for _, topic := range r.topics {
		out.text(topic.name)
		out.count(topic.parts)
		for i := range topic.parts {
			parts[i].encode(&out, version)
		}
		parts = parts[topic.parts:]
		out.tags()
	}
	out.int32(int32(min(r.throttle.Milliseconds(), math.MaxInt32)))
	out.tags()
	setLength(out.frame, len(out.frame))
	return append(frames, out.frame)
}

func (p *producePart) encode(out *fieldWriter, version int16) {
	code, message := explain(p.err)
	base, time := int64(p.receipt.Base), int64(p.receipt.Time)
	if p.err != nil {
		base, time = -1, -1
	}
	out.int32(p.index)
	out.int16(code)
	out.int64(base)
	out.int64(time)
	if version >= produceVersionStart {
		out.int64(int64(p.start))
	}
	if version >= produceVersionMessages {
		out.count(0) // errors of single records
		out.nullableText(message)
	}
	out.tags()
}
