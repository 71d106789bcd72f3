package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/sluice/internal/client"
)

// sections order the commands in the help.
var sections = []struct {
	title    string
	commands []string
}{
	{"Run a node:", []string{"serve", "config", "secret"}},
	{"Records, topics and groups:", []string{"produce", "consume", "topic", "view", "group", "rule"}},
	{"Operate:", []string{"status", "losses", "broker", "master", "directory", "tier"}},
	{"Access:", []string{"user", "acl", "token"}},
	{"Disks, with no node running:", []string{"doctor", "inspect", "salvage"}},
	{"Simulate and measure:", []string{"sim", "faults", "trace"}},
}

// addHelp gives a complete tree its help and its completion.
func addHelp(root *cobra.Command) {
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range root.Commands() {
			if slices.Contains(section.commands, command.Name()) {
				command.GroupID = section.title
			}
		}
	}
	for _, command := range root.Commands() {
		borrowExamples(command)
	}
	client.Complete(root)

	// Left to cobra, these two would come too late for package program, and answer a mistake with status 0.
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "completion":
			command.Short, command.Example = "Print a script that has a shell complete commands and names", "  source <(sluice completion bash)"
		case "help":
			command.Args = func(_ *cobra.Command, path []string) error {
				if found, rest, _ := root.Find(path); len(rest) > 0 && found.HasSubCommands() {
					return fmt.Errorf("unknown command %q", rest[0])
				}
				return nil
			}
		}
	}
}

// borrowExamples gives a command that only holds others the first example of each.
func borrowExamples(parent *cobra.Command) {
	var lines []string
	for _, child := range parent.Commands() {
		borrowExamples(child)
		for line := range strings.Lines(child.Example) {
			if strings.Contains(line, child.CommandPath()) {
				lines = append(lines, strings.TrimSuffix(line, "\n"))
				break
			}
		}
	}
	if parent.Example == "" {
		parent.Example = strings.Join(lines, "\n")
	}
}
