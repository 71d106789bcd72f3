package client

import (
	"errors"

	"github.com/spf13/cobra"
)

// allowSpareAddress lets each command that uses one port take the flag of the other too, so that a
// script can give both to all. The spare flag alone is refused: the command would go to the default
// address or to that of a variable, which may be another cluster's.
func allowSpareAddress(command *cobra.Command) {
	for _, child := range command.Commands() {
		allowSpareAddress(child)
	}
	switch kafka, admin := uses(command, "brokers"), uses(command, "admin"); {
	case !command.Runnable():
	case kafka && !admin:
		addSpare(command, "admin", "", "brokers", errors.New("this command speaks the Kafka protocol: give --brokers in place of --admin"))
	case admin && !kafka:
		addSpare(command, "brokers", "b", "admin", errors.New("this command asks the admin port: give --admin in place of --brokers"))
	}
}

func addSpare(command *cobra.Command, spare, shorthand, needed string, refusal error) {
	command.Flags().StringP(spare, shorthand, "", "ignored beside --"+needed)
	command.Flag(spare).Hidden = true
	checkArguments := command.Args
	if checkArguments == nil {
		checkArguments = cobra.ArbitraryArgs
	}
	command.Args = func(command *cobra.Command, arguments []string) error {
		if flags := command.Flags(); flags.Changed(spare) && !flags.Changed(needed) {
			return refusal
		}
		return checkArguments(command, arguments)
	}
}

// uses reports whether a command has a flag, and not only as a spare.
func uses(command *cobra.Command, name string) bool {
	flag := command.Flag(name)
	return flag != nil && !flag.Hidden
}
