// Package program gives Sluice's binaries the same manners: a failure is one line on
// standard error, and the exit status tells a wrong command line from failed work.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/terminal"
)

// Exit statuses.
const (
	Succeeded = 0
	Failed    = 1
	Misused   = 2
)

// Status is the error of a command that has printed its verdict. It only sets the exit status.
type Status int

func (s Status) Error() string { return fmt.Sprint("exit status ", int(s)) }

type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

// Usagef makes an error that blames the command line, for a mistake that only RunE can see.
func Usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

// Main runs the command tree and exits. The first SIGINT or SIGTERM cancels the command's
// context, and a second one ends the process at once.
func Main(root *cobra.Command) {
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)
	os.Exit(Run(ctx, root))
}

// Run runs the command tree, reports its error and returns the exit status.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	started := false
	prepare(root, &started)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return Succeeded
	}
	if verdict, given := errors.AsType[Status](err); given {
		return int(verdict)
	}
	status, message := Failed, wording(err)
	if !started || errors.As(err, &usageError{}) {
		status, message = Misused, fmt.Sprintf("%s (see '%s --help')", message, command.CommandPath())
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), terminal.Escape(message))
	return status
}

// wording gives one line, in which the flag library's complaint about a value makes sense to a user.
func wording(err error) string {
	message := strings.ReplaceAll(err.Error(), "\n", "; ")
	failure, found := errors.AsType[*strconv.NumError](err)
	if !found {
		return message
	}
	wanted := cmp.Or(map[string]string{"ParseBool": "true or false", "ParseFloat": "a number"}[failure.Func], "a whole number")
	if errors.Is(failure, strconv.ErrRange) {
		wanted = "within range"
	}
	return strings.Replace(message, failure.Error(), fmt.Sprintf("%q is not %s", failure.Num, wanted), 1)
}

// prepare notes when a command starts its work: any error before that is cobra's verdict on
// the command line.
func prepare(command *cobra.Command, started *bool) {
	if !command.Runnable() {
		// Cobra answers a mistyped subcommand with the help text and status 0.
		command.Args = refuseUnknownCommand
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, arguments []string) error {
			*started = true
			return run(command, arguments)
		}
	}
	for _, child := range command.Commands() {
		prepare(child, started)
	}
}

func refuseUnknownCommand(command *cobra.Command, arguments []string) error {
	if len(arguments) == 0 {
		return nil
	}
	command.SuggestionsMinimumDistance = 2
	if near := command.SuggestionsFor(arguments[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q: did you mean %q?", arguments[0], near[0])
	}
	return fmt.Errorf("unknown command %q", arguments[0])
}

// Arguments checks a command's arguments against names as its usage line shows them:
// "TOPIC" needs one, "TOPIC..." one or more, and "[FILE...]" any number.
func Arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, arguments []string) error {
		for i, name := range names {
			optional := strings.HasPrefix(name, "[")
			if i >= len(arguments) && !optional {
				return fmt.Errorf("missing %s", strings.TrimSuffix(name, "..."))
			}
			if strings.Contains(name, "...") {
				return nil
			}
		}
		if len(arguments) > len(names) {
			return fmt.Errorf("unexpected argument %q", arguments[len(names)])
		}
		return nil
	}
}
