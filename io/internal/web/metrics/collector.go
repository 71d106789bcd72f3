// Package metrics words a node's reading for Prometheus. No label follows partitions or clients, and
// the reading bounds the topics and groups, so a scrape does not grow with the cluster.
package metrics

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/measure"
)

// Collector gives the series of one reading, which is nil while the node starts or stops.
type Collector struct{ Reading *measure.Reading }

// Describe says nothing, since which series there are follows from the reading.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect is part of prometheus.Collector.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	s := series{out: out}
	if s.flag("ready", "1 while the node serves. Its other series are missing until then.", c.Reading != nil); c.Reading != nil {
		s.cluster(c.Reading.Cluster)
		s.node(c.Reading)
	}
}

// series writes metrics that share some labels.
type series struct {
	out           chan<- prometheus.Metric
	names, values []string
}

func (s series) with(name, value string) series {
	count := len(s.names)
	return series{s.out, append(s.names[:count:count], name), append(s.values[:count:count], label(value))}
}

// label makes any bytes a short and printable value, and keeps different ones apart.
func label(text string) string {
	const bytesMax = 255
	quoted := strconv.Quote(text)
	if quoted = quoted[1 : len(quoted)-1]; len(quoted) <= bytesMax {
		return quoted
	}
	return fmt.Sprintf("%s...%.8x", strings.ToValidUTF8(quoted[:bytesMax-20], ""), sha256.Sum256([]byte(text)))
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, s.names, nil)
}

func (s series) counter(name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name+"_total", help), prometheus.CounterValue, float64(value), s.values...)
}

func (s series) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value, s.values...)
}

func (s series) flag(name, help string, holds bool) {
	if holds {
		s.gauge(name, help, 1)
	} else {
		s.gauge(name, help, 0)
	}
}

func (s series) histogram(name, help string, h *measure.Histogram) {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, bound := range measure.Bounds {
		count += uint64(h.Counts[i])
		buckets[bound.Seconds()] = count
	}
	s.out <- prometheus.MustNewConstHistogram(s.describe(name+"_seconds", help), uint64(h.Count()), h.Seconds, buckets, s.values...)
}
