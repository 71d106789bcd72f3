package main

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

const latencyMax = time.Hour

// latencies counts delays in microseconds, to three digits. The zero value is empty and small.
type latencies struct{ histogram *hdrhistogram.Histogram }

func (l *latencies) open() *hdrhistogram.Histogram {
	if l.histogram == nil {
		l.histogram = hdrhistogram.New(1, latencyMax.Microseconds(), 3)
	}
	return l.histogram
}

func (l *latencies) add(delay time.Duration) {
	// The only error is for a value out of range.
	_ = l.open().RecordValue(min(max(delay, 0), latencyMax).Microseconds())
}

func (l *latencies) merge(other latencies) {
	if other.histogram != nil {
		l.open().Merge(other.histogram)
	}
}

// percentiles are in milliseconds.
type percentiles struct {
	P50  float64 `json:"p50"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

func (l *latencies) percentiles() *percentiles {
	if l.histogram == nil {
		return nil
	}
	at := func(percent float64) float64 { return float64(l.histogram.ValueAtPercentile(percent)) / 1000 }
	return &percentiles{at(50), at(99), at(99.9), at(100)}
}
