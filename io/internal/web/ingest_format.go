package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/lines"
)

type ingestRequest struct {
	ofTopic
	// Format is "lines"; "exact", which keeps a CR and a byte order mark; "whole", for one record; "json", for
	// lines that must be JSON; or "envelope", for objects with a key, a value and headers. The default is json
	// if Content-Type says JSON, and otherwise lines.
	Format string `query:"format" json:"-"`
	// Key is that of every record.
	Key *string `query:"key" json:"-"`
	// KeyField takes each record's key from that field of its line, with format json.
	KeyField string `query:"key_field" json:"-"`
	// Headers is NAME=VALUE for every record, and may be repeated.
	Headers []string `query:"header" json:"-"`
	// Partition takes all the records. Otherwise a key chooses as in the Java client, and those without one stay together.
	Partition *int32 `query:"partition" json:"-"`
	// Acks is "all", the default, or "1". It counts only if the topic's durability is acks.
	Acks string `query:"acks" json:"-"`
}

// record is a line that is ready for a batch.
type record struct {
	partition int32
	millis    int64
	// fields is the key, the value and the headers, as Kafka encodes them.
	fields []byte
}

// recordMaker turns lines into records as a request says.
type recordMaker struct {
	ingestRequest
	framing     lines.Framing
	acks        int16
	template    kgo.Record
	partitioner kgo.TopicPartitioner
	// noArrays is set if an array would likely be meant as many records.
	noArrays bool
	// made is used again for each line.
	made record
}

var (
	framings  = map[string]lines.Framing{"lines": lines.Text, "json": lines.Text, "envelope": lines.Text, "exact": lines.Exact, "whole": lines.Whole}
	acksNamed = map[string]int16{"": -1, "all": -1, "1": 1}
)

func (m *recordMaker) prepare(contentType string) error {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	switch {
	case strings.HasPrefix(mediaType, "multipart/") && m.Format == "":
		return badRequest("the body is a form, whose wrapping would be stored too: send the file itself, as with curl --data-binary @FILE")
	case m.Format == "" && (strings.Contains(mediaType, "json") || m.KeyField != ""):
		m.Format, m.noArrays = "json", mediaType == jsonType
	case m.Format == "":
		m.Format = "lines"
	}
	var known bool
	if m.framing, known = framings[m.Format]; !known {
		return badRequest("format cannot be %.50q: choose lines, exact, whole, json or envelope", m.Format)
	}
	if m.acks, known = acksNamed[m.Acks]; !known {
		return badRequest("acks cannot be %.50q: choose all or 1", m.Acks)
	}
	if m.KeyField != "" && (m.Format != "json" || m.Key != nil) {
		return badRequest("key_field needs format=json, and no key")
	}
	if m.Key != nil {
		m.template.Key = append([]byte{}, *m.Key...)
	}
	for _, header := range m.Headers {
		name, value, found := strings.Cut(header, "=")
		if !found || name == "" {
			return badRequest("header cannot be %.100q: write NAME=VALUE", header)
		}
		m.template.Headers = append(m.template.Headers, kgo.RecordHeader{Key: name, Value: append([]byte{}, value...)})
	}
	m.partitioner = kgo.StickyKeyPartitioner(nil).ForTopic(m.Topic)
	return nil
}

// lineBytesMax leaves room for base64 and escapes, which shrink as they are read.
func (m *recordMaker) lineBytesMax(batchBytesMax int) int {
	if m.Format == "envelope" {
		return 2 * batchBytesMax
	}
	return batchBytesMax
}

// record is good until the next call. It is nil for a blank line among JSON.
func (m *recordMaker) record(line []byte, to admin.Target) (made *record, err error) {
	r := m.template
	r.Value, r.Timestamp = line, time.Now()
	switch {
	case m.Format != "json" && m.Format != "envelope":
	case len(bytes.TrimSpace(line)) == 0:
		return nil, nil
	case !utf8.Valid(line):
		err = errors.New("it is not UTF-8, as JSON must be: convert it, or send it with format=lines")
	case m.noArrays && bytes.TrimSpace(line)[0] == '[':
		err = errors.New("it begins an array: put each element on a line, as jq -c '.[]' does, or give format=json to store arrays as they are")
	case !json.Valid(line):
		err = whyNotJSON(line)
	case m.Format == "envelope":
		if err = openEnvelope(line, &r); err == nil {
			err = checkTimestamp(r.Timestamp.UnixMilli(), to)
		}
	case m.KeyField != "":
		r.Key, err = keyIn(line, m.KeyField)
	}
	if err != nil {
		return nil, err
	}
	m.made = record{partition: to.Open, millis: r.Timestamp.UnixMilli(),
		fields: appendHeaders(kbin.AppendVarintBytes(kbin.AppendVarintBytes(m.made.fields[:0], r.Key), r.Value), r.Headers)}
	switch {
	case batchHeaderBytes+recordHeaderBytes+len(m.made.fields) > to.BatchBytesMax:
		return nil, lines.ErrTooLong
	case m.Partition != nil:
		m.made.partition = *m.Partition
	case r.Key != nil:
		m.made.partition = int32(m.partitioner.Partition(&r, to.Partitions))
	}
	return &m.made, nil
}

func appendHeaders(data []byte, headers []kgo.RecordHeader) []byte {
	data = kbin.AppendVarint(data, int32(len(headers)))
	for _, header := range headers {
		data = kbin.AppendVarintBytes(kbin.AppendVarintString(data, header.Key), header.Value)
	}
	return data
}

// checkTimestamp spares the line's neighbours, since the broker would refuse their whole batch and name no line.
func checkTimestamp(millis int64, to admin.Target) error {
	switch ahead := millis - time.Now().UnixMilli(); {
	case ahead > to.AfterMillis:
		return fmt.Errorf("its timestamp %d is ahead of the broker's clock by more than the topic's message.timestamp.after.max.ms: give milliseconds, or raise that", millis)
	case -ahead > to.BeforeMillis:
		return fmt.Errorf("its timestamp %d is behind the broker's clock by more than the topic's message.timestamp.before.max.ms: give milliseconds, or raise that", millis)
	}
	return nil
}

func whyNotJSON(line []byte) error {
	err := json.Unmarshal(line, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	}
	return fmt.Errorf("it is not JSON (%w): put one whole value on each line, as jq -c does", err)
}

func keyIn(line []byte, name string) ([]byte, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(line, &fields) != nil || fields[name] == nil {
		return nil, fmt.Errorf("it has no field %.100q to take its key from", name)
	}
	return bytesOf(fields[name]), nil
}

// bytesOf gives a string's text, nil for null, and any other value as it is written.
func bytesOf(value json.RawMessage) []byte {
	var text *string
	switch {
	case value == nil || json.Unmarshal(value, &text) != nil:
		return value
	case text == nil:
		return nil
	}
	return append([]byte{}, *text...)
}

// envelope has the names and the types that 'sluice consume --json' prints.
type envelope struct {
	pair
	Headers         []pair  `json:"headers"`
	Timestamp       *string `json:"timestamp"`
	TimestampMillis *int64  `json:"timestamp_ms"`
}

// pair is the key and the value of a record or of a header.
type pair struct {
	Key         json.RawMessage `json:"key"`
	KeyBase64   []byte          `json:"key_base64"`
	Value       json.RawMessage `json:"value"`
	ValueBase64 []byte          `json:"value_base64"`
}

// open gives fallback as the key if the pair names none.
func (p pair) open(what string, fallback []byte) (key, value []byte, err error) {
	key, value = bytesOf(p.Key), bytesOf(p.Value)
	if p.Value == nil && p.ValueBase64 == nil || value != nil && p.ValueBase64 != nil || key != nil && p.KeyBase64 != nil {
		return nil, nil, fmt.Errorf("%s has either value or value_base64, and at most one of key and key_base64", what)
	}
	if p.KeyBase64 != nil {
		key = p.KeyBase64
	} else if p.Key == nil {
		key = fallback
	}
	if p.ValueBase64 != nil {
		value = p.ValueBase64
	}
	return key, value, nil
}

func openEnvelope(line []byte, r *kgo.Record) (err error) {
	var e envelope
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil {
		return whyNoEnvelope(err)
	}
	if r.Key, r.Value, err = e.open("an envelope", r.Key); err != nil {
		return err
	}
	r.Headers = slices.Clip(r.Headers)
	for _, header := range e.Headers {
		key, value, err := header.open("a header", nil)
		if err != nil {
			return err
		}
		if key == nil {
			return errors.New("a header needs a key")
		}
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: string(key), Value: value})
	}
	switch {
	case e.Timestamp != nil && e.TimestampMillis != nil:
		return errors.New("an envelope has at most one of timestamp and timestamp_ms")
	case e.Timestamp != nil:
		r.Timestamp, err = time.Parse(time.RFC3339, *e.Timestamp)
	case e.TimestampMillis != nil:
		r.Timestamp = time.UnixMilli(*e.TimestampMillis)
	}
	if err != nil || r.Timestamp.UnixMilli() < 0 {
		return errTimestamp
	}
	return nil
}

var errTimestamp = errors.New(`its timestamp is no time since 1970: give timestamp as in "2026-03-01T12:00:00Z", or milliseconds as timestamp_ms`)

func whyNoEnvelope(err error) error {
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		switch mistyped.Field {
		case "timestamp", "timestamp_ms":
			return errTimestamp
		case "headers":
			return errors.New(`its headers must be a list, as in [{"key": "app", "value": "web"}]`)
		}
	}
	return fmt.Errorf("it is not an envelope (%.200s): that is an object with value or value_base64, and perhaps key or key_base64, headers, and timestamp or timestamp_ms",
		strings.TrimPrefix(err.Error(), "json: "))
}
