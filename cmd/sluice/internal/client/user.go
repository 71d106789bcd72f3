package client

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sluice/sluice/cmd/internal/kafkaclient"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/cmd/internal/terminal"
	"github.com/sluice/sluice/core"
)

const aUser subject = "user"

// These are what a broker shows for a user who does not exist, so that one who does looks the same.
const scramIterations, scramSaltBytes = 4096, 32

func newUserCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "user",
		Short: "Manage the users who can log in",
		Long:  "Manage the users who can log in. A new user may do nothing until 'sluice acl allow' gives it a right.",
		Example: `  sluice user set alice --user admin --password-file admin.password
  sluice user list`,
	}
	c := newConnection(command)
	command.AddCommand(newUserSetCommand(c), &cobra.Command{
		Use:     "list",
		Short:   "List the users",
		Example: "  sluice user list",
		Args:    program.Arguments(),
		RunE:    c.administer(listUsers),
	}, &cobra.Command{
		Use:     "delete NAME...",
		Short:   "Delete users, and end their connections and tokens",
		Long:    "Delete users, and end their connections and tokens. Their ACLs stay until 'sluice acl remove', and hold for a new user of the same name.",
		Example: "  sluice user delete alice",
		Args:    program.Arguments("NAME..."),
		RunE:    c.administer(deleteUsers),
	})
	return command
}

func newUserSetCommand(c *connection) *cobra.Command {
	var file string
	command := &cobra.Command{
		Use:   "set NAME",
		Short: "Make a user, or change its password",
		Long: `Make a user, or change its password, which ends its tokens. The password comes from a file, from
standard input, or from a prompt. It is salted here, and never sent.`,
		Example: `  sluice user set alice
  sluice user set shipper --new-password-file shipper.password`,
		Args: program.Arguments("NAME"),
		RunE: func(command *cobra.Command, names []string) error {
			password, err := readNewPassword(command, file, names[0])
			if err != nil {
				return err
			}
			if err := core.CheckCredentials(names[0], password); err != nil {
				return program.Usagef("%w", err)
			}
			salted, err := saltPassword(names[0], password)
			if err != nil {
				return err
			}
			return c.administer(func(ctx context.Context, admin *kadm.Client, names []string) (report, error) {
				return alterUsers(ctx, admin, names, "password set", nil, salted)
			})(command, names)
		},
	}
	command.Flags().StringVar(&file, "new-password-file", "", "`FILE` whose one line is the user's password")
	return command
}

func saltPassword(user, password string) (all []kadm.UpsertSCRAM, err error) {
	for mechanism, digest := range map[kadm.ScramMechanism]func() hash.Hash{kadm.ScramSha256: sha256.New, kadm.ScramSha512: sha512.New} {
		one := kadm.UpsertSCRAM{User: user, Mechanism: mechanism, Iterations: scramIterations, Salt: make([]byte, scramSaltBytes)}
		_, _ = rand.Read(one.Salt) // It never fails.
		if one.SaltedPassword, err = pbkdf2.Key(digest, password, one.Salt, scramIterations, digest().Size()); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

func alterUsers(ctx context.Context, admin *kadm.Client, names []string, result string, drop []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) (report, error) {
	altered, err := admin.AlterUserSCRAMs(ctx, drop, set)
	if err != nil {
		return nil, accessRefusal(err, "")
	}
	return changeEach(names, result, altered, func(a kadm.AlteredUserSCRAM) error {
		if errors.Is(a.Err, kerr.ResourceNotFound) {
			return fmt.Errorf("user %q %w: see 'sluice user list'", a.User, errMissing)
		}
		return aUser.refused(a.User, accessRefusal(a.Err, a.ErrMessage), a.ErrMessage)
	})
}

// accessRefusal says what to do about the two refusals that any request about users or ACLs may meet.
func accessRefusal(err error, message string) error {
	switch {
	case errors.Is(err, kerr.SecurityDisabled):
		return errors.New("authentication is off on this broker, so it keeps no users or ACLs: see docs/security.md")
	case errors.Is(err, kerr.ClusterAuthorizationFailed):
		return errors.New("not allowed: seeing users and ACLs needs the right to describe the cluster, and changing them the right to alter it")
	}
	return kafkaclient.Explain(err, message)
}

func deleteUsers(ctx context.Context, admin *kadm.Client, names []string) (report, error) {
	described, err := admin.DescribeUserSCRAMs(ctx)
	if err != nil {
		return nil, accessRefusal(err, "")
	}
	var drop []kadm.DeleteSCRAM
	slices.Sort(names)
	names = slices.Compact(names)
	for _, name := range names {
		// The broker is left to say that there is no such user.
		credentials := described[name].CredInfos
		if len(credentials) == 0 {
			credentials = []kadm.CredInfo{{Mechanism: kadm.ScramSha256}}
		}
		for _, credential := range credentials {
			drop = append(drop, kadm.DeleteSCRAM{User: name, Mechanism: credential.Mechanism})
		}
	}
	return alterUsers(ctx, admin, names, "deleted", drop, nil)
}

type users []core.User

func (all users) tables() []*terminal.Table {
	table := terminal.NewTable("NAME", "MECHANISMS")
	for _, user := range all {
		table.Row(user.Name, strings.Join(user.Mechanisms, ","))
	}
	return []*terminal.Table{table}
}

func listUsers(ctx context.Context, admin *kadm.Client, _ []string) (report, error) {
	described, err := admin.DescribeUserSCRAMs(ctx)
	if err != nil {
		return nil, accessRefusal(err, "")
	}
	all := users{}
	for _, d := range described.Sorted() {
		user := core.User{Name: d.User}
		for _, credential := range d.CredInfos {
			user.Mechanisms = append(user.Mechanisms, credential.Mechanism.String())
		}
		all = append(all, user)
	}
	return all, nil
}
