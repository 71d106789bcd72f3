package workbench

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/faults"
)

type runner struct {
	options       faults.Options
	asJSON, quiet bool
}

func newRunCommand() *cobra.Command {
	var r runner
	command := &cobra.Command{
		Use:   "run SCENARIO",
		Short: "Run a scenario in the simulator and report on it",
		Long: `Run the real broker in the simulator through the faults of a scenario, which is a built-in
name or a TOML file, and report what each option costs and loses.`,
		Example: `  sluice faults run power-loss --out report
  sluice faults run raid-levels --set hardware.disks=8 --set run.crashes=20
  sluice faults run mine.toml --set workload.trace=logs.csv --set 'broker.policy=["adaptive", "stripe"]'`,
		Args: program.Arguments("SCENARIO"),
		RunE: r.run,
	}
	flags := command.Flags()
	flags.StringVar(&r.options.Out, "out", "", "write report.html, report.json, report.csv, the samples and the charts into this `DIR`")
	flags.StringArrayVar(&r.options.Set, "set", nil, "override a key of the scenario, as `TABLE.KEY=VALUE` (repeatable)")
	flags.BoolVar(&r.asJSON, "json", false, "print JSON")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "show no progress")
	return command
}

func (r *runner) run(command *cobra.Command, arguments []string) error {
	out, messages := command.OutOrStdout(), command.ErrOrStderr()
	if r.quiet {
		messages = io.Discard
	}
	progress := newProgress(messages, time.Now)
	r.options.Progress = progress.show
	report, err := faults.Run(command.Context(), arguments[0], r.options)
	progress.clear()
	switch {
	case report == nil:
		return err
	case r.asJSON:
		return errors.Join(err, terminal.PrintJSON(out, report))
	}
	if err := errors.Join(err, report.WriteText(out)); err != nil {
		return err
	}
	if r.options.Out == "" {
		fmt.Fprintln(messages, "Add --out DIR for the page with charts and assumptions.")
	} else {
		fmt.Fprintln(messages, "Charts and assumptions are in", terminal.Escape(filepath.Join(r.options.Out, "report.html")))
	}
	return nil
}

// progress keeps one line up to date on a terminal, and elsewhere adds a line now and then.
type progress struct {
	out        io.Writer
	now        func() time.Time
	isTerminal bool
	began, due time.Time
	interval   time.Duration
}

func newProgress(out io.Writer, now func() time.Time) *progress {
	p := &progress{out: out, now: now, began: now(), interval: 5 * time.Second}
	if file, isFile := out.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice != 0 {
			p.isTerminal, p.interval = true, 200*time.Millisecond
		}
	}
	p.due = p.began.Add(p.interval)
	return p
}

func (p *progress) show(done, total int) {
	now := p.now()
	if now.Before(p.due) {
		return
	}
	p.due = now.Add(p.interval)
	p.clear()
	fmt.Fprintf(p.out, "%d of %d trials (%d%%) after %s", done, total, 100*done/total, now.Sub(p.began).Round(time.Second))
	if !p.isTerminal {
		fmt.Fprintln(p.out)
	}
}

func (p *progress) clear() {
	if p.isTerminal {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
}
