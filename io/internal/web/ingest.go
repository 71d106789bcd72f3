package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/admin"
	"github.com/sluice/sluice/internal/lines"
	"github.com/sluice/sluice/internal/units"
)

// ingestBytesMax bounds a body, both as it is sent and as it inflates.
const ingestBytesMax = 64 * units.MiB

var errIngestTooLarge = refuse(http.StatusRequestEntityTooLarge, "too_large", "the body has, or inflates to, more than %s: send it in parts", units.Bytes(ingestBytesMax))

func init() {
	r := rawRoute("POST /v1/topics/{topic}/records", "Store one record for each line, up to the first bad one", onTopic(kmsg.ACLOperationWrite), jsonType, (*api).ingest)
	r.request, r.response, r.failure = reflect.TypeFor[ingestRequest](), reflect.TypeFor[receipt](), reflect.TypeFor[ingestFailure]()
	r.accepts = []string{"text/plain", "application/x-ndjson", "application/octet-stream"}
	register(r)
}

// receipt says what was stored.
type receipt struct {
	Topic string `json:"topic"`
	// Stored counts the records.
	Stored int64 `json:"stored"`
	// Offsets has them all. Within a partition they are in the order of the lines.
	Offsets []offsetRange `json:"offsets"`
}

type offsetRange struct {
	Partition int32 `json:"partition"`
	First     int64 `json:"first_offset"`
	// Last is included.
	Last int64 `json:"last_offset"`
}

// ingestFailure accounts for every line.
type ingestFailure struct {
	problem
	receipt
	// Line is the bad one, counted from 1, or zero if no line is at fault.
	Line int64 `json:"line"`
	// Through is the last line up to which all are stored. No later one is, but for those in the two lists.
	Through int64 `json:"stored_through_line"`
	// AlsoStored has later lines that went to other partitions.
	AlsoStored []int64 `json:"also_stored_lines"`
	// Uncertain has lines that may or may not be stored, because their broker failed before it answered.
	Uncertain []int64 `json:"uncertain_lines"`
}

func (a *api) ingest(w http.ResponseWriter, r *http.Request) {
	in := &ingestion{ctx: r.Context(), api: a, charge: chargeOf(r.Context()), batches: map[int32]*batch{}, latest: map[int32]int{},
		outcome: ingestFailure{receipt: receipt{Topic: r.PathValue("topic"), Offsets: []offsetRange{}}, AlsoStored: []int64{}, Uncertain: []int64{}}}
	body := http.MaxBytesReader(w, r.Body, ingestBytesMax)
	err := in.run(r, body)
	in.charge.release()
	if err == nil {
		writeJSON(w, http.StatusOK, in.outcome.receipt)
		return
	}
	// A client that writes all before it reads would otherwise never see what was stored.
	if in.source != nil {
		_, _ = io.Copy(io.Discard, body)
	}
	in.outcome.problem = problemOf(err)
	in.outcome.Message += "; " + in.outcome.summary()
	advise(w, r, in.outcome.problem)
	writeJSON(w, in.outcome.status, in.outcome)
}

func (f ingestFailure) summary() string {
	switch {
	case len(f.AlsoStored)+len(f.Uncertain) > 0:
		return "stored_through_line, also_stored_lines and uncertain_lines say what was stored"
	case f.Stored == 0:
		return "nothing was stored"
	}
	return fmt.Sprintf("all up to line %d was stored, and nothing after it", f.Through)
}

// ingestion is one request. It reads a round of lines, stores that, and only then reads on, so its
// memory does not follow the size of the body.
type ingestion struct {
	ctx    context.Context
	api    *api
	charge *charge
	maker  recordMaker
	target admin.Target
	// source is the body once it is inflated. Of its readBytes, uncutBytes have come since the last whole line.
	source                io.Reader
	readBytes, uncutBytes int64
	// line is the last that has been taken.
	line int64

	batches    map[int32]*batch
	roundBytes int64

	outcome ingestFailure
	// latest gives the place among the outcome's offsets of each partition's last range.
	latest map[int32]int
}

func (in *ingestion) run(r *http.Request, body io.Reader) error {
	if err := in.begin(r, body); err != nil {
		return err
	}
	for line, err := range in.maker.framing.Cut(in, in.maker.lineBytesMax(in.target.BatchBytesMax)) {
		if stopped, ok := errors.AsType[readError](err); ok {
			// What a damaged stream has given lately is suspect, so it is left out.
			return stopped.error
		}
		var made *record
		if err == nil {
			made, err = in.maker.record(line, in.target)
		}
		if err != nil {
			return in.refuseLine(err)
		}
		if err := in.add(made); err != nil {
			return err
		}
	}
	return in.store()
}

func (in *ingestion) begin(r *http.Request, body io.Reader) (err error) {
	if err := bindURL(r, &in.maker.ingestRequest); err != nil {
		return err
	}
	if err := in.maker.prepare(r.Header.Get("Content-Type")); err != nil {
		return err
	}
	encoding := strings.ToLower(strings.TrimSpace(strings.Join(r.Header.Values("Content-Encoding"), ",")))
	switch {
	case encoding != "" && encoding != "identity" && encoding != "gzip" && encoding != "x-gzip":
		return refuse(http.StatusUnsupportedMediaType, "unsupported_encoding", "Content-Encoding cannot be %.50q: use gzip, or none", encoding)
	case r.ContentLength > ingestBytesMax:
		return errIngestTooLarge
	}
	if in.target, err = act(in.ctx, in.api, func(t *env.Task, s *admin.Session) (admin.Target, error) { return s.Target(t, in.maker.Topic) }); err != nil {
		return err
	}
	if p := in.maker.Partition; p != nil && (*p < 0 || int(*p) >= in.target.Partitions) {
		return badRequest("the topic has no partition %d: it has %d, numbered from 0", *p, in.target.Partitions)
	}
	if in.source = body; strings.HasSuffix(encoding, "gzip") && r.ContentLength != 0 {
		if in.source, err = gzip.NewReader(body); err != nil {
			in.source = body
			return badRequest("the body is not gzip (%v), though Content-Encoding says so", err)
		}
	}
	return nil
}

// readError is a failure that is no line's fault.
type readError struct{ error }

// Read charges for a line while it grows.
func (in *ingestion) Read(into []byte) (int, error) {
	if err := in.makeRoom(); err != nil {
		return 0, readError{err}
	}
	count, err := in.source.Read(into[:min(len(into), readBytesMax)])
	in.readBytes, in.uncutBytes = in.readBytes+int64(count), in.uncutBytes+int64(count)
	if _, large := errors.AsType[*http.MaxBytesError](err); large || in.readBytes > ingestBytesMax {
		return 0, readError{errIngestTooLarge}
	}
	if err != nil && err != io.EOF { // A wrapped EOF is a stream that was cut short.
		return count, readError{badRequest("the body is cut short or damaged: %v", err)}
	}
	return count, err
}

// refuseLine first stores the lines before the bad one.
func (in *ingestion) refuseLine(cause error) error {
	if err := in.store(); err != nil {
		return err
	}
	in.outcome.Line = in.line + 1
	if foreign, ok := errors.AsType[lines.ForeignError](cause); ok {
		advice := ", or keep its bytes as they are with format=exact or format=whole"
		if strings.Contains(string(foreign), "gzip") {
			advice = ", or send the header Content-Encoding: gzip"
		}
		return refuse(http.StatusBadRequest, "bad_line", "line 1: %v%s", foreign, advice)
	}
	if errors.Is(cause, lines.ErrTooLong) {
		return refuse(http.StatusRequestEntityTooLarge, "line_too_long", "line %d: the record does not fit in the topic's max.message.bytes of %d: raise that",
			in.outcome.Line, in.target.BatchBytesMax)
	}
	return refuse(http.StatusBadRequest, "bad_line", "line %d: %v", in.outcome.Line, cause)
}
