package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

// tabulation runs trials, and prints each one's rows as soon as it has them.
type tabulation struct {
	arena
	lines, tier, endpoint string
}

func newTableCommand(asJSON *bool) *cobra.Command {
	var t tabulation
	command := &cobra.Command{
		Use:   "table --sluice BINARY [TRIAL]...",
		Short: "Run every workload for which Sluice has a target, and print a Markdown table",
		Long: `Run every workload for which Sluice has a target, or those that are named, and print a Markdown
table of medians, spread, ratios and targets. It takes over an hour and 20 GiB of disk, and needs
what compare needs. A target that is missed shows in the table, and not in the exit status.

The trials are ` + strings.Join(trialNames(), ", ") + `.
Logs needs --lines, and tier needs --tier. Without those flags, they are left out.`,
		Example: `  sluice-bench table --sluice ./sluice --lines app.log
  sluice-bench table --sluice ./sluice --runs 1 one-topic latency
  sluice-bench table --sluice ./sluice --tier s3://scratch/bench tier`,
		ValidArgs: trialNames(),
		RunE: func(command *cobra.Command, names []string) error {
			if err := t.prepare(command); err != nil {
				return err
			}
			chosen, err := t.choose(names)
			if err != nil {
				return err
			}
			return t.perform(command.Context(), chosen, command.OutOrStdout(), *asJSON)
		},
	}
	t.addFlags(command)
	flags := command.Flags()
	flags.StringVar(&t.lines, "lines", "", "a `FILE` of real log lines")
	flags.StringVar(&t.tier, "tier", "", "`URL` of an object store, in which each run leaves 1 GiB under a new prefix")
	flags.StringVar(&t.endpoint, "s3-endpoint", "", "`URL` of an S3 store other than Amazon's")
	return command
}

func trialNames() (names []string) {
	for _, t := range trials {
		names = append(names, t.name)
	}
	return names
}

// heat is a trial that is ready to run.
type heat struct {
	trial
	entrants []entrant
}

// choose makes every workload before the first runs, so that a bad file is not found an hour in.
func (t *tabulation) choose(names []string) (chosen []heat, err error) {
	named := len(names) > 0
	if !named {
		names = trialNames()
	}
	for _, name := range names {
		at := slices.Index(trialNames(), name)
		if at < 0 {
			return nil, program.Usagef("there is no trial %q: choose from %s", name, strings.Join(trialNames(), ", "))
		}
		h := heat{trial: trials[at]}
		if flag := t.lacks(h.trial); flag != "" {
			if named {
				return nil, program.Usagef("the trial %s needs %s", name, flag)
			}
			fmt.Fprintf(t.progress, "Leaving out %s, which needs %s\n", name, flag)
			continue
		}
		for _, v := range h.variants {
			e, err := t.enter(h.trial, v)
			if err != nil {
				return nil, err
			}
			h.entrants = append(h.entrants, e)
		}
		chosen = append(chosen, h)
	}
	return chosen, nil
}

func (t *tabulation) lacks(wanted trial) (flag string) {
	switch {
	case t.lines == "" && strings.Contains(wanted.flags, linesFlag):
		return "--lines"
	case t.tier == "" && slices.ContainsFunc(wanted.variants, func(v variant) bool { return v.tiered }):
		return "--tier"
	}
	return ""
}

func (t *tabulation) enter(in trial, v variant) (entrant, error) {
	e, command := entrant{name: v.name, load: new(workload)}, new(cobra.Command)
	e.load.addFlags(command)
	if err := command.ParseFlags(strings.Fields(in.flags + " " + v.flags)); err != nil {
		return e, err
	}
	if e.load.linesFile != "" {
		e.load.linesFile = t.lines
	}
	if v.sluice.binary = t.binary; v.tiered {
		v.sluice.tier, v.sluice.flags = t.tier, []string{"--s3-endpoint", t.endpoint}
	}
	switch v.name {
	case kafkaName:
	case floorName:
		e.measure = measureFloor
	default:
		e.measure = v.sluice.measure
	}
	return e, e.load.prepare(command.Flags().Changed)
}

func (t *tabulation) perform(ctx context.Context, chosen []heat, out io.Writer, asJSON bool) (err error) {
	all := []finding{}
	if asJSON {
		// A trial that fails does not take the earlier ones with it.
		defer func() { err = errors.Join(err, terminal.PrintJSON(out, all)) }()
	} else {
		fmt.Fprint(out, markdownHead)
	}
	for _, h := range chosen {
		fmt.Fprintf(t.progress, "Trial %s\n", h.name)
		runs, err := t.alternate(ctx, h.entrants...)
		if err != nil {
			return fmt.Errorf("trial %s: %w", h.name, err)
		}
		findings := h.judge(runs)
		if all = append(all, findings...); !asJSON {
			if _, err := io.WriteString(out, markdown(h.title, findings)); err != nil {
				return err
			}
		}
	}
	return nil
}
