// Package scenario reads a scenario: a workload, faults with their yearly rates, goals, and the
// options to compare. It refuses a mistake with its key and line.
package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/workload"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/sim/world"
)

// Scenario is a file that has been read and checked, with its sweeps spelled out.
type Scenario struct {
	Name, Description string
	// Source is the built-in name or the path, Text what it held, and Overrides what changed it.
	Source, Text string
	Overrides    []string

	Workload Workload
	Faults   Faults
	Run      Run
	Goals    Goals
	Options  []Option
	Policies flush.Catalog
}

// Workload is what the clients do.
type Workload struct {
	// Arrivals is the trace if there is one, and otherwise Synthetic.
	Arrivals  workload.Arrivals
	synthetic workload.Synthetic
	trace     string
	replay    workload.Replay
	// PollInterval is how long the consumer pauses between a reply and its next fetch.
	PollInterval time.Duration
	// Retention is zero if it is not stated.
	Retention time.Duration
}

// Faults holds the events a year of each kind. A kind with none is not simulated.
type Faults struct {
	ProcessKill, KernelPanic, PowerLoss float64
	// ArrayLoss is for causes that the array model does not know.
	ArrayLoss float64
	// DiskFailures adds the faults whose rates come from the array model.
	DiskFailures bool
	Unsynced     world.Outcome
}

// LosesArrays reports whether the loss of a whole array is among the faults.
func (f Faults) LosesArrays() bool { return f.DiskFailures || f.ArrayLoss > 0 }

// Run says how much to simulate.
type Run struct {
	Seed    uint64
	crashes int
	// A crash comes at a random instant of the Window that follows the Warmup.
	Warmup, Window time.Duration
	// Measure is how long speed is measured for, in a run without a crash.
	Measure time.Duration
	// Replay, unless zero, is the seed of the only crash to run.
	Replay uint64
}

// CrashesMax keeps the crashes of one run's seed apart from those of the next.
const CrashesMax = 1_000_000

// Goals are what an option must meet to be recommended. Nil is no goal.
type Goals struct {
	LostPerYear, LostPerCrash *float64
	LatencyP99                *time.Duration
}

// Load reads a built-in scenario or a file, and applies overrides of the form table.key=value.
func Load(source string, overrides []string, policies flush.Catalog) (*Scenario, error) {
	text, err := Builtin(source)
	if err != nil {
		unknown := err
		if text, err = textfile.ReadTOML(source); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("there is no file %s, and %w", source, unknown)
		}
	}
	if err != nil {
		return nil, err
	}
	s := defaults()
	s.Source, s.Text, s.Overrides, s.Policies = source, text, overrides, policies
	s.Name = strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
	if err := s.read(); err != nil {
		return nil, err
	}
	return s, nil
}

func defaults() *Scenario {
	return &Scenario{
		Workload: Workload{
			synthetic:    workload.Synthetic{RecordsPerSecond: 10_000, RecordBytes: 200, BatchRecords: 50, PartitionCount: 1},
			replay:       workload.Replay{Linger: 5 * time.Millisecond, Speed: 1},
			PollInterval: 100 * time.Millisecond,
		},
		Run: Run{Seed: 1, crashes: 100, Warmup: 500 * time.Millisecond, Window: time.Second, Measure: 10 * time.Second},
	}
}

func (s *Scenario) read() error {
	doc, err := readDocument(s.Source, s.Text, s.Overrides)
	if err != nil {
		return err
	}
	if err := apply(s, scenarioKeys, doc.general); err != nil {
		return err
	}
	if err := s.chooseArrivals(doc.general); err != nil {
		return err
	}
	if err := s.check(doc.general); err != nil {
		return err
	}
	s.Options, err = s.expand(doc)
	return err
}

func (s *Scenario) chooseArrivals(given settings) error {
	w := &s.Workload
	if w.trace == "" {
		w.Arrivals = w.synthetic
		if unused, found := given.first("workload.linger", "workload.speed"); found {
			return unused.errorf("this applies to a trace, and workload.trace names none")
		}
		if size := int64(w.synthetic.RecordBytes) * int64(w.synthetic.BatchRecords); size > workload.BatchBytesMax {
			return given.blame(s.Source, fmt.Errorf("a batch of %s is more than %s", units.Bytes(size).Rounded(), units.Bytes(workload.BatchBytesMax)),
				"workload.batch_records", "workload.record_size")
		}
		return nil
	}
	named := given["workload.trace"]
	// A trace from the command line replaces the file's own workload, but a file must not give both.
	for _, name := range []string{"workload.rate", "workload.record_size", "workload.batch_records", "workload.partitions", "workload.arrivals"} {
		if unused, found := given[name]; found && (unused.overrides || !named.overrides) {
			return unused.errorf("the trace decides this: remove it, or workload.trace")
		}
	}
	trace, err := workload.ReadTrace(named.path(w.trace), w.replay)
	if err != nil {
		return named.errorf("%w", err)
	}
	if _, stated := given["run.measure"]; !stated {
		s.Run.Measure = min(max(trace.Length(), s.Run.Measure), time.Minute)
	}
	w.Arrivals = trace
	return nil
}

// runBytesMax bounds one simulated run, all of whose data is in memory.
const runBytesMax = units.GiB

func (s *Scenario) check(given settings) error {
	if s.Faults == (Faults{Unsynced: s.Faults.Unsynced}) {
		return fmt.Errorf("%s has no faults: under [faults], give a yearly rate such as power_loss = 2", s.Source)
	}
	if s.Faults.LosesArrays() && s.Workload.Retention == 0 {
		cause := "faults.array_loss"
		if s.Faults.DiskFailures {
			cause = "faults.disk_failures"
		}
		return given[cause].errorf(`a failed array loses all that it holds, so state workload.retention, as in "7d"`)
	}
	for _, run := range []struct {
		length time.Duration
		key    string
	}{{s.Run.Measure, "run.measure"}, {s.Run.Window, "run.window"}} {
		if err := s.checkLength(s.Run.Warmup+run.length, run.key); err != nil {
			return given.blame(s.Source, err, run.key, "run.warmup", "workload.rate", "workload.trace", "workload.record_size")
		}
	}
	return nil
}

func (s *Scenario) checkLength(length time.Duration, key string) error {
	if bytes := s.Workload.Arrivals.Mean().BytesPerSecond * length.Seconds(); bytes > runBytesMax {
		return fmt.Errorf("one run would hold %.1f GiB in memory, and the most is 1 GiB: shorten %s or run.warmup", bytes/units.GiB, key)
	}
	return nil
}
