package client

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/login"
)

// passwordInputMax is more than any password, so that one which is too long is refused and not cut.
const passwordInputMax = 4096

// readNewPassword never takes one from the command line, which other users of the machine can see.
func readNewPassword(command *cobra.Command, path, user string) (string, error) {
	in := command.InOrStdin()
	if path != "" {
		return login.ReadSecret(path)
	}
	if file, isFile := in.(*os.File); isFile && terminal.Is(file) {
		return promptTwice(command, int(file.Fd()), user)
	}
	line, err := bufio.NewReader(io.LimitReader(in, passwordInputMax)).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return "", fmt.Errorf("read the password from standard input: %w", err)
	}
	if line = strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n"); line == "" {
		return "", program.Usagef("there is no password on standard input: send one there, or give --new-password-file")
	}
	return line, nil
}

// promptTwice has the terminal raw, so that Ctrl-C ends the reading and the echo is put back.
func promptTwice(command *cobra.Command, descriptor int, user string) (string, error) {
	before, err := term.MakeRaw(descriptor)
	if err != nil {
		return "", fmt.Errorf("hide the password: %w", err)
	}
	defer func() { _ = term.Restore(descriptor, before) }()
	screen := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{command.InOrStdin(), command.ErrOrStderr()}, "")
	var typed [2]string
	for i, prompt := range []string{"New password for " + terminal.Escape(user) + ": ", "Again: "} {
		if typed[i], err = screen.ReadPassword(prompt); err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return "", errInterrupted
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ: nothing has changed")
	}
	return typed[0], nil
}
