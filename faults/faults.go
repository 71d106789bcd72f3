// Package faults measures what a flush policy costs and what it loses. It runs the real broker in
// the simulator through the crashes and disk failures of a scenario, and counts the acknowledged
// records that cannot be read afterwards.
//
//	policies := flush.Builtin()
//	policies["mine"] = newMine
//	report, err := faults.Run(ctx, "mine.toml", faults.Options{Policies: policies, Out: "report"})
//
// The format of a scenario is in docs/faults.md.
package faults

import (
	"context"
	"fmt"
	"maps"
	"os"

	"github.com/sluice/sluice/core/flush"
	"github.com/sluice/sluice/faults/internal/campaign"
	"github.com/sluice/sluice/faults/internal/report"
	"github.com/sluice/sluice/faults/internal/scenario"
	"github.com/sluice/sluice/faults/internal/tubemq"
	"github.com/sluice/sluice/internal/assert"
)

// Options change how a scenario is run. The zero value runs it as it is.
type Options struct {
	// Policies can be named in the scenario, beside the built-in ones and "tubemq". Their
	// makers are called from several goroutines.
	Policies flush.Catalog
	// Set overrides keys of the scenario, each as in "run.crashes=20".
	Set []string
	// Out, unless empty, is the folder that gets the report's files.
	Out string
	// Progress, if set, is called as each trial ends. Its calls do not overlap.
	Progress func(done, total int)
}

type (
	// Report is what report.json holds. WriteText prints it, and Save writes its files.
	Report = report.Report
	// Row is what was measured of one option.
	Row = report.Row
	// Fault is what one kind of event costs a Row.
	Fault = report.Fault
	// Goals are what a Row must meet.
	Goals = report.Goals
	// Speed is what a Row does without a fault.
	Speed = report.Speed
	// Tier is the object store behind a Row's array.
	Tier = report.Tier
	// Estimate is a mean with its 95% confidence interval.
	Estimate = report.Estimate
	// Sample is one simulated event of a Fault.
	Sample = report.Sample
)

// Run measures a scenario, which is a built-in name or the path of a TOML file, on all cores.
// The same scenario gives the same report every time. If only saving the report fails, Run
// returns both the report and the error.
func Run(ctx context.Context, nameOrPath string, options Options) (*Report, error) {
	s, err := scenario.Load(nameOrPath, options.Set, catalog(options.Policies))
	if err != nil {
		return nil, err
	}
	// A folder that cannot be made should not come to light only after the wait.
	if options.Out != "" {
		if err := os.MkdirAll(options.Out, 0o777); err != nil {
			return nil, fmt.Errorf("make the report's folder: %w", err)
		}
	}
	r, err := campaign.Run(ctx, s, options.Progress)
	if err != nil || options.Out == "" {
		return r, err
	}
	return r, r.Save(options.Out)
}

func catalog(added flush.Catalog) flush.Catalog {
	all := flush.Builtin()
	all[tubemq.Name] = tubemq.New
	maps.Copy(all, added)
	return all
}

// Builtin is a scenario that comes with Sluice.
type Builtin struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Text is its TOML, to copy from.
	Text string `json:"-"`
}

// Builtins lists the built-in scenarios by name.
func Builtins() (all []Builtin) {
	for _, name := range scenario.BuiltinNames() {
		s, err := scenario.Load(name, nil, catalog(nil))
		assert.NoError(err, "a built-in scenario is sound")
		all = append(all, Builtin{name, s.Description, s.Text})
	}
	return all
}
