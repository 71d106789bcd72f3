package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

// strandedFile is what one file holds that can be read.
type strandedFile struct {
	Topic       string `json:"topic"`
	Partition   int32  `json:"partition"`
	FirstOffset int64  `json:"first_offset"`
	LastOffset  int64  `json:"last_offset"`
	Records     int64  `json:"records"`
	Path        string `json:"file"`
}

type strandedFiles []strandedFile

func (files strandedFiles) tables() []*terminal.Table {
	if len(files) == 0 {
		return sentence("No stranded records were found.")
	}
	table := terminal.NewTable("TOPIC", "PARTITION", "FIRST-OFFSET", "LAST-OFFSET", "RECORDS", "FILE")
	for _, f := range files {
		table.Row(f.Topic, f.Partition, f.FirstOffset, f.LastOffset, f.Records, f.Path)
	}
	return []*terminal.Table{table}
}

type salvage struct {
	common
	directories []string
	only        []int32
	format      format
}

func newSalvageCommand() *cobra.Command {
	s := &salvage{format: formatLines}
	command := &cobra.Command{
		Use:   "salvage [TOPIC] --data-dir DIR",
		Short: "List or print the records that a failover left on a disk",
		Long: `When a partition has gone on without its disk and that disk comes back, the broker copies the
records that the tier lacked into files, as it starts. This lists those files, or prints a topic's
records from them as 'sluice consume' does.

It changes nothing, and works beside a running broker. Delete the files when you are done with them.
Damage is named at the end, with status 1. --data-dir may come from SLUICE_DATA_DIR.`,
		Example: `  sluice salvage --data-dir /srv/a
  sluice salvage logs --data-dir /srv/a | sluice produce logs
  sluice salvage logs --data-dir /srv/a --partition 3 --json`,
		Args: program.Arguments("[TOPIC]"),
		RunE: s.run,
	}
	flags := command.Flags()
	flags.StringArrayVar(&s.directories, "data-dir", nil, "a broker's data `DIR` (repeatable)")
	flags.Int32SliceVarP(&s.only, "partition", "p", nil, "only partition `N` (repeatable)")
	flags.Var(&s.format, "format", "lines, raw, table or json")
	flags.BoolVar(&s.asJSON, "json", false, "print JSON")
	return command
}

func (s *salvage) run(command *cobra.Command, topic []string) error {
	ctx, flags := command.Context(), command.Flags()
	if err := cmp.Or(s.format.reconcile(s.asJSON, flags.Changed("format")), program.ReadVariable(flags.Lookup("data-dir"))); err != nil {
		return err
	}
	if len(s.directories) == 0 {
		return program.Usagef("give --data-dir")
	}
	paths, err := s.paths()
	if err != nil {
		return err
	}
	files, damage := s.survey(ctx, paths)
	if ctx.Err() != nil {
		return errInterrupted
	}
	if len(topic) == 0 {
		s.asJSON = s.format == formatJSON
		return errors.Join(s.print(command.OutOrStdout(), files), damage)
	}
	if files = slices.DeleteFunc(files, func(f strandedFile) bool { return f.Topic != topic[0] }); len(files) == 0 {
		return errors.Join(fmt.Errorf("no such records of topic %q are stranded there: leave out the topic for a list", topic[0]), damage)
	}
	printer := newRecordPrinter(command.OutOrStdout(), s.format)
	for _, f := range files {
		// The survey has named the files that are damaged.
		if err := readStranded(ctx, f.Path, printer.printStored); err != nil && (damage == nil || ctx.Err() != nil) {
			return cmp.Or(printer.Flush(), err)
		}
	}
	return cmp.Or(printer.Flush(), damage)
}

func (s *salvage) paths() (paths []string, err error) {
	for _, directory := range s.directories {
		entries, err := os.ReadDir(directory)
		if err != nil {
			return nil, fmt.Errorf("cannot read the data directory: %w", err)
		}
		for _, entry := range entries {
			if strings.HasSuffix(entry.Name(), core.StrandedSuffix) {
				paths = append(paths, filepath.Join(directory, entry.Name()))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), nil
}

// survey gives the files in the order of their records.
func (s *salvage) survey(ctx context.Context, paths []string) (files strandedFiles, damage error) {
	files = strandedFiles{}
	for _, path := range paths {
		f := strandedFile{Path: path}
		damage = errors.Join(damage, readStranded(ctx, path, func(topic string, r core.Record) error {
			if f.Records++; f.Records == 1 {
				f.Topic, f.Partition, f.FirstOffset = topic, r.Partition, r.Offset
			}
			f.LastOffset = r.Offset
			return nil
		}))
		if f.Records > 0 && (len(s.only) == 0 || slices.Contains(s.only, f.Partition)) {
			files = append(files, f)
		}
	}
	slices.SortStableFunc(files, func(a, b strandedFile) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.FirstOffset, b.FirstOffset))
	})
	return files, damage
}

func readStranded(ctx context.Context, path string, visit func(topic string, r core.Record) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := core.ReadStranded(file, func(topic string, r core.Record) error {
		if ctx.Err() != nil {
			return errInterrupted
		}
		return visit(topic, r)
	}); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
