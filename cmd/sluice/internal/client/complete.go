package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kadm"
)

// completionMax is how long a shell is kept waiting for names.
const completionMax = 2 * time.Second

// A group's name may hold anything, and shells treat what they are offered as more than text.
var plainName = regexp.MustCompile(`^\w[\w.@+-]*$`)

// Complete has shells offer the names of topics, views and groups, and the ids of nodes, wherever the
// usage line or a flag of a command has a place for one.
func Complete(command *cobra.Command) {
	for _, child := range command.Commands() {
		Complete(child)
	}
	if command.HasSubCommands() || command.Flag("brokers") == nil && command.Flag("admin") == nil || command.Flag("timeout") == nil {
		return
	}
	command.ValidArgsFunction = func(command *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		kind := placeAt(command.Use, len(given))
		switch {
		case kind == "FILE" || kind == "DIR":
			return nil, cobra.ShellCompDirectiveDefault
		case len(given) == 0 && (command.Name() == "create" || command.Name() == "archive"):
			kind = "" // It needs a name that is not taken.
		}
		return slices.DeleteFunc(offer(command, kind, typed), func(name string) bool { return slices.Contains(given, name) }), cobra.ShellCompDirectiveNoFileComp
	}
	for flag, kind := range map[string]string{"topic": "TOPIC", "of": "TOPIC", "group": "GROUP", "broker": "ID"} {
		// The error is for a flag that the command lacks, or shares with one that has been here before.
		_ = command.RegisterFlagCompletionFunc(flag, func(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return offer(command, kind, typed), cobra.ShellCompDirectiveNoFileComp
		})
	}
}

// placeAt reads a usage line such as "produce TOPIC [FILE...]".
func placeAt(usage string, position int) string {
	arguments, _, _ := strings.Cut(usage, " --")
	for at, place := range strings.Fields(arguments)[1:] {
		if at == position || at < position && strings.Contains(place, "...") {
			kind, _, _ := strings.Cut(strings.Trim(place, "[.]"), "|")
			return kind
		}
	}
	return ""
}

// offer gives nothing if the broker cannot be asked: the command itself will say why.
func offer(command *cobra.Command, kind, typed string) []string {
	ctx, cancel := context.WithTimeout(command.Context(), completionMax)
	defer cancel()
	// A twin of the command has the same flags, and so reaches the broker as it would.
	twin := new(cobra.Command)
	var names []string
	if uses(command, "brokers") {
		c := newConnection(twin)
		copyFlags(command, twin)
		names = c.names(ctx, kind)
	} else {
		var port adminPort
		port.addFlags(twin)
		copyFlags(command, twin)
		names = port.names(ctx, kind, typed)
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) || !plainName.MatchString(name) })
}

func copyFlags(from, to *cobra.Command) {
	from.Flags().Visit(func(given *pflag.Flag) {
		text := given.Value.String()
		if list, isList := given.Value.(pflag.SliceValue); isList {
			text = strings.Join(list.GetSlice(), ",")
		}
		_ = to.PersistentFlags().Set(given.Name, text) // The twin has only those that say how to connect.
	})
}

func (c *connection) names(ctx context.Context, kind string) []string {
	if kind != "TOPIC" && kind != "VIEW" && kind != "GROUP" {
		return nil
	}
	client, err := c.dial(ctx)
	if err != nil {
		return nil
	}
	defer client.Close()
	if kind == "GROUP" {
		groups, _ := kadm.NewClient(client).ListGroups(ctx)
		return groups.Groups()
	}
	topics, _ := kadm.NewClient(client).ListTopics(ctx)
	return topics.Names()
}

func (p *adminPort) names(ctx context.Context, kind, typed string) (names []string) {
	if kind == "ID" {
		now, _ := p.overview(ctx)
		for _, node := range now.fields.Nodes {
			names = append(names, fmt.Sprint(node.ID))
		}
		return names
	}
	path, listed := map[string]string{"TOPIC": "/v1/topics", "VIEW": "/v1/topics", "GROUP": "/v1/groups"}[kind]
	var page struct{ Items []struct{ Name string } }
	if !listed || p.call(ctx, http.MethodGet, path+"?limit=1000&search="+url.QueryEscape(typed), nil, &page) != nil {
		return nil
	}
	for _, item := range page.Items {
		names = append(names, item.Name)
	}
	return names
}
