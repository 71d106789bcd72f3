package main

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/units"
)

// result is what one run measured. Bytes are keys and values before compression, counted once
// however many groups read them.
type result struct {
	Records  int64   `json:"records"`
	Bytes    int64   `json:"bytes"`
	Requests int64   `json:"produce_requests"`
	Seconds  float64 `json:"seconds"`

	RecordsPerSecond     float64 `json:"records_per_second"`
	MiBPerSecond         float64 `json:"mib_per_second"`
	ProducedMiBPerSecond float64 `json:"produced_mib_per_second"`
	RequestsPerSecond    float64 `json:"requests_per_second"`
	BacklogMiBPerSecond  float64 `json:"backlog_mib_per_second,omitempty"`

	EndToEnd        *percentiles `json:"end_to_end_ms,omitempty"`
	Acknowledgement *percentiles `json:"acknowledgement_ms,omitempty"`

	Broker                *cost    `json:"broker,omitempty"`
	Client                cost     `json:"client"`
	ReadyAfterKillSeconds float64  `json:"ready_after_kill_seconds,omitempty"`
	IdleCPUPercent        *float64 `json:"idle_cpu_percent,omitempty"`
	LoopPercent           float64  `json:"loop_percent,omitempty"`

	Check check `json:"check"`
}

// cost is what a process spent on the run. Its peak memory is over its whole life.
type cost struct {
	CPUSeconds                float64 `json:"cpu_seconds"`
	CPUSecondsPerGiB          float64 `json:"cpu_seconds_per_gib"`
	CPUMicrosecondsPerRequest float64 `json:"cpu_microseconds_per_request"`
	PeakRSSMiB                float64 `json:"peak_rss_mib,omitempty"`
}

func newResult(before, after sample, produced time.Duration) *result {
	r := &result{
		Records: after.records - before.records, Bytes: after.bytes - before.bytes, Requests: after.requests - before.requests,
		Seconds: (after.at - before.at).Seconds(),
	}
	r.RecordsPerSecond = ratio(float64(r.Records), r.Seconds)
	r.MiBPerSecond = ratio(float64(r.Bytes)/units.MiB, r.Seconds)
	r.ProducedMiBPerSecond = ratio(float64(r.Bytes)/units.MiB, (produced - before.at).Seconds())
	r.RequestsPerSecond = ratio(float64(r.Requests), r.Seconds)
	r.Client = r.cost(after.clientCPU-before.clientCPU, 0)
	if after.broker != nil {
		r.Broker = new(r.cost(after.broker.cpu-before.broker.cpu, after.broker.rssPeak))
	}
	return r
}

func (r *result) cost(cpu time.Duration, rssPeak units.Bytes) cost {
	return cost{
		cpu.Seconds(), ratio(cpu.Seconds(), float64(r.Bytes)/units.GiB),
		ratio(float64(cpu.Microseconds()), float64(r.Requests)), float64(rssPeak) / units.MiB,
	}
}

// ratio is 0 where the quotient would be infinite, which JSON cannot hold.
func ratio(dividend, divisor float64) float64 {
	if divisor == 0 {
		return 0
	}
	return dividend / divisor
}

func (r *result) table() *terminal.Table {
	table := terminal.NewTable()
	table.Row("Measured", fmt.Sprintf("%s, %s, in %s s", terminal.Count(r.Records, "record"), units.Bytes(r.Bytes).Rounded(), rounded(r.Seconds)))
	for _, figure := range r.figures() {
		table.Row(figure.name, rounded(figure.value))
	}
	if r.Check.OK {
		table.Row("Check", "every record came back once, in order and intact")
	} else {
		table.Row("Check", "FAILED")
	}
	return table
}

// rounded keeps three digits or so, and never uses an exponent.
func rounded(value float64) string {
	decimals := 2
	if value >= 100 {
		decimals = 0
	} else if value >= 10 {
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}
