// Package doctor is the command that examines the storage under data directories.
package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/raid"
	"github.com/sluice/sluice/io/server"
)

type options struct {
	directories []string
	stated      raid.Geometry
	profile     string
	asJSON      bool
}

// Command returns sluice doctor.
func Command() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "doctor [DIR...]",
		Short: "Examine and measure the storage under a data directory",
		Long: `Show what a data directory is stored on, measure it for about two seconds, warn of what puts
data or speed at risk, and recommend a flush policy. Without a DIR it examines those of a plain
'sluice serve', with SLUICE_DATA_DIR and SLUICE_RAID. For one that does not exist yet, it examines
the folder that would hold it.

It writes at most 64 MiB to a scratch file, which it removes. It is safe beside a running broker,
but the two share the disk meanwhile. Warnings do not change the exit status.`,
		Example: `  sluice doctor /srv/a /srv/b
  sluice doctor /srv/a --raid level=raid6,disks=8,chunk=256KiB
  sluice doctor /srv/a --profile hardware.toml`,
		RunE: func(command *cobra.Command, directories []string) error {
			if len(directories) == 0 && !command.Flags().Changed("data-dir") {
				// Together they describe one broker, so the geometry is not taken for another directory's.
				if err := errors.Join(program.ReadVariable(command.Flag("data-dir")), program.ReadVariable(command.Flag("raid"))); err != nil {
					return program.Usagef("%w", err)
				}
			}
			o.directories = append(o.directories, directories...)
			return o.run(command.Context(), command.OutOrStdout())
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&o.directories, "data-dir", nil, "a `DIR` to examine, as serve takes it")
	flags.Var(&o.stated, "raid", "geometry of a hardware array, as in level=raid6,disks=8,chunk=256KiB")
	flags.StringVar(&o.profile, "profile", "", "write the hardware table of a faults scenario to a new `FILE`")
	flags.BoolVar(&o.asJSON, "json", false, "print JSON")
	return command
}

func (o *options) run(ctx context.Context, out io.Writer) error {
	if len(o.directories) == 0 {
		o.directories = server.DefaultConfig().DataDirs
	}
	if o.profile != "" && len(o.directories) > 1 {
		return program.Usagef("--profile describes one directory, and %d were given", len(o.directories))
	}
	var failures error
	reports := []report{}
	for _, directory := range o.directories {
		e, err := examine(ctx, directory, o.stated)
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err == nil {
			reports = append(reports, e.report())
			err = e.failure
		}
		if err == nil && o.profile != "" {
			err = writeProfile(o.profile, e)
		}
		failures = errors.Join(failures, err)
	}
	if o.asJSON {
		return errors.Join(failures, terminal.PrintJSON(out, reports))
	}
	return errors.Join(failures, printReports(out, reports))
}

// examination is all that was learnt of one directory.
type examination struct {
	// examined is the directory, or its nearest parent if it does not exist yet.
	directory, examined string
	storage             raid.Storage
	// measured is nil if failure says why nothing could be measured.
	measured *measurement
	failure  error
}

func examine(ctx context.Context, directory string, stated raid.Geometry) (e examination, err error) {
	e.directory = directory
	if e.examined, err = nearestFolder(directory); err != nil {
		return e, err
	}
	if e.storage, err = raid.Inspect(e.examined, stated); err != nil {
		return e, err
	}
	if e.measured, err = measure(ctx, e.examined, e.storage); err != nil {
		e.failure = fmt.Errorf("cannot measure %s: %w", directory, err)
	}
	return e, nil
}

func nearestFolder(path string) (string, error) {
	if path == "" {
		return "", errors.New("the name of a data directory is empty")
	}
	info, err := os.Stat(path)
	switch parent := filepath.Dir(filepath.Clean(path)); {
	case errors.Is(err, fs.ErrNotExist) && parent != path:
		return nearestFolder(parent)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("%s is a file: give a data directory", path)
	}
	return path, nil
}

// writeProfile replaces nothing: the name may be that of a whole scenario.
func writeProfile(path string, e examination) error {
	var table bytes.Buffer
	if err := e.hardware().WriteTOML(&table); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("--profile: %s exists: remove it, or choose another name", path)
	}
	if err != nil {
		return fmt.Errorf("--profile: %w", err)
	}
	_, err = table.WriteTo(file)
	return errors.Join(err, file.Close())
}
