package promise

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Commands lists a command and those under it, each with its other names and every flag that it takes.
// A hidden command is the program's own helper, and no promise.
func Commands(command *cobra.Command) []string {
	path := command.CommandPath()
	lines := []string{path}
	for _, alias := range command.Aliases {
		lines = append(lines, path+", also called "+alias)
	}
	describe := func(flag *pflag.Flag) {
		line := path + " --" + flag.Name
		if flag.Shorthand != "" {
			lines = append(lines, line+", also written -"+flag.Shorthand)
		}
		if flag.NoOptDefVal == "" {
			line += " VALUE"
		}
		lines = append(lines, line)
	}
	if !command.HasSubCommands() || command.LocalNonPersistentFlags().HasFlags() {
		command.LocalFlags().VisitAll(describe)
		command.InheritedFlags().VisitAll(describe)
	}
	for _, child := range command.Commands() {
		if !child.Hidden {
			lines = append(lines, Commands(child)...)
		}
	}
	return lines
}
