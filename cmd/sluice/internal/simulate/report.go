package simulate

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/cover"
	"github.com/sluice/sluice/sim"
)

const progressEvery = 5 * time.Second

// report prints the results of seeds as they come, and sums them up.
type report struct {
	options
	// prose is for people. It gives way to JSON on standard output.
	out, prose, progress io.Writer
	began, shown         time.Time
	err                  error

	failed           int
	simulatedSeconds float64
	lost             int64
	acknowledged     []int64
	crashes          []int
}

func newReport(o options, stdout, stderr io.Writer) *report {
	r := &report{options: o, out: stdout, prose: stdout, progress: stderr, began: time.Now(), shown: time.Now()}
	if o.json {
		r.prose = stderr
	}
	return r
}

// add reports whether there is any use in going on.
func (r *report) add(result sim.Result) bool {
	r.acknowledged, r.crashes = append(r.acknowledged, result.Acknowledged), append(r.crashes, result.Crashes)
	r.simulatedSeconds, r.lost = r.simulatedSeconds+result.SimulatedSeconds, r.lost+result.Lost
	if r.json {
		r.err = json.NewEncoder(r.out).Encode(result)
	} else if r.seeds == 1 {
		fmt.Fprintf(r.prose, "seed %d has trace hash %s\n", result.Seed, result.TraceHash)
	}
	if !result.OK {
		r.failed++
		fmt.Fprintf(r.prose, "seed %d FAILED\n", result.Seed)
		for _, violation := range result.Violations {
			fmt.Fprintf(r.prose, "  %s\n", violation)
		}
		command := "sluice sim"
		if r.cluster {
			command += " --cluster"
		}
		fmt.Fprintf(r.prose, "  replay it with: %s --seed %d --trace\n", command, result.Seed)
	}
	if done := len(r.crashes); time.Since(r.shown) >= progressEvery {
		r.shown = time.Now()
		left := time.Duration(float64(time.Since(r.began)) * float64(r.seeds-uint64(done)) / float64(done))
		fmt.Fprintf(r.progress, "%d of %d seeds, %d failed, about %s to go\n", done, r.seeds, r.failed, left.Round(time.Second))
	}
	return r.err == nil
}

func (r *report) finish() error {
	count, took := len(r.crashes), time.Since(r.began)
	if count == 0 || r.err != nil {
		return r.err
	}
	fmt.Fprintf(r.prose, "%d of %s passed in %s (%.1f a second), simulating %s.\n", count-r.failed, terminal.Count(count, "seed"),
		took.Round(10*time.Millisecond), float64(count)/took.Seconds(), time.Duration(r.simulatedSeconds)*time.Second)
	fmt.Fprintf(r.prose, "The median seed acknowledged %d records and crashed %d times. Records lost in all: %d.\n",
		median(r.acknowledged), median(r.crashes), r.lost)
	if r.coverage {
		r.listUnreached()
	}
	if r.failed > 0 {
		return fmt.Errorf("%s failed", terminal.Count(r.failed, "seed"))
	}
	return nil
}

func (r *report) listUnreached() {
	marks := cover.All()
	unreached := slices.DeleteFunc(slices.Clone(marks), func(mark *cover.Mark) bool { return mark.Hits() > 0 })
	fmt.Fprintf(r.prose, "%d of %d rare paths were reached.\n", len(marks)-len(unreached), len(marks))
	for _, mark := range unreached {
		fmt.Fprintf(r.prose, "  never: %s\n", mark.Name())
	}
}

func median[N int | int64](values []N) N {
	slices.Sort(values)
	return values[len(values)/2]
}
