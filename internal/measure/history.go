package measure

import (
	"time"

	"github.com/sluice/sluice/internal/meta"
)

// A history has a Sample for each Step, and goes back at most Span.
const (
	Step = 2 * time.Second
	Span = 15 * time.Minute
)

// sampleBytes is about the memory of a Sample.
const sampleBytes = 512

// Levels is what is read off, and not counted up.
type Levels struct {
	Connections int
	// Exposed is the most that each store had since the sample before, added up.
	Exposed Exposure
	Backlog Backlog
}

// Sample is one step of one node or of many.
type Sample struct {
	// Traffic is what the step has added.
	Traffic
	Levels
}

func (t *Traffic) add(other *Traffic, sign int64) {
	t.In.Add(Volume{sign * other.In.Records, sign * other.In.Bytes})
	t.Out.Add(Volume{sign * other.Out.Records, sign * other.Out.Bytes})
	t.Errors += sign * other.Errors
	t.Produce.add(&other.Produce, sign)
	t.Fetch.add(&other.Fetch, sign)
}

// History is a node's latest samples.
type History struct {
	// ring has the sample of step n at n % limit.
	ring         []Sample
	limit, steps int
	counted      Traffic
}

// NewHistory keeps as much of Span as fits that memory.
func NewHistory(memoryBytes int64) *History {
	return &History{limit: int(min(int64(Span/Step), max(1, memoryBytes/sampleBytes)))}
}

// Record ends a step, given the traffic since the start. After a stall it ends several, and shares
// the volume out among them, so that no rate seems higher than it was.
func (h *History) Record(elapsed time.Duration, total Traffic, levels Levels) {
	sample, steps := Sample{total, levels}, max(1, int64(elapsed.Round(Step)/Step))
	sample.add(&h.counted, -1)
	h.counted = total
	for _, count := range []*int64{&sample.In.Records, &sample.In.Bytes, &sample.Out.Records, &sample.Out.Bytes, &sample.Errors} {
		*count /= steps
	}
	for range min(steps, int64(h.limit)) {
		if len(h.ring) < h.limit {
			h.ring = append(h.ring, sample)
		}
		h.ring[h.steps%h.limit] = sample
		h.steps++
	}
}

// Latest copies at most that many samples, newest first.
func (h *History) Latest(count int) []Sample {
	samples := make([]Sample, max(0, min(count, len(h.ring))))
	for i := range samples {
		samples[i] = h.ring[(h.steps-1-i)%h.limit]
	}
	return samples
}

// Merge adds one node's latest samples to those of others. It matches them by age, so it does not
// matter whether their calendars agree.
func Merge(sums, samples []Sample) []Sample {
	for i := range samples {
		if i == len(sums) {
			return append(sums, samples[i:]...)
		}
		sums[i].add(&samples[i].Traffic, 1)
		sums[i].Connections += samples[i].Connections
		sums[i].Exposed.Add(samples[i].Exposed)
		sums[i].Backlog.Add(samples[i].Backlog)
	}
	return sums
}

// Activity is the recent past of a cluster, or of one broker.
type Activity struct {
	StepSeconds float64 `json:"step_seconds"`
	// SilentBrokers lists the brokers that are left out because they did not answer.
	SilentBrokers []meta.NodeID `json:"silent_brokers"`
	// Points is oldest first. A broker adds nothing to those from before its start.
	Points []Point `json:"points"`
}

// Point is one step.
type Point struct {
	// Time is when the step ended.
	Time       time.Time `json:"time"`
	RecordsIn  float64   `json:"records_in_per_second"`
	BytesIn    float64   `json:"bytes_in_per_second"`
	RecordsOut float64   `json:"records_out_per_second"`
	BytesOut   float64   `json:"bytes_out_per_second"`
	// Errors counts the requests that were answered with one.
	Errors float64 `json:"errors_per_second"`
	// ProduceP50 and the other latencies are zero if there was no such request.
	ProduceP50 float64 `json:"produce_p50_seconds"`
	ProduceP99 float64 `json:"produce_p99_seconds"`
	// FetchP50 leaves out the wait for records to arrive.
	FetchP50    float64 `json:"fetch_p50_seconds"`
	FetchP99    float64 `json:"fetch_p99_seconds"`
	Connections int     `json:"connections"`
	// ExposedRecords adds up the most that each store had acknowledged or shown and not synced.
	ExposedRecords     int64   `json:"exposed_records"`
	ExposedBytes       int64   `json:"exposed_bytes"`
	ExposedSeconds     float64 `json:"exposed_seconds"`
	UploadBacklogBytes int64   `json:"upload_backlog_bytes"`
	// UploadLagSeconds is the age of the oldest record that a remote tier lacks.
	UploadLagSeconds float64 `json:"upload_lag_seconds"`
}

// Points takes samples that are newest first, and when that one ended.
func Points(samples []Sample, ended time.Time) []Point {
	points, step := make([]Point, len(samples)), Step.Seconds()
	for age := range samples {
		s := &samples[age]
		points[len(points)-1-age] = Point{Time: ended.Add(-time.Duration(age) * Step),
			RecordsIn: float64(s.In.Records) / step, BytesIn: float64(s.In.Bytes) / step,
			RecordsOut: float64(s.Out.Records) / step, BytesOut: float64(s.Out.Bytes) / step, Errors: float64(s.Errors) / step,
			ProduceP50: s.Produce.Quantile(0.5).Seconds(), ProduceP99: s.Produce.Quantile(0.99).Seconds(),
			FetchP50: s.Fetch.Quantile(0.5).Seconds(), FetchP99: s.Fetch.Quantile(0.99).Seconds(), Connections: s.Connections,
			ExposedRecords: s.Exposed.Records, ExposedBytes: s.Exposed.Bytes, ExposedSeconds: s.Exposed.Age.Seconds(),
			UploadBacklogBytes: s.Backlog.Bytes, UploadLagSeconds: s.Backlog.Age.Seconds()}
	}
	return points
}
