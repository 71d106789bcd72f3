package serve

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
)

type writtenSecret struct {
	File string `json:"file"`
}

// SecretCommand returns sluice secret.
func SecretCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "secret FILE",
		Short: "Write a new random secret to a file",
		Long: `Write 256 random bits, as text, to a new file that only its owner can read. It serves as a
cluster's secret or as a password.`,
		Example: `  sluice secret cluster.secret`,
		Args:    program.Arguments("FILE"),
	}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(command *cobra.Command, files []string) error {
		if err := writeSecret(files[0]); err != nil {
			return err
		}
		if *asJSON {
			return terminal.PrintJSON(command.OutOrStdout(), writtenSecret{files[0]})
		}
		fmt.Fprintf(command.OutOrStdout(), "Wrote a new secret to %s.\n", terminal.Escape(files[0]))
		return nil
	}
	return command
}

func writeSecret(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and may be the only copy of a secret: name another file", path)
	}
	if err != nil {
		return err
	}
	var secret [32]byte
	_, _ = rand.Read(secret[:]) // It never fails.
	_, err = fmt.Fprintln(file, hex.EncodeToString(secret[:]))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
