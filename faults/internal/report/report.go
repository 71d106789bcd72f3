// Package report holds the outcome of a scenario, and writes it as text, JSON, CSV, charts and
// a page. Users' text stays text in all of them.
package report

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
)

// Version is that of report.json. Fields may be added within a version.
const Version = 1

// Report is the outcome of a scenario. Losses are acknowledged records.
type Report struct {
	Version     int    `json:"version"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Workload    string `json:"workload"`
	Goals       Goals  `json:"goals"`
	// Verdict is a few plain sentences, and Recommended the number of their row, or zero.
	Verdict     []string `json:"verdict"`
	Recommended int      `json:"recommended"`
	Rows        []Row    `json:"rows"`
	Assumptions []string `json:"assumptions"`
	// Command gives the same figures again, from the file whose text is Scenario.
	Command  string `json:"command"`
	Scenario string `json:"scenario"`
}

// Goals are what a row must meet. Nil is no goal.
type Goals struct {
	LostPerYear      *float64 `json:"lost_per_year"`
	LostPerCrash     *float64 `json:"lost_per_crash"`
	LatencyP99Millis *float64 `json:"latency_p99_ms"`
}

// Row is one option: hardware, and a broker's settings on it.
type Row struct {
	// Number counts from 1.
	Number      int     `json:"number"`
	Name        string  `json:"name"`
	Policy      string  `json:"policy"`
	Durability  string  `json:"durability"`
	Visibility  string  `json:"visibility"`
	MaxExposed  string  `json:"max_exposed"`
	IO          string  `json:"io"`
	Hardware    string  `json:"hardware"`
	UsableBytes int64   `json:"usable_bytes"`
	Price       float64 `json:"price"`
	// Tier is nil without one.
	Tier *Tier `json:"tier"`

	Speed Speed `json:"speed"`
	// Rebuilding is the speed while a member is rebuilt, if the scenario has disk failures.
	Rebuilding *Speed `json:"rebuilding"`

	Faults      []Fault  `json:"faults"`
	LostPerYear Estimate `json:"lost_per_year"`
	// LossRate is LostPerYear as a share of all the records of a year.
	LossRate float64 `json:"loss_rate"`

	// Misses names the goals that the row does not meet.
	Misses []string `json:"misses"`
	// BestTradeOff means that no row that keeps up is better in both yearly loss and p99 latency.
	BestTradeOff bool `json:"best_trade_off"`
	// Warnings say why figures of the row should not be taken as they stand.
	Warnings []string `json:"warnings"`
}

// Tier is the remote object store behind a row's array.
type Tier struct {
	IntervalMillis float64 `json:"interval_ms"`
	// LatencyMillis and BytesPerSecond are those of one request.
	LatencyMillis  float64 `json:"latency_ms"`
	BytesPerSecond int64   `json:"bytes_per_second"`
}

// Speed is measured in a run without a fault. Latency counts from when a batch was due.
type Speed struct {
	KeepsUp                 bool    `json:"keeps_up"`
	OfferedRecordsPerSecond float64 `json:"offered_records_per_second"`
	RecordsPerSecond        float64 `json:"records_per_second"`
	BytesPerSecond          float64 `json:"bytes_per_second"`
	LatencyP50Millis        float64 `json:"latency_p50_ms"`
	LatencyP99Millis        float64 `json:"latency_p99_ms"`
	LatencyWorstMillis      float64 `json:"latency_worst_ms"`
	SyncsPerSecond          float64 `json:"syncs_per_second"`
	// CapSyncsPerSecond is those of the syncs that only the exposure cap asked for.
	CapSyncsPerSecond float64 `json:"cap_syncs_per_second"`
	// WriteAmplification is the bytes that all drives wrote for each byte of a record's value.
	WriteAmplification float64 `json:"write_amplification"`
	// FullStripeShare is how much of what was written made whole stripes. It is nil without stripes.
	FullStripeShare *float64 `json:"full_stripe_share"`
	// PutsPerSecond counts objects and journal entries alike. It is nil without a tier.
	PutsPerSecond *float64 `json:"puts_per_second"`
}

// Fault is what one kind of event costs a row.
type Fault struct {
	Name          string  `json:"name"`
	EventsPerYear float64 `json:"events_per_year"`
	// Crashes is how many events were simulated, and Lossy how many of them lost anything.
	Crashes int `json:"crashes"`
	Lossy   int `json:"lossy"`
	// LossChanceMax bounds, with 95% confidence, the chance that an event loses anything.
	LossChanceMax float64 `json:"loss_chance_max"`

	// Lost, P99 and Worst are per event.
	Lost      Estimate `json:"lost"`
	P99       int64    `json:"lost_p99"`
	Worst     int64    `json:"lost_worst"`
	WorstSeed uint64   `json:"worst_seed"`
	// Reported and Silent add up to the mean of Lost, and so do Read and Unread.
	Reported float64 `json:"reported"`
	Silent   float64 `json:"silent"`
	Read     float64 `json:"read"`
	Unread   float64 `json:"unread"`

	LostPerYear Estimate `json:"lost_per_year"`
	Samples     []Sample `json:"-"`
}

// Estimate is a mean with its 95% confidence interval.
type Estimate struct {
	Mean float64 `json:"mean"`
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

// Sample is one simulated event.
type Sample struct {
	Seed uint64
	// AtSeconds is when it struck, from the start of the traffic.
	AtSeconds                   float64
	Acked, Lost, Silent, Unread int64
}

// Save writes report.html, report.json, report.csv, samples.csv and the charts into a folder.
func (r *Report) Save(folder string) error {
	charts, err := r.charts()
	if err != nil {
		return err
	}
	files := []file{
		{"report.json", r.writeJSON},
		{"report.csv", r.writeCSV},
		{"samples.csv", r.writeSamples},
		{"report.html", func(out io.Writer) error { return r.writeHTML(out, charts) }},
	}
	for _, c := range charts {
		files = append(files, file{c.File, func(out io.Writer) error { _, err := out.Write(c.svg); return err }})
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	for _, f := range files {
		if err := f.save(folder); err != nil {
			return err
		}
	}
	return nil
}

type file struct {
	name  string
	write func(io.Writer) error
}

func (f file) save(folder string) error {
	var content bytes.Buffer
	if err := f.write(&content); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, f.name), content.Bytes(), 0o666)
}

func (r *Report) writeJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
