package client

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

// aclWork is given each ACL that the command line describes. In a filter, what it leaves out is empty.
type aclWork func(ctx context.Context, client *kgo.Client, described []core.ACL) ([]core.ACL, error)

func newACLCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "acl",
		Short: "Give, deny and list rights",
		Long: `Give, deny and list rights. Nothing is allowed without an ACL, and a denial comes before any right.

A PRINCIPAL is a user's name, a certificate's subject, ANONYMOUS, or '*' for everybody. A view is a
topic here, and the right to it gives none to its base.`,
		Example: `  sluice acl allow shipper --operation write --topic-prefix logs.
  sluice acl allow alice --operation read --topic logs.web --group indexer
  sluice acl list`,
	}
	c := newConnection(command)
	command.AddCommand(c.aclCommand(kmsg.ACLPermissionTypeAllow, createACLs, &cobra.Command{
		Use:   "allow PRINCIPAL",
		Short: "Give rights",
		Long:  "Give the right to each operation on each resource. A producer needs write on its topics, and a consumer read on its topics and its group.",
		Example: `  sluice acl allow shipper --operation write --topic-prefix logs.
  sluice acl allow ops --operation all --cluster --topic '*' --group '*'`,
		Args: program.Arguments("PRINCIPAL"),
	}), c.aclCommand(kmsg.ACLPermissionTypeDeny, createACLs, &cobra.Command{
		Use:     "deny PRINCIPAL",
		Short:   "Deny rights, whatever else allows them",
		Example: "  sluice acl deny '*' --operation all --topic logs.audit --host 10.0.0.7",
		Args:    program.Arguments("PRINCIPAL"),
	}), c.aclCommand(kmsg.ACLPermissionTypeAny, listACLs, &cobra.Command{
		Use:   "list [PRINCIPAL]",
		Short: "List ACLs",
		Long:  "List the ACLs that have all that is given. --topic and --group also find those that cover the name by a prefix or by '*'.",
		Example: `  sluice acl list
  sluice acl list --topic logs.web`,
		Args: program.Arguments("[PRINCIPAL]"),
	}), c.aclCommand(kmsg.ACLPermissionTypeAny, removeACLs, &cobra.Command{
		Use:   "remove PRINCIPAL",
		Short: "Remove ACLs",
		Long:  "Remove those of a principal's ACLs, rights and denials alike, that have exactly what is given, and list them. It holds for open connections too.",
		Example: `  sluice acl remove alice --topic logs.web
  sluice acl remove alice`,
		Args: program.Arguments("PRINCIPAL"),
	}))
	return command
}

func (c *connection) aclCommand(permission kmsg.ACLPermissionType, work aclWork, command *cobra.Command) *cobra.Command {
	flags := addACLFlags(command.Flags(), permission)
	command.RunE = func(command *cobra.Command, principal []string) error {
		described, err := flags.acls(principal)
		if err != nil {
			return program.Usagef("%w", err)
		}
		client, err := c.dial(command.Context())
		if err != nil {
			return err
		}
		defer client.Close()
		return c.ask(command.Context(), func(ctx context.Context) error {
			found, err := work(ctx, client, described)
			if err != nil && len(found) == 0 {
				return err
			}
			return errors.Join(err, c.print(command.OutOrStdout(), showACLs(found)))
		})
	}
	return command
}

func aclRefusal(code int16, message *string) error {
	if message == nil {
		message = new("")
	}
	return accessRefusal(kerr.ErrorForCode(code), *message)
}

func createACLs(ctx context.Context, client *kgo.Client, acls []core.ACL) (created []core.ACL, err error) {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{ResourceType: a.Resource, ResourceName: a.Name,
			ResourcePatternType: a.Pattern, Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for i, result := range response.Results[:min(len(acls), len(response.Results))] {
		if result.ErrorCode == 0 {
			created = append(created, acls[i])
		} else {
			err = aclRefusal(result.ErrorCode, result.ErrorMessage)
		}
	}
	return created, err
}

// orAll is how a filter of Kafka's has a text that may be empty.
func orAll(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func listACLs(ctx context.Context, client *kgo.Client, filters []core.ACL) (found []core.ACL, err error) {
	for _, f := range filters {
		if f.Pattern == kmsg.ACLResourcePatternTypeLiteral {
			f.Pattern = kmsg.ACLResourcePatternTypeMatch
		}
		response, err := (&kmsg.DescribeACLsRequest{ResourceType: f.Resource, ResourceName: orAll(f.Name), ResourcePatternType: f.Pattern,
			Principal: orAll(f.Principal), Host: orAll(f.Host), Operation: f.Operation, PermissionType: f.Permission}).RequestWith(ctx, client)
		if err == nil {
			err = aclRefusal(response.ErrorCode, response.ErrorMessage)
		}
		if err != nil {
			return nil, err
		}
		for _, r := range response.Resources {
			for _, a := range r.ACLs {
				found = append(found, core.ACL{Principal: a.Principal, Host: a.Host, Operation: a.Operation, Resource: r.ResourceType,
					Name: r.ResourceName, Pattern: r.ResourcePatternType, Permission: a.PermissionType})
			}
		}
	}
	return found, nil
}

func removeACLs(ctx context.Context, client *kgo.Client, filters []core.ACL) (removed []core.ACL, err error) {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, f := range filters {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{ResourceType: f.Resource, ResourceName: orAll(f.Name),
			ResourcePatternType: f.Pattern, Principal: orAll(f.Principal), Host: orAll(f.Host), Operation: f.Operation, PermissionType: f.Permission})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, result := range response.Results {
		if result.ErrorCode != 0 {
			err = aclRefusal(result.ErrorCode, result.ErrorMessage)
		}
		for _, a := range result.MatchingACLs {
			removed = append(removed, core.ACL{Principal: a.Principal, Host: a.Host, Operation: a.Operation, Resource: a.ResourceType,
				Name: a.ResourceName, Pattern: a.ResourcePatternType, Permission: a.PermissionType})
		}
	}
	if err == nil && len(removed) == 0 {
		err = errors.New("no ACL has all that, so nothing was removed: see 'sluice acl list'")
	}
	return removed, err
}

// shownACL has the fields of the admin port's.
type shownACL struct {
	Permission string `json:"permission"`
	Principal  string `json:"principal"`
	Host       string `json:"host"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Name       string `json:"name"`
	Prefixed   bool   `json:"prefixed"`
}

type shownACLs []shownACL

func showACLs(acls []core.ACL) shownACLs {
	slices.SortFunc(acls, func(a, b core.ACL) int { return cmp.Or(strings.Compare(a.Principal, b.Principal), a.Compare(b)) })
	shown := shownACLs{}
	for _, a := range slices.Compact(acls) {
		shown = append(shown, shownACL{strings.ToLower(a.Permission.String()), a.Principal, a.Host, strings.ToLower(a.Operation.String()),
			strings.ToLower(a.Resource.String()), a.Name, a.Pattern == kmsg.ACLResourcePatternTypePrefixed})
	}
	return shown
}

func (all shownACLs) tables() []*terminal.Table {
	table := terminal.NewTable("PRINCIPAL", "PERMISSION", "OPERATION", "RESOURCE", "NAME", "HOST")
	for _, a := range all {
		if a.Prefixed {
			a.Resource += "-prefix"
		}
		table.Row(a.Principal, a.Permission, a.Operation, a.Resource, a.Name, a.Host)
	}
	return []*terminal.Table{table}
}
