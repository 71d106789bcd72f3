package powercut

import (
	"fmt"
	"io"
	"math"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/faults/rig"
	"github.com/sluice/sluice/internal/units"
)

type verdict string

const (
	kept      verdict = "kept"
	broken    verdict = "broken"
	noPromise verdict = "none made"
)

type report struct {
	FileSystem       string  `json:"file_system"`
	RecordsPerSecond int     `json:"records_per_second"`
	RecordBytes      int64   `json:"record_bytes"`
	Partitions       int     `json:"partitions"`
	LoadSeconds      float64 `json:"load_seconds"`
	Seed             uint64  `json:"seed"`
	// IO, Flush and MaxExposed are empty for Kafka.
	IO         string `json:"io,omitempty"`
	Flush      string `json:"flush,omitempty"`
	MaxExposed string `json:"max_exposed,omitempty"`
	Rows       []row  `json:"rows"`
}

type row struct {
	Name     string  `json:"name"`
	Verdict  verdict `json:"promises"`
	LostMean float64 `json:"lost_mean"`
	// LostMargin is half of the 95% interval of the mean. It is zero after a single cut.
	LostMargin   float64   `json:"lost_margin"`
	LostWorst    int64     `json:"lost_worst"`
	Acknowledged int64     `json:"acknowledged"`
	LossyCuts    int       `json:"cuts_with_loss"`
	OverCapCuts  int       `json:"cuts_over_cap"`
	FailedCuts   int       `json:"cuts_without_recovery"`
	Unreported   int64     `json:"unreported"`
	Misreported  int64     `json:"misreported"`
	Reused       int64     `json:"reused"`
	Garbled      int64     `json:"garbled"`
	Cuts         []rig.Cut `json:"cuts"`
}

func (o *options) newReport() report {
	c := o.config
	r := report{FileSystem: c.FileSystem, RecordsPerSecond: c.RecordsPerSecond, RecordBytes: c.RecordBytes,
		Partitions: c.Partitions, LoadSeconds: c.Load.Seconds(), Seed: c.Seed}
	if o.kafkaScript == "" {
		r.IO, r.Flush, r.MaxExposed = o.io.String(), o.flush, o.maxExposed
	}
	return r
}

func newRow(s subject, cuts []rig.Cut) row {
	r := row{Name: s.name, Verdict: kept, Cuts: cuts}
	lost := make([]float64, len(cuts))
	for i, cut := range cuts {
		lost[i], r.LostWorst = float64(cut.Lost), max(r.LostWorst, cut.Lost)
		r.Acknowledged += cut.Acknowledged
		r.Unreported += cut.Unreported
		r.Misreported += cut.Misreported
		r.Reused += cut.Reused
		r.Garbled += cut.Garbled
		if cut.Lost > 0 {
			r.LossyCuts++
		}
		if cut.OverCap {
			r.OverCapCuts++
		}
		if cut.Failure != "" {
			r.FailedCuts++
		}
		if !cut.Kept() {
			r.Verdict = broken
		}
	}
	if !s.promises {
		r.Verdict = noPromise
	}
	r.LostMean = stat.Mean(lost, nil)
	if n := float64(len(cuts)); n > 1 {
		r.LostMargin = distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * stat.StdErr(stat.StdDev(lost, nil), n)
	}
	return r
}

func (r report) print(out io.Writer) error {
	fmt.Fprintf(out, "%d records of %s a second to %s on %s, cut after %gs to %gs.\n", r.RecordsPerSecond,
		units.Bytes(r.RecordBytes).Rounded(), terminal.Count(r.Partitions, "partition"), r.FileSystem, r.LoadSeconds/2, r.LoadSeconds)
	if r.IO != "" {
		fmt.Fprintf(out, "I/O %s, policy %s, cap %s.\n", r.IO, terminal.Escape(r.Flush), r.MaxExposed)
	}
	fmt.Fprintln(out)
	table := terminal.NewTable("LEVEL", "CUTS", "ACKED/CUT", "LOST/CUT", "WORST", "LOSSY-CUTS", "OVER-CAP", "UNREPORTED", "REUSED", "NO-RESTART", "PROMISES")
	for _, row := range r.Rows {
		table.Row(row.Name, len(row.Cuts), row.Acknowledged/int64(len(row.Cuts)), fmt.Sprintf("%.1f ± %.1f", row.LostMean, row.LostMargin),
			row.LostWorst, row.LossyCuts, row.OverCapCuts, row.Unreported, row.Reused, row.FailedCuts, row.Verdict)
	}
	if err := terminal.Print(out, table); err != nil {
		return err
	}
	fmt.Fprintln(out)
	for _, row := range r.Rows {
		row.explain(out)
	}
	_, err := fmt.Fprintln(out, `A cut drops the process's memory, the page cache and uncommitted file system metadata. It does
not drop the device's cache or tear a write: 'sluice faults run' simulates those.`)
	return err
}

func (r row) explain(out io.Writer) {
	if r.LossyCuts == 0 {
		fmt.Fprintf(out, "%s: no loss in %s shows that fewer than %.1f%% of such cuts lose a record (95%% confidence).\n",
			r.Name, terminal.Count(len(r.Cuts), "cut"), 100*(1-math.Pow(0.05, 1/float64(len(r.Cuts)))))
	}
	if r.Misreported > 0 {
		fmt.Fprintf(out, "%s: the ledger lists %s that could be read.\n", r.Name, terminal.Count(r.Misreported, "record"))
	}
	if r.Garbled > 0 {
		fmt.Fprintf(out, "%s: %s came back changed.\n", r.Name, terminal.Count(r.Garbled, "record"))
	}
}
