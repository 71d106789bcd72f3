// Package inspect is the command that reads a stopped data directory, or an object of the tier.
package inspect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/inspection"
	"github.com/sluice/sluice/internal/units"
	"github.com/sluice/sluice/io/loop"
)

// objectBytesMax is several times the largest that a broker makes.
const objectBytesMax = 256 * units.MiB

// Command returns sluice inspect.
func Command() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "inspect PATH",
		Short: "Read and check a stopped data directory, or an object of the tier",
		Long: `Read a data directory whose node has stopped, or a file that is an object of the tier, and check
every checksum in its logs or blocks. Nothing is changed, so the disk may be mounted read-only.
The exit status is 1 if there is damage.

A directory shows each partition's offsets. Topics have their names only in a master's first
directory, which holds the metadata; elsewhere they have their ids. An object that you download
must keep the last part of its key as its name.`,
		Example: `  sluice inspect /srv/a
  sluice inspect /mnt/tier/data/shared/00000001-5f3a9c0e7b2d4681 --json`,
		Args: program.Arguments("PATH"),
		RunE: func(command *cobra.Command, arguments []string) error {
			found, err := examine(command, arguments[0])
			switch {
			case err != nil:
			case asJSON:
				err = terminal.PrintJSON(command.OutOrStdout(), found)
			default:
				err = terminal.Print(command.OutOrStdout(), found.tables()...)
			}
			if err != nil {
				return err
			}
			return found.verdict()
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func examine(command *cobra.Command, path string) (report, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err))
	case info.IsDir():
		return readDirectory(command, path)
	case filepath.Ext(path) != "":
		return nil, fmt.Errorf("%s is not an object of the tier: for a store's file, give the directory that holds it", path)
	case !info.Mode().IsRegular() || info.Size() > objectBytesMax:
		return nil, fmt.Errorf("%s is neither a data directory nor an object of the tier", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	found, err := core.InspectObject(filepath.Base(path), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return object(found), nil
}

func readDirectory(command *cobra.Command, path string) (found directory, err error) {
	l := loop.New()
	defer l.Close()
	disk, err := openReadOnly(command.Context(), l, path)
	if err != nil {
		return found, err
	}
	defer func() { _ = disk.handle.Close() }()
	e := env.Env{Clock: l, Rand: loop.NewRand(), Workers: l, Tasks: new(env.Tasks), Log: slog.New(slog.DiscardHandler)}
	err = program.WithProgress(command, func(ctx context.Context) (err error) {
		l.Drive(func(done func()) {
			cluster.Inspect(e, disk, func(result inspection.Directory, failure error) { found, err = directory(result), failure; done() })
		})
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		return err
	}, func(context.Context) string { return fmt.Sprintf("Read %s.", units.Bytes(disk.read.Load()).Rounded()) })
	return found, err
}
