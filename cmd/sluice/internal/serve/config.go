package serve

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/io/server"
)

// configuration is what sluice serve would run with.
type configuration struct {
	Settings []setting `json:"settings"`
	Warnings []string  `json:"warnings"`
}

type setting struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Source is "flag", "variable", "file", "cgroup" or "default", and Origin the variable or the file.
	Source string `json:"source"`
	Origin string `json:"origin,omitempty"`
}

// ConfigCommand returns sluice config.
func ConfigCommand() *cobra.Command {
	var asJSON, changed bool
	command := &cobra.Command{
		Use:   "config",
		Short: "Print and check the settings that serve would run with",
		Long: `Take the same flags, variables and file as 'sluice serve', check them as it would, and print each
value with where it came from. Nothing is started, and no disk or bucket is touched. The exit
status is 2 if serve would refuse the settings.

No secret is printed: a setting only names the file that holds one. What 'sluice broker set' has
changed in a running cluster is shown by 'sluice broker list'.`,
		Example: `  sluice config --config /etc/sluice/sluice.toml
  sluice config --config sluice.toml --changed --json`,
		Args: program.Arguments(),
	}
	// A set of their own keeps this command's other flags from passing for settings.
	flags := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	settings := addFlags(flags)
	command.Flags().SortFlags = false
	command.Flags().BoolVar(&changed, "changed", false, "leave out the settings that have their defaults")
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().AddFlagSet(flags)
	command.RunE = func(command *cobra.Command, _ []string) error {
		found, err := settings.explain(flags)
		if err != nil {
			return program.Usagef("%w", err)
		}
		found.Settings = slices.DeleteFunc(found.Settings, func(s setting) bool { return changed && s.Source == "default" })
		found.Warnings = append(found.Warnings, strayVariables(command.Root(), flags)...)
		if asJSON {
			return terminal.PrintJSON(command.OutOrStdout(), found)
		}
		table := terminal.NewTable("SETTING", "VALUE", "FROM")
		for _, s := range found.Settings {
			table.Row(s.Name, s.Value, strings.TrimSpace(s.Source+" "+s.Origin))
		}
		err = terminal.Print(command.OutOrStdout(), table)
		for _, warning := range found.Warnings {
			program.Tell(command, "Warning: %s.", warning)
		}
		return err
	}
	return command
}

func (s *settings) explain(flags *pflag.FlagSet) (configuration, error) {
	given := map[*pflag.Flag]bool{}
	flags.VisitAll(func(flag *pflag.Flag) { given[flag] = flag.Changed })
	config, err := s.resolve(flags)
	if err != nil {
		return configuration{}, err
	}
	found := configuration{Warnings: []string{}}
	if warning := s.limit.warning(config.MemoryBytes); warning != "" {
		found.Warnings = append(found.Warnings, warning)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		entry := setting{Name: flag.Name, Value: valueOf(flag), Source: "default"}
		switch variable := program.VariableOf(flag.Name); {
		case given[flag]:
			entry.Source = "flag"
		case flag.Changed && os.Getenv(variable) != "":
			entry.Source, entry.Origin = "variable", variable
		case flag.Changed:
			entry.Source, entry.Origin = "file", s.file
		case flag.Name == "memory" && config.MemoryBytes != server.DefaultConfig().MemoryBytes:
			entry.Source = "cgroup"
		}
		found.Settings = append(found.Settings, entry)
	})
	return found, nil
}

func valueOf(flag *pflag.Flag) string {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return strings.Join(list.GetSlice(), ",")
	}
	return flag.Value.String()
}

// strayVariables are only warned of, since container platforms make some up from a service's name.
func strayVariables(root *cobra.Command, flags *pflag.FlagSet) (warnings []string) {
	known := map[string]bool{}
	var learn func(*cobra.Command)
	learn = func(command *cobra.Command) {
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) { known[program.VariableOf(flag.Name)] = true })
		for _, child := range command.Commands() {
			learn(child)
		}
	}
	learn(root)
	for _, entry := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(entry, "=")
		if key, ours := strings.CutPrefix(name, program.VariableOf("")); ours && !known[name] {
			nearest := textfile.Nearest(strings.ReplaceAll(key, "_", "-"), keys(flags))
			warnings = append(warnings, fmt.Sprintf("the variable %s is not a setting, and is ignored: the nearest is %s", name, program.VariableOf(nearest)))
		}
	}
	return warnings
}
